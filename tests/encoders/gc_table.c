/* The widths of numbers are spelt out, so that a change to the decoder's constants shows. */
#include "tests/encoders/gc_table.h"

#include "base/util.h"

static uint32_t below(struct gc_model *model, uint32_t bound)
{
	model->chance = model->chance * UINT64_C(6364136223846793005) + 1;
	return (uint32_t)(model->chance >> 33) % bound;
}

static uint32_t tracked(const struct gc_model *model)
{
	return model->header.register_slots + model->header.stack_slots;
}

static int32_t any_offset(struct gc_model *model)
{
	return 8 * ((int32_t)below(model, below(model, 4) ? 60 : 9000) - 40);
}

static void make_header(struct gc_model *model)
{
	struct rs_gcinfo *header = &model->header;

	header->slim = below(model, 3) == 0;
	header->flags = below(model, 0x400) & (header->slim ? 0x40 : 0x3f5);
	header->code_length =
		below(model, 4) ? 1 + below(model, MODEL_MOST_CODE) : 1U << below(model, 10);
	if (header->flags & 0x34)
		header->prolog_size = 1 + below(model, header->code_length);
	if (header->flags & 0x04) {
		header->epilog_size = below(model, header->code_length);
		header->gs_cookie = any_offset(model);
	}
	header->generics_context = header->flags & 0x30 ? any_offset(model) : 0;
	if (header->flags & 0x40)
		header->frame_register = header->slim ? 5 : below(model, 16);
	header->edit_and_continue_area = header->flags & 0x100 ? below(model, 300) : 0;
	header->reverse_pinvoke_frame = header->flags & 0x200 ? any_offset(model) : 0;
	header->outgoing_area = header->slim ? 0 : 8 * below(model, 12);
	header->register_slots = below(model, 7);
	header->stack_slots = below(model, 3) ? below(model, 45) : 0;
	header->untracked_slots = below(model, 10);
}

static bool starts_kind(const struct gc_model *model, uint32_t index)
{
	return index == 0 || index == model->header.register_slots || index == tracked(model);
}

static bool is_step(const struct gc_model *model, uint32_t index)
{
	return !starts_kind(model, index) && !model->slots[index - 1].interior &&
	       !model->slots[index - 1].pinned;
}

static void make_slot(struct gc_model *model, uint32_t index)
{
	static const uint8_t registers[][6] = { { 0, 1, 3, 5, 6, 15 }, { 2, 7, 8, 12, 13, 14 } };
	struct rs_gc_slot *slot = &model->slots[index];
	uint32_t flags = is_step(model, index) ? 0 : below(model, 4);

	*slot = (struct rs_gc_slot){ .index = index,
				     .base = RS_GC_IN_REGISTER,
				     .interior = flags & 1,
				     .pinned = flags & 2,
				     .untracked = index >= tracked(model) };
	if (index < model->header.register_slots) {
		slot->reg = registers[model->header.code_length % 2][index];
		return;
	}
	slot->base = below(model, model->header.flags & 0x40 ? 3 : 2);
	slot->offset = is_step(model, index) ? slot[-1].offset + 8 * (int32_t)below(model, 40)
					     : any_offset(model);
}

static void make_code(struct gc_model *model)
{
	struct rs_gcinfo *header = &model->header;
	bool has_ranges = !header->slim && below(model, 3), has_calls = below(model, 3),
	     open = false;
	uint32_t calm = below(model, 2) ? 3 : 150; /* so that some chunks have no change */
	uint64_t live = 0;

	for (uint32_t offset = 0; offset < header->code_length; offset++) {
		if (has_ranges && below(model, open ? 90 : 10) == 0) {
			open = !open;
			header->ranges += open;
		}
		while (tracked(model) > 0 && below(model, calm) == 0)
			live ^= UINT64_C(1) << below(model, tracked(model));
		model->at[offset].live = live;
		if (open) {
			model->at[offset].point = RS_GC_INTERRUPTIBLE;
			header->interruptible_length++;
		} else if (has_calls && below(model, 8) == 0) {
			model->at[offset].point = RS_GC_SAFE_POINT;
			header->safe_points++;
		}
	}
}

