/* The answer to GCINFO. */
#include <inttypes.h>

#include "analyser/analysis.h"
#include "libclr/formats/gcinfo_listing.h"
#include "libclr/search.h"

enum {
	DEFAULT_LIMIT = 20,
	MOST_ENCODING = 512 * 1024,
};

_Static_assert((int)RS_GC_FIELD_UNTRACKED_SLOTS == ROOTSCAN_GC_UNTRACKED_SLOTS &&
		       (int)RS_GC_IN_REGISTER == ROOTSCAN_GC_BASE_NONE &&
		       (int)RS_GC_LIVES == ROOTSCAN_GC_LIVES &&
		       RS_GC_INTERRUPTIBLE + ROOTSCAN_GC_UNSAFE == ROOTSCAN_GC_INTERRUPTIBLE,
	       "the decoder's constants travel as they are");

/* All is decoded before any of it is sent. */
struct table {
	struct rs_gcinfo info;
	struct rs_gc_slots slots, live;
	struct rs_gc_listing listing;
	uint8_t *encoding;
	size_t encoding_size;
	uint32_t point, offset; /* of the address that was asked for */
};

static void free_table(struct table *table)
{
	rs_array_free(&table->slots);
	rs_array_free(&table->live);
	rs_array_free(&table->listing);
	free(table->encoding);
}

static enum rs_decoded decode(struct table *table, struct rs_input input, uint64_t address)
{
	enum rs_decoded result = rs_gcinfo_open(&table->info, input, address);

	if (result == RS_DECODED)
		result = rs_gcinfo_slots(&table->info, &table->slots);
	if (result == RS_DECODED)
		result = rs_gcinfo_list(&table->info, &table->listing);
	if (result != RS_DECODED)
		return result;
	table->encoding_size = rs_min((table->listing.bits + 7) / 8, MOST_ENCODING);
	table->encoding = malloc(table->encoding_size);
	if (!table->encoding)
		return RS_DECODE_NO_MEMORY;
	return rs_input_copy(&input, address, table->encoding, table->encoding_size)
		       ? RS_DECODED
		       : RS_DECODE_UNREADABLE;
}

static enum rs_decoded look_at(struct table *table, uint32_t offset)
{
	struct rs_gc_frame frame = { .offset = offset, .options = RS_GC_ACTIVE };
	enum rs_gc_point point;
	enum rs_decoded result = rs_gcinfo_point(&table->info, offset, &point);

	table->offset = offset;
	table->point = ROOTSCAN_GC_UNSAFE + point;
	return point == RS_GC_UNSAFE ? result : rs_gcinfo_live(&table->info, &frame, &table->live);
}

static int send_method(struct rs_answer *answer, const struct rs_clr_body *body,
		       const struct table *table)
{
	const struct rs_gcinfo *info = &table->info;
	struct rootscan_gc_field fields[RS_GC_FIELDS];
	struct rootscan_gc_method method = { .name = body->name,
					     .module = body->path,
					     .token = body->token,
					     .precompiled = body->precompiled,
					     .start = body->start,
					     .table = body->gcinfo,
					     .table_bits = table->listing.bits,
					     .version = RS_GCINFO_VERSION,
					     .slim = info->slim,
					     .fields = fields,
					     .field_count = info->field_count,
					     .encoding = table->encoding,
					     .encoding_size = table->encoding_size,
					     .point = table->point,
					     .offset = table->offset };

	for (size_t i = 0; i < info->field_count; i++) {
		const struct rs_gc_field *field = &info->fields[i];

		fields[i] = (struct rootscan_gc_field){ field->kind, field->value,
							field->span.first, field->span.count };
	}
	return rs_answer_put(answer, ROOTSCAN_RECORD_GC_METHOD, &method);
}

