#include "tests/unit/unit.h"

#include "tests/encoders/gc_listing.h"
#include "tests/encoders/gc_table.h"
#include "tests/encoders/own_input.h"

enum {
	MODELS = 300,
	SP = 0x100000,
	FRAME_REGISTER = SP + 0x200,
	CALLER_SP = SP + 0x400,
};

static struct {
	struct gc_model model;
	struct writer table;
	struct rs_cursor bytes;
	struct rs_gcinfo info;
	struct rs_gc_slots slots;
	struct rs_gc_listing listing;
} the;

static enum rs_decoded open_bytes(const void *bytes, size_t size)
{
	the.bytes = rs_cursor_over(bytes, size);
	return rs_gcinfo_open(&the.info, input_over(&the.bytes), 0);
}

static void open_model(uint64_t seed)
{
	the.table.bits = the.table.bytes.count = 0;
	gc_model_make(&the.model, seed);
	gc_model_encode(&the.model, &the.table);
	assert_int_equal(open_bytes(the.table.bytes.at, the.table.bytes.count), RS_DECODED);
}

static enum rs_decoded find_live(uint32_t offset, uint32_t options)
{
	struct rs_gc_frame frame = { offset, options, SP, CALLER_SP, FRAME_REGISTER };

	return rs_gcinfo_live(&the.info, &frame, &the.slots);
}

static void headers_and_slots_come_back(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < MODELS; seed++) {
		const struct rs_gcinfo *header = &the.model.header;

		open_model(seed);
		assert_int_equal(the.info.slim, header->slim);
		assert_memory_equal(&the.info.flags, &header->flags,
				    offsetof(struct rs_gcinfo, untracked_slots) + sizeof(uint32_t) -
					    offsetof(struct rs_gcinfo, flags));
		assert_int_equal(rs_gcinfo_slots(&the.info, &the.slots), RS_DECODED);
		assert_int_equal(the.slots.count, header->register_slots + header->stack_slots +
							  header->untracked_slots);
		for (size_t i = 0; i < the.slots.count; i++) {
			const struct rs_gc_slot *found = &the.slots.at[i],
						*made = &the.model.slots[i];

			assert_true(found->base == made->base && found->offset == made->offset &&
				    found->reg == made->reg && found->interior == made->interior &&
				    found->pinned == made->pinned &&
				    found->untracked == made->untracked);
		}
	}
}

static uint64_t address_of(const struct rs_gc_slot *slot)
{
	static const int64_t bases[] = { CALLER_SP, SP, FRAME_REGISTER, 0 };

	return (uint64_t)(bases[slot->base] + slot->offset);
}

static bool is_reported(const struct rs_gc_slot *slot, uint64_t live, uint32_t options)
{
	bool is_callees = slot->base == RS_GC_IN_REGISTER
				  ? slot->reg != 3 && slot->reg != 5 && slot->reg < 12
				  : address_of(slot) < SP + the.info.outgoing_area;

	if (slot->untracked)
		return !(options & RS_GC_NO_UNTRACKED);
	return live >> slot->index & 1 && (options & RS_GC_ACTIVE || !is_callees);
}

static void check_frame(uint32_t offset, uint32_t options)
{
	const struct rs_gcinfo *header = &the.model.header;
	enum rs_gc_point point = the.model.at[offset].point;
	enum rs_decoded result = find_live(offset, options);
	uint64_t live = point == RS_GC_UNSAFE ? 0 : the.model.at[offset].live;
	bool is_silent = options & RS_GC_ABORTED && point != RS_GC_INTERRUPTIBLE;
	bool is_unknown = !is_silent && point == RS_GC_UNSAFE &&
			  (options & RS_GC_ACTIVE || header->ranges > 0 || header->stack_slots > 0);
	uint32_t count = header->register_slots + header->stack_slots + header->untracked_slots;
	size_t found = 0;

	assert_int_equal(result, is_unknown ? RS_DECODE_CANNOT_TELL : RS_DECODED);
	for (uint32_t i = 0; i < count && !is_silent && !is_unknown; i++) {
		if (!is_reported(&the.model.slots[i], live, options))
			continue;
		assert_true(found < the.slots.count);
		assert_int_equal(the.slots.at[found].index, i);
		assert_int_equal(the.slots.at[found++].address, address_of(&the.model.slots[i]));
	}
	assert_int_equal(found, the.slots.count);
}