void gc_model_make(struct gc_model *model, uint64_t seed)
{
	*model = (struct gc_model){ .chance = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15) };
	make_header(model);
	for (uint32_t i = 0; i < tracked(model) + model->header.untracked_slots; i++)
		make_slot(model, i);
	make_code(model);
}

static void put_unsigned(struct writer *to, uint64_t value, unsigned base)
{
	do {
		put_bits(to, value, base);
		value >>= base;
		put_bits(to, value != 0, 1);
	} while (value != 0);
}

static void put_offset(struct writer *to, int32_t bytes)
{
	for (int32_t value = bytes / 8, more = 1; more; value >>= 6) {
		more = value < -32 || value > 31;
		put_bits(to, (uint64_t)value, 6);
		put_bits(to, (uint64_t)more, 1);
	}
}

static void put_header(const struct rs_gcinfo *header, struct writer *to)
{
	put_bits(to, !header->slim, 1);
	put_bits(to, header->slim ? header->flags != 0 : header->flags, header->slim ? 1 : 10);
	put_unsigned(to, header->code_length, 8);
	if (header->flags & 0x34)
		put_unsigned(to, header->prolog_size - 1, 5);
	if (header->flags & 0x04) {
		put_unsigned(to, header->epilog_size, 3);
		put_offset(to, header->gs_cookie);
	}
	if (header->flags & 0x30)
		put_offset(to, header->generics_context);
	if (header->flags & 0x40 && !header->slim)
		put_unsigned(to, header->frame_register ^ 5, 3);
	if (header->flags & 0x100)
		put_unsigned(to, header->edit_and_continue_area, 4);
	if (header->flags & 0x200)
		put_offset(to, header->reverse_pinvoke_frame);
	if (!header->slim)
		put_unsigned(to, header->outgoing_area / 8, 3);
	put_unsigned(to, header->safe_points, 2);
	if (!header->slim)
		put_unsigned(to, header->ranges, 1);
}

static unsigned width_for(uint64_t largest)
{
	unsigned width = 0;

	while (largest >> width)
		width++;
	return width;
}

static void put_places(const struct gc_model *model, struct writer *to)
{
	uint32_t length = model->header.code_length, edge = 0;
	bool open = false;

	for (uint32_t offset = 0; offset < length; offset++)
		if (model->at[offset].point == RS_GC_SAFE_POINT)
			put_bits(to, offset, width_for(length - 1));
	for (uint32_t offset = 0; offset <= length; offset++) {
		if (open == (offset < length && model->at[offset].point == RS_GC_INTERRUPTIBLE))
			continue;
		put_unsigned(to, offset - edge - open, 6);
		edge = offset;
		open = !open;
	}
}

static void put_slot(const struct gc_model *model, const struct rs_gc_slot *slot, struct writer *to)
{
	bool in_register = slot->base == RS_GC_IN_REGISTER;

	if (!in_register)
		put_bits(to, slot->base, 2);
	if (is_step(model, slot->index)) {
		put_unsigned(to,
			     (uint64_t)(in_register ? slot->reg - slot[-1].reg - 1
						    : (slot->offset - slot[-1].offset) / 8),
			     in_register ? 2 : 4);
		return;
	}
	if (in_register)
		put_unsigned(to, slot->reg, 3);
	else
		put_offset(to, slot->offset);
	put_bits(to, slot->interior + 2U * slot->pinned, 2);
}

static void put_slots(const struct gc_model *model, struct writer *to)
{
	const struct rs_gcinfo *header = &model->header;

	put_bits(to, header->register_slots > 0, 1);
	if (header->register_slots > 0)
		put_unsigned(to, header->register_slots, 2);
	put_bits(to, header->stack_slots + header->untracked_slots > 0, 1);
	if (header->stack_slots + header->untracked_slots > 0) {
		put_unsigned(to, header->stack_slots, 2);
		put_unsigned(to, header->untracked_slots, 1);
	}
	for (uint32_t i = 0; i < tracked(model) + header->untracked_slots; i++)
		put_slot(model, &model->slots[i], to);
}

