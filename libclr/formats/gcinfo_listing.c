#include "libclr/formats/gcinfo_listing.h"

#include "base/util.h"
#include "libclr/formats/gcinfo_parts.h"

enum {
	MOST_EVENTS = 1 << 21,
	MOST_STEPS = 1 << 28, /* offsets times slots */
};

struct lister {
	const struct rs_gcinfo *info;
	struct rs_gc_listing *listing;
	struct rs_bits bits; /* at the next range; its result is that of the whole */
	struct rs_gc_life *at_safe_point, *in_chunk;
	bool *live;
	uint32_t safe_points_done, position;
	struct rs_gc_event next_safe_point; /* at UINT32_MAX after the last */
};

static void note_span(struct lister *lister, struct rs_gc_span span)
{
	lister->listing->bits = (uint32_t)rs_max(lister->listing->bits, span.first + span.count);
}

static void add(struct lister *lister, struct rs_gc_event event)
{
	if (rs_bits_require(&lister->bits, lister->listing->count < MOST_EVENTS) &&
	    !rs_array_push(lister->listing, event))
		rs_bits_fail(&lister->bits, RS_DECODE_NO_MEMORY);
}

/* `set` stands for the slots that have no span of their own. */
static void add_changes(struct lister *lister, uint32_t offset, const struct rs_gc_life *lives,
			unsigned bit, struct rs_gc_span set)
{
	for (enum rs_gc_event_kind kind = RS_GC_DIES; kind <= RS_GC_LIVES; kind++) {
		for (uint32_t i = 0; i < rs_gc_tracked(lister->info); i++) {
			bool live = lives[i].live >> bit & 1;

			if (live == lister->live[i] || live != (kind == RS_GC_LIVES))
				continue;
			lister->live[i] = live;
			add(lister,
			    (struct rs_gc_event){ offset, kind, i,
						  lives[i].span.count ? lives[i].span : set });
		}
	}
}

static void find_safe_point(struct lister *lister)
{
	struct rs_bits bits = rs_gc_bits(lister->info, 0);
	uint32_t index = lister->safe_points_done, offset = UINT32_MAX;

	if (index < lister->info->safe_points)
		offset = rs_gc_read_safe_point(lister->info, &bits, index);
	rs_bits_require(&bits, index == 0 || offset > lister->next_safe_point.offset);
	rs_bits_fail(&lister->bits, bits.result);
	lister->next_safe_point = (struct rs_gc_event){
		.offset = offset,
		.kind = RS_GC_AT_SAFE_POINT,
		.span = rs_gc_span_since(&bits, bits.at - rs_gc_offset_width(lister->info)),
	};
}

static void list_safe_points_before(struct lister *lister, uint32_t end)
{
	while (lister->next_safe_point.offset < end && rs_bits_good(&lister->bits)) {
		struct rs_gc_span set;

		rs_bits_fail(&lister->bits,
			     rs_gc_read_live_set(lister->info, lister->safe_points_done++,
						 lister->at_safe_point, &set));
		note_span(lister, set);
		add(lister, lister->next_safe_point);
		add_changes(lister, lister->next_safe_point.offset, lister->at_safe_point, 0, set);
		find_safe_point(lister);
	}
}

static void list_range(struct lister *lister, struct rs_gc_range range, struct rs_gc_span span)
{
	list_safe_points_before(lister, range.start);
	add(lister, (struct rs_gc_event){ range.start, RS_GC_RANGE_BEGINS, .span = span });
	for (uint32_t offset = range.start; offset < range.end && rs_bits_good(&lister->bits);
	     offset++, lister->position++) {
		struct rs_gc_span chunk;

		if (lister->position % RS_GC_CHUNK == 0) {
			rs_bits_fail(&lister->bits,
				     rs_gc_read_next_chunk(lister->info,
							   lister->position / RS_GC_CHUNK,
							   lister->in_chunk, &chunk));
			note_span(lister, chunk);
		}
		if (offset == lister->next_safe_point.offset)
			list_safe_points_before(lister, offset + 1);
		else
			add_changes(lister, offset, lister->in_chunk,
				    lister->position % RS_GC_CHUNK, (struct rs_gc_span){ 0 });
	}
	add(lister, (struct rs_gc_event){ range.end, RS_GC_RANGE_ENDS, .span = { 0 } });
}

enum rs_decoded rs_gcinfo_list(const struct rs_gcinfo *info, struct rs_gc_listing *listing)
{
	uint64_t tracked = rs_gc_tracked(info);
	RS_AUTO_FREE struct rs_gc_life *lives = calloc(2 * tracked + 1, sizeof *lives);
	RS_AUTO_FREE bool *live = calloc(tracked + 1, sizeof *live);
	struct lister lister = { .info = info,
				 .listing = listing,
				 .bits = rs_gc_bits(info, info->ranges_at),
				 .live = live };
	struct rs_gc_range range = { 0 };

	listing->count = 0;
	listing->bits = (uint32_t)info->liveness_at;
	if (!lives || !live)
		return RS_DECODE_NO_MEMORY;
	lister.at_safe_point = lives;
	lister.in_chunk = lives + tracked;
	rs_bits_require(&lister.bits,
			tracked * (info->safe_points + info->interruptible_length) <= MOST_STEPS);
	find_safe_point(&lister);
	for (uint32_t i = 0; i < info->ranges; i++) {
		uint64_t first = lister.bits.at;

		if (!rs_gc_read_range(info, &lister.bits, &range))
			break;
		list_range(&lister, range, rs_gc_span_since(&lister.bits, first));
	}
	list_safe_points_before(&lister, UINT32_MAX);
	if (!rs_bits_good(&lister.bits))
		listing->count = 0;
	return lister.bits.result;
}