static void every_offset_has_its_slots(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < MODELS; seed++) {
		open_model(seed);
		for (uint32_t offset = 0; offset < the.info.code_length; offset++) {
			enum rs_gc_point point;

			assert_int_equal(rs_gcinfo_point(&the.info, offset, &point), RS_DECODED);
			assert_int_equal(point, the.model.at[offset].point);
			check_frame(offset, (uint32_t)random_below(8));
		}
		assert_int_equal(find_live(the.info.code_length + 1, 0), RS_DECODE_CANNOT_TELL);
	}
}

static void check_listing(void)
{
	const struct rs_gc_event *event = the.listing.at;
	size_t left = the.listing.count;
	enum rs_gc_point point = RS_GC_UNSAFE;
	uint64_t live = 0;

	for (uint32_t offset = 0; offset < the.info.code_length; offset++) {
		point = point == RS_GC_SAFE_POINT ? RS_GC_UNSAFE : point;
		for (; left > 0 && event->offset == offset; event++, left--) {
			static const enum rs_gc_point points[] = { RS_GC_UNSAFE,
								   RS_GC_INTERRUPTIBLE,
								   RS_GC_SAFE_POINT };

			if (event->kind < RS_GC_DIES)
				point = points[event->kind];
			else
				assert_int_equal(
					(live ^= UINT64_C(1) << event->slot) >> event->slot & 1,
					event->kind == RS_GC_LIVES);
			assert_true(event->span.first + event->span.count <= the.listing.bits);
		}
		assert_int_equal(point, the.model.at[offset].point);
		assert_true(point == RS_GC_UNSAFE || live == the.model.at[offset].live);
	}
	assert_int_equal(left, point == RS_GC_INTERRUPTIBLE);
}

static void a_listing_has_every_change(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < MODELS; seed++) {
		open_model(seed);
		assert_int_equal(rs_gcinfo_list(&the.info, &the.listing), RS_DECODED);
		check_listing();
		assert_int_equal((the.listing.bits + 7) / 8, the.table.bytes.count);
	}
}

static void a_cut_table_is_unreadable_or_right(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < MODELS; seed++) {
		enum rs_decoded result;

		open_model(seed);
		result = open_bytes(the.table.bytes.at, random_below(the.table.bytes.count));
		if (result != RS_DECODED) {
			assert_int_equal(result, RS_DECODE_UNREADABLE);
			continue;
		}
		assert_int_equal(rs_gcinfo_list(&the.info, &the.listing), RS_DECODE_UNREADABLE);
		for (uint32_t offset = 0; offset < the.info.code_length; offset += 7) {
			if (find_live(offset, RS_GC_ACTIVE) == RS_DECODE_UNREADABLE)
				assert_int_equal(the.slots.count, 0);
			else
				check_frame(offset, RS_GC_ACTIVE);
		}
	}
}

static void a_damaged_table_agrees_with_itself(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < MODELS; seed++) {
		open_model(seed);
		the.table.bytes.at[random_below(the.table.bytes.count)] ^= (uint8_t)random_word();
		if (open_bytes(the.table.bytes.at, the.table.bytes.count) == RS_DECODED &&
		    rs_gcinfo_list(&the.info, &the.listing) == RS_DECODED)
			assert_true(listing_agrees_with_frames(&the.info, &the.listing));
	}
}

static void blank_memory_is_no_table(void **state)
{
	uint8_t bytes[64] = { 0 };

	(void)state;
	assert_int_equal(open_bytes(bytes, sizeof bytes), RS_DECODE_MALFORMED);
	assert_int_equal(open_bytes(memset(bytes, 0xff, sizeof bytes), sizeof bytes),
			 RS_DECODE_MALFORMED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(headers_and_slots_come_back),
		cmocka_unit_test(every_offset_has_its_slots),
		cmocka_unit_test(a_listing_has_every_change),
		cmocka_unit_test(a_cut_table_is_unreadable_or_right),
		cmocka_unit_test(a_damaged_table_agrees_with_itself),
		cmocka_unit_test(blank_memory_is_no_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