static void put_set(struct gc_model *model, uint64_t set, struct writer *to)
{
	uint32_t form = below(model, 3);

	put_bits(to, form > 0, 1);
	if (form == 0) {
		put_bits(to, set, tracked(model));
		return;
	}
	put_bits(to, form == 2, 1);
	for (uint32_t i = 0, run = 0; i < tracked(model); run++) {
		uint32_t start = i;

		while (i < tracked(model) && (set >> i & 1) == run % 2)
			i++;
		put_unsigned(to, i - start - (run > 0), (run + form) % 2 ? 4 : 2);
	}
}

static void put_pointers(const uint64_t *pointers, size_t count, unsigned width,
			 struct writer *targets, struct writer *to)
{
	for (size_t i = 0; i < count; i++)
		put_bits(to, pointers[i], width);
	put_padding(to, 1);
	put_all(to, targets);
}

/* The live sets of one kind of point. */
static size_t collect(const struct gc_model *model, enum rs_gc_point point, uint64_t *sets)
{
	size_t count = 0;

	for (uint32_t offset = 0; offset < model->header.code_length; offset++)
		if (model->at[offset].point == point)
			sets[count++] = model->at[offset].live;
	return count;
}

static void put_live_sets(struct gc_model *model, struct writer *to)
{
	uint64_t sets[MODEL_MOST_CODE], pointers[MODEL_MOST_CODE];
	size_t count = collect(model, RS_GC_SAFE_POINT, sets);
	bool shared = model->header.ranges == 0 && below(model, 2);
	struct writer targets = { 0 };

	put_bits(to, shared, 1);
	for (size_t i = 0; i < count; i++) {
		bool repeats = i > 0 && sets[i] == sets[i - 1];

		pointers[i] = repeats ? pointers[i - 1] : targets.bits;
		if (!shared)
			put_bits(to, sets[i], tracked(model));
		else if (!repeats)
			put_set(model, sets[i], &targets);
	}
	if (shared) {
		put_unsigned(to, width_for(targets.bits) - 1, 3);
		put_pointers(pointers, count, width_for(targets.bits), &targets, to);
	}
}

/* False if it needs no record. */
static bool put_chunk(struct gc_model *model, uint64_t before, const uint64_t *sets, size_t count,
		      struct writer *to)
{
	uint64_t ever = before, changed = 0;

	for (size_t i = 0; i < count; i++) {
		ever |= sets[i];
		changed |= sets[i] ^ before;
	}
	if (!changed)
		return false;
	put_set(model, ever, to);
	for (uint32_t slot = 0; slot < tracked(model); slot++)
		put_bits(to, sets[count - 1] >> slot, ever >> slot & 1);
	for (uint32_t slot = 0; slot < tracked(model); slot++) {
		for (size_t i = 1; i < count; i++)
			if ((sets[i] ^ sets[i - 1]) >> slot & 1)
				put_bits(to, i << 1 | 1, 7);
		put_bits(to, 0, ever >> slot & 1);
	}
	return true;
}

static void put_chunks(struct gc_model *model, struct writer *to)
{
	uint64_t sets[MODEL_MOST_CODE], pointers[MODEL_MOST_CODE];
	size_t count = collect(model, RS_GC_INTERRUPTIBLE, sets), chunks = 0;
	struct writer targets = { 0 };

	for (size_t first = 0; first < count; first += 64) {
		size_t at = targets.bits;
		bool recorded = put_chunk(model, first ? sets[first - 1] : 0, sets + first,
					  rs_min(count - first, 64), &targets);

		pointers[chunks++] = recorded ? at + 1 : 0;
	}
	put_unsigned(to, width_for(targets.bits), 3);
	put_pointers(pointers, chunks, width_for(targets.bits), &targets, to);
}

void gc_model_encode(struct gc_model *model, struct writer *to)
{
	put_header(&model->header, to);
	put_places(model, to);
	put_slots(model, to);
	if (tracked(model) > 0 && model->header.safe_points > 0)
		put_live_sets(model, to);
	if (tracked(model) > 0 && model->header.ranges > 0)
		put_chunks(model, to);
	put_padding(to, 1);
}
