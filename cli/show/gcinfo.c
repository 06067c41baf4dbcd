#include "cli/show/gcinfo.h"

#include <inttypes.h>

#include "base/util.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/show/text.h"

enum {
	VALUE_COLUMN = 26,
	BITS_COLUMN = 60,
	LINE_WIDTH = 100,
	MOST_BITS_SHOWN = 29,
	BYTES_PER_LINE = 16,
};

#define put(view, ...) ((view)->column += (size_t)printf(__VA_ARGS__))

static void pad(struct gcinfo_view *view, size_t column)
{
	text_pad(view->column, column);
	view->column = rs_max(view->column + 1, column);
}

static void end_line(struct gcinfo_view *view)
{
	if (view->column > 0)
		put_char('\n');
	view->column = 0;
}

/* The place of the bits is written as byte.bit. */
static void end_with_bits(struct gcinfo_view *view, uint32_t first, uint32_t count)
{
	if (view->bytes && count > 0) {
		RS_AUTO_FREE char *bits = gc_table_bits(&view->table, first,
							(uint32_t)rs_min(count, MOST_BITS_SHOWN));

		pad(view, BITS_COLUMN);
		text_style(STYLE_FAINT);
		printf("%04x.%u  %s%s", first / 8, first % 8, bits,
		       count > MOST_BITS_SHOWN ? "..." : "");
		text_style(STYLE_PLAIN);
	}
	end_line(view);
}

static void show_heading(struct gcinfo_view *view, const char *text)
{
	end_line(view);
	text_heading(text);
}

static void show_flags(struct gcinfo_view *view, uint32_t flags, bool slim)
{
	static const struct {
		uint32_t mask, value;
		const char *name;
	} names[] = {
		{ 0x1, 0x1, "varargs" },
		{ 0x30, 0x10, "type as context" },
		{ 0x30, 0x20, "method as context" },
		{ 0x30, 0x30, "this as context" },
		{ 0x80, 0x80, "report only leaf" },
	};

	put(view, "0x%x, %s", flags, slim ? "slim" : "fat");
	/* The others show as fields. */
	for (size_t i = 0; i < RS_COUNT(names); i++)
		if ((flags & names[i].mask) == names[i].value)
			put(view, ", %s", names[i].name);
}

/* A slot for the places in the header. Two count from the frame register, or from SP without one.
 */
static struct rootscan_gc_slot place_of(const struct rootscan_gc_method *method,
					const struct rootscan_gc_field *field)
{
	struct rootscan_gc_slot slot = { .base = ROOTSCAN_GC_BASE_CALLER_SP,
					 .offset = field->value };

	if (field->kind == ROOTSCAN_GC_GS_COOKIE)
		return slot;
	slot.base = ROOTSCAN_GC_BASE_SP;
	for (size_t i = 0; i < method->field_count; i++) {
		if (method->fields[i].kind == ROOTSCAN_GC_FRAME_REGISTER) {
			slot.base = ROOTSCAN_GC_BASE_FRAME_REGISTER;
			slot.reg = (uint32_t)method->fields[i].value;
		}
	}
	return slot;
}

static void show_field(struct gcinfo_view *view, const struct rootscan_gc_method *method,
		       const struct rootscan_gc_field *field)
{
	struct rootscan_gc_slot slot = place_of(method, field);
	char place[GC_PLACE_SIZE];

	put(view, "  ");
	for (const char *letter = gc_field_name(field->kind); *letter; letter++)
		put(view, "%c", *letter == '_' ? ' ' : *letter);
	pad(view, VALUE_COLUMN);
	switch (field->kind) {
	case ROOTSCAN_GC_FLAGS:
		show_flags(view, (uint32_t)field->value, method->slim);
		break;
	case ROOTSCAN_GC_CODE_LENGTH:
		put(view, "%d (0x%x)", field->value, (uint32_t)field->value);
		break;
	case ROOTSCAN_GC_FRAME_REGISTER:
		put(view, "%s", gc_register_name((uint32_t)field->value));
		break;
	case ROOTSCAN_GC_GS_COOKIE:
	case ROOTSCAN_GC_GENERICS_CONTEXT:
	case ROOTSCAN_GC_REVERSE_PINVOKE_FRAME:
		put(view, "%s", gc_slot_place(&slot, place));
		break;
	default:
		put(view, "%d", field->value);
	}
	end_with_bits(view, field->first_bit, field->bit_count);
}

static void show_method(struct gcinfo_view *view, const struct rootscan_gc_method *method)
{
	const char *file = strrchr(method->module, '/');

	view->methods++;
	text_styled(STYLE_FUNCTION, *method->name ? method->name : "?");
	printf("\n  %s code at 0x%" PRIx64, method->precompiled ? "ReadyToRun" : "JIT",
	       method->start);
	if (file)
		text_print(", from %s", file + 1);
	if (method->token)
		printf(", token 0x%08x", method->token);
	printf("\n  GC table at 0x%" PRIx64 ", version %u, %s\n", method->table, method->version,
	       as_count((method->table_bits + 7) / 8, "byte").text);
	show_heading(view, "Header");
	for (size_t i = 0; i < method->field_count; i++)
		if (gc_field_name(method->fields[i].kind))
			show_field(view, method, &method->fields[i]);
}

static void show_slot(struct gcinfo_view *view, const struct rootscan_gc_slot *slot)
{
	static const char *const flags[] = { "interior", "pinned", "untracked" };
	char place[GC_PLACE_SIZE];

	if (view->last_type != ROOTSCAN_RECORD_GC_SLOT)
		show_heading(view, "Slots");
	put(view, "  %-4u %s", slot->index, gc_slot_place(slot, place));
	for (size_t i = 0; i < RS_COUNT(flags); i++) {
		if (slot->flags >> i & 1) {
			pad(view, VALUE_COLUMN);
			put(view, "%s", flags[i]);
		}
	}
	end_with_bits(view, slot->first_bit, slot->bit_count);
}