static int send_slots(struct rs_answer *answer, const struct table *table)
{
	int status = RS_OK;

	for (size_t i = 0, next_live = 0; status == RS_OK && i < table->slots.count; i++) {
		const struct rs_gc_slot *slot = &table->slots.at[i];
		bool live = next_live < table->live.count && table->live.at[next_live].index == i;
		struct rootscan_gc_slot record = {
			.index = slot->index,
			.base = slot->base,
			.reg = slot->base == RS_GC_FRAME_REGISTER ? table->info.frame_register
								  : slot->reg,
			.offset = slot->offset,
			.flags = (slot->interior ? ROOTSCAN_GC_INTERIOR : 0) |
				 (slot->pinned ? ROOTSCAN_GC_PINNED : 0) |
				 (slot->untracked ? ROOTSCAN_GC_UNTRACKED : 0) |
				 (live ? ROOTSCAN_GC_LIVE : 0),
			.first_bit = slot->span.first,
			.bit_count = slot->span.count,
		};

		next_live += live;
		status = rs_answer_put(answer, ROOTSCAN_RECORD_GC_SLOT, &record);
	}
	return status;
}

static int send_events(struct rs_answer *answer, const struct rs_gc_listing *listing)
{
	int status = RS_OK;

	for (size_t i = 0; status == RS_OK && i < listing->count; i++) {
		const struct rs_gc_event *event = &listing->at[i];
		struct rootscan_gc_event record = { event->offset, event->kind, event->slot,
						    event->span.first, event->span.count };

		status = rs_answer_put(answer, ROOTSCAN_RECORD_GC_EVENT, &record);
	}
	return status;
}

static int send_table(struct rs_answer *answer, struct rs_clr *clr, const struct rs_clr_body *body,
		      uint64_t asked)
{
	RS_CLEANUP(free_table) struct table table = { 0 };
	enum rs_decoded result = decode(&table, rs_clr_input(clr), body->gcinfo);

	if (result == RS_DECODED && asked - body->start < table.info.code_length)
		result = look_at(&table, (uint32_t)(asked - body->start));
	if (result != RS_DECODED) {
		rs_notes_gap(&answer->notes, "gc-table-unreadable", 0, body->start,
			     "the GC table of %.200s, at 0x%" PRIx64 ", %s", body->name,
			     body->gcinfo, rs_decoded_text(result));
		return RS_OK;
	}
	if (send_method(answer, body, &table) < 0 || send_slots(answer, &table) < 0)
		return answer->err.code;
	return send_events(answer, &table.listing);
}

static int find_named(struct rs_answer *answer, struct rs_clr *clr,
		      const struct rootscan_gcinfo_opts *opts, struct rs_clr_bodies *bodies)
{
	size_t notes_before = answer->notes.count;

	if (rs_clr_bodies_named(clr, opts->name, bodies, &answer->notes, &answer->err) < 0)
		return answer->err.code;
	if (bodies->count > 0)
		return RS_OK;
	if (answer->notes.count > notes_before)
		return rs_fail(
			&answer->err, RS_EMISSING,
			"no method named \"%.200s\" was found, but %s; give its address, or ask "
			"the running process or a recording without --only",
			opts->name, answer->notes.at[notes_before].message);
	return rs_fail(&answer->err, RS_EMISSING,
		       "no compiled method is named \"%.200s\": it may not have run yet, or only "
		       "been inlined; give the name without parameters, or use * for any text",
		       opts->name);
}

int rs_answer_gcinfo(struct rs_answer *answer, const struct rootscan_gcinfo_opts *opts)
{
	RS_CLEANUP(rs_clr_close) struct rs_clr *clr = NULL;
	RS_CLEANUP(rs_clr_bodies_free) struct rs_clr_bodies bodies = { 0 };
	uint64_t limit = opts->limit ? opts->limit : DEFAULT_LIMIT;
	int status;

	if ((opts->address != 0) == (opts->name[0] != '\0'))
		return rs_fail(&answer->err, RS_EINVAL,
			       "give either an address of code or a method's name");
	if (rs_clr_open(&answer->analysis->subject, RS_CLR_LATER, &clr, &answer->err) < 0)
		return answer->err.code;
	status = opts->address ? rs_clr_body_at(clr, opts->address, &bodies, &answer->err)
			       : find_named(answer, clr, opts, &bodies);
	for (size_t i = 0; status == RS_OK && i < rs_min(bodies.count, limit); i++)
		status = send_table(answer, clr, &bodies.at[i], opts->address);
	if (bodies.count > limit)
		rs_notes_remark(&answer->notes, "methods-left-out",
				"%" PRIu64 " more match; give more of the name, or --top all",
				bodies.count - limit);
	return status;
}
