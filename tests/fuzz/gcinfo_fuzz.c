/* The input is a .NET method's GC info. Its listing must agree with what frames are told. */
#include "tests/encoders/gc_listing.h"
#include "tests/encoders/gc_table.h"
#include "tests/encoders/own_input.h"
#include "tests/fuzz/fuzz.h"

enum {
	MOST_STEPS = 1 << 18 /* beyond which a table is too slow to compare */
};

void fuzz_prepare(void)
{
	static struct gc_model model;

	for (uint64_t seed = 0; seed < 40; seed++) {
		struct writer table = { 0 };

		gc_model_make(&model, seed);
		gc_model_encode(&model, &table);
		fuzz_add_seed(table.bytes.at, table.bytes.count);
		rs_bytes_free(&table.bytes);
	}
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct rs_cursor bytes = rs_cursor_over(data, size);
	struct rs_gc_listing listing = { 0 };
	struct rs_gc_slots slots = { 0 };
	struct rs_gcinfo info;

	if (rs_gcinfo_open(&info, input_over(&bytes), 0) != RS_DECODED)
		return;
	require(rs_gcinfo_slots(&info, &slots) == RS_DECODED);
	uint64_t steps = (slots.count + 1) * (info.safe_points + info.interruptible_length);

	for (uint32_t options = 0; options < 8; options++) {
		struct rs_gc_frame frame = { .offset = info.code_length * options / 7,
					     .options = options };

		require(rs_gcinfo_live(&info, &frame, &slots) == RS_DECODED || slots.count == 0);
	}
	if (steps <= MOST_STEPS && rs_gcinfo_list(&info, &listing) == RS_DECODED) {
		require(listing.bits <= 8 * size);
		require(listing_agrees_with_frames(&info, &listing));
	}
	rs_array_free(&listing);
	rs_array_free(&slots);
}