/* One place may be several slots, which differ in their flags. */
static void show_in_list(struct gcinfo_view *view, const char *sign,
			 const struct rootscan_gc_slot *slot)
{
	char place[GC_PLACE_SIZE];
	size_t width = strlen(gc_slot_place(slot, place)) + strlen(" +(ip)");

	if (view->column > VALUE_COLUMN &&
	    view->column + width > (view->bytes ? BITS_COLUMN : LINE_WIDTH))
		end_line(view);
	pad(view, VALUE_COLUMN);
	put(view, "%s%s", sign, place);
	if (slot->flags & (ROOTSCAN_GC_INTERIOR | ROOTSCAN_GC_PINNED))
		put(view, "(%s%s)", slot->flags & ROOTSCAN_GC_INTERIOR ? "i" : "",
		    slot->flags & ROOTSCAN_GC_PINNED ? "p" : "");
}

static void show_event(struct gcinfo_view *view, const struct rootscan_gc_event *event)
{
	static const char *const marks[] = { [ROOTSCAN_GC_RANGE_ENDS] = "range ends",
					     [ROOTSCAN_GC_RANGE_BEGINS] = "range begins",
					     [ROOTSCAN_GC_AT_SAFE_POINT] = "safe point" };
	const struct rootscan_gc_slot *slot = gc_table_slot(&view->table, event->slot);
	const struct rootscan_gc_event *last = &view->last_event;
	bool is_first = view->last_type != ROOTSCAN_RECORD_GC_EVENT;
	bool is_mark = event->kind < RS_COUNT(marks);

	if (is_first)
		show_heading(view, "Offsets");
	else if (is_mark || event->offset != last->offset ||
		 (view->bytes && (event->first_bit != last->first_bit || last->bit_count == 0)))
		end_with_bits(view, last->first_bit, last->bit_count);
	if (view->column == 0)
		put(view, "  0x%04x", event->offset);
	if (is_mark)
		put(view, "  %s", marks[event->kind]);
	else if (slot && rs_constant_of(rs_gc_events, event->kind))
		show_in_list(view, event->kind == ROOTSCAN_GC_LIVES ? "+" : "-", slot);
	view->last_event = *event;
}

static void show_encoding(struct gcinfo_view *view)
{
	show_heading(view, "Encoding");
	for (size_t i = 0; i < view->table.method.encoding_size; i++) {
		if (i % BYTES_PER_LINE == 0) {
			end_line(view);
			put(view, "  %04zx ", i);
		}
		put(view, " %02x", view->table.method.encoding[i]);
	}
	end_line(view);
}

static void show_asked_point(struct gcinfo_view *view)
{
	bool is_listed = view->table.method.point != ROOTSCAN_GC_UNSAFE;
	char heading[32];
	size_t shown = 0;

	snprintf(heading, sizeof heading, "At offset 0x%04x", view->table.method.offset);
	show_heading(view, heading);
	if (is_listed) {
		put(view, "  %s; live:",
		    view->table.method.point == ROOTSCAN_GC_SAFE_POINT ? "safe point"
								       : "interruptible");
	} else {
		put_string("  not in the table: no collection happens here, unless it is a call in "
			   "unoptimised code\n");
		put(view, "  live in that case:");
	}
	for (size_t i = 0; i < view->table.slots.count; i++) {
		const struct rootscan_gc_slot *slot = &view->table.slots.at[i];

		if (slot->flags & (is_listed ? ROOTSCAN_GC_LIVE : ROOTSCAN_GC_UNTRACKED)) {
			show_in_list(view, "", slot);
			shown++;
		}
	}
	if (shown == 0) {
		pad(view, VALUE_COLUMN);
		put(view, "nothing");
	}
	end_line(view);
}

static bool is_of_method(uint32_t type)
{
	return type >= ROOTSCAN_RECORD_GC_METHOD && type <= ROOTSCAN_RECORD_GC_EVENT;
}

static void end_method(struct gcinfo_view *view)
{
	if (view->last_type == ROOTSCAN_RECORD_GC_EVENT)
		end_with_bits(view, view->last_event.first_bit, view->last_event.bit_count);
	if (view->bytes)
		show_encoding(view);
	if (view->table.method.point != ROOTSCAN_GC_NOT_ASKED)
		show_asked_point(view);
	put_char('\n');
}

void show_gcinfo(const struct rootscan_record *record, void *context)
{
	struct gcinfo_view *view = context;

	if (is_of_method(view->last_type) && record->type != ROOTSCAN_RECORD_GC_SLOT &&
	    record->type != ROOTSCAN_RECORD_GC_EVENT)
		end_method(view);
	gc_table_take(&view->table, record);
	if (record->type == ROOTSCAN_RECORD_GC_METHOD)
		show_method(view, record->gc_method);
	else if (record->type == ROOTSCAN_RECORD_GC_SLOT)
		show_slot(view, record->gc_slot);
	else if (record->type == ROOTSCAN_RECORD_GC_EVENT)
		show_event(view, record->gc_event);
	else if (record->type == ROOTSCAN_RECORD_NOTE)
		show_note(record->note);
	else if (record->type == ROOTSCAN_RECORD_SUMMARY)
		show_totals(record->summary, as_count(view->methods, "table").text);
	view->last_type = record->type;
}
