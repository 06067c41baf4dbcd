/* Which tracked slots are live, at a safe point or in a chunk of interruptible code. */
#include "libclr/formats/gcinfo_parts.h"

#define ALWAYS UINT64_MAX

static uint64_t always_if(bool live)
{
	return live ? ALWAYS : 0;
}

static void read_plain_set(struct rs_bits *bits, uint32_t count, struct rs_gc_life *lives)
{
	for (uint32_t i = 0; i < count; i++)
		lives[i] = (struct rs_gc_life){ .live = always_if(rs_bits_read(bits, 1)) };
}

/* Runs of absent and of present slots take turns. Only the first can be empty. */
static void read_runs(struct rs_bits *bits, uint32_t count, struct rs_gc_life *lives)
{
	bool long_runs_are_present = rs_bits_read(bits, 1);
	uint64_t least = 0;

	for (uint32_t done = 0, present = 0; done < count; present = !present, least = 1) {
		uint64_t length = least + rs_bits_unsigned(bits, present == long_runs_are_present
									 ? RS_GC_BASE_LONG_RUN
									 : RS_GC_BASE_SHORT_RUN);

		if (!rs_bits_require(bits, length <= count - done))
			return;
		for (; length > 0; length--)
			lives[done++] = (struct rs_gc_life){ .live = always_if(present) };
	}
}

static void read_set(struct rs_bits *bits, uint32_t count, struct rs_gc_life *lives)
{
	if (rs_bits_read(bits, 1))
		read_runs(bits, count, lives);
	else
		read_plain_set(bits, count, lives);
}

/* A table of bit offsets, which count from the byte after it. */
struct pointers {
	uint64_t at, targets_at;
	unsigned width;
};

static struct pointers open_pointers(struct rs_bits *bits, uint32_t count, unsigned least_width)
{
	uint32_t width = rs_bits_unsigned(bits, RS_GC_BASE_POINTER_WIDTH);

	width = rs_bits_require(bits, width < 30) ? width + least_width : 0;
	return (struct pointers){ .at = bits->at,
				  .targets_at = (bits->at + (uint64_t)count * width + 7) / 8 * 8,
				  .width = width };
}

static uint32_t read_pointer(struct rs_bits *bits, const struct pointers *table, uint32_t index)
{
	bits->at = table->at + (uint64_t)index * table->width;
	return rs_bits_read(bits, table->width);
}

enum rs_decoded rs_gc_read_live_set(const struct rs_gcinfo *info, uint32_t safe_point,
				    struct rs_gc_life *lives, struct rs_gc_span *span)
{
	struct rs_bits bits = rs_gc_bits(info, info->liveness_at);
	uint32_t count = rs_gc_tracked(info);
	uint64_t first;

	*span = (struct rs_gc_span){ 0 };
	if (count == 0)
		return RS_DECODED;
	if (rs_bits_read(&bits, 1)) {
		/* Safe points share their sets. */
		struct pointers table = open_pointers(&bits, info->safe_points, 1);

		first = table.targets_at + read_pointer(&bits, &table, safe_point);
		bits.at = first;
		read_set(&bits, count, lives);
	} else {
		first = bits.at += (uint64_t)safe_point * count;
		read_plain_set(&bits, count, lives);
	}
	*span = rs_gc_span_since(&bits, first);
	return bits.result;
}

static struct pointers open_chunks(const struct rs_gcinfo *info, struct rs_bits *bits)
{
	if (rs_gc_tracked(info) == 0)
		return (struct pointers){ 0 };
	/* Shared sets have no length, so not even the runtime could find chunks behind them. */
	if (info->safe_points > 0)
		rs_bits_require(bits, !rs_bits_read(bits, 1));
	bits->at += (uint64_t)info->safe_points * rs_gc_tracked(info);
	return open_pointers(bits, (info->interruptible_length + RS_GC_CHUNK - 1) / RS_GC_CHUNK, 0);
}

/* Each change turns over all that comes before it, since the state is given for the end. */
static void read_changes(struct rs_bits *bits, struct rs_gc_life *life)
{
	uint64_t first = bits->at;

	for (unsigned n = 0; rs_bits_read(bits, 1) && rs_bits_require(bits, n < 2 * RS_GC_CHUNK);
	     n++)
		life->live ^= (UINT64_C(1) << rs_bits_read(bits, RS_GC_CHUNK_BITS)) - 1;
	life->span = rs_gc_span_since(bits, first);
}

/* The slots that are live anywhere in the chunk, their states at its end, and their changes. */
static void read_record(struct rs_bits *bits, uint32_t count, struct rs_gc_life *lives,
			struct rs_gc_span *span)
{
	uint64_t first = bits->at;
	struct rs_bits states;

	*span = (struct rs_gc_span){ 0 };
	read_set(bits, count, lives);
	if (!rs_bits_good(bits))
		return;
	states = *bits;
	for (uint32_t i = 0; i < count; i++)
		bits->at += lives[i].live != 0;
	for (uint32_t i = 0; i < count; i++) {
		if (lives[i].live) {
			lives[i].live = always_if(rs_bits_read(&states, 1));
			read_changes(bits, &lives[i]);
		}
	}
	rs_bits_fail(bits, states.result);
	*span = rs_gc_span_since(bits, first);
}

static void keep_last_states(uint32_t count, struct rs_gc_life *lives)
{
	for (uint32_t i = 0; i < count; i++)
		lives[i] = (struct rs_gc_life){ .live = always_if(lives[i].live >>
								  (RS_GC_CHUNK - 1)) };
}

enum rs_decoded rs_gc_read_next_chunk(const struct rs_gcinfo *info, uint32_t chunk,
				      struct rs_gc_life *lives, struct rs_gc_span *span)
{
	struct rs_bits bits = rs_gc_bits(info, info->liveness_at);
	struct pointers table = open_chunks(info, &bits);
	uint32_t pointer = read_pointer(&bits, &table, chunk);

	if (pointer == 0) {
		*span = rs_gc_span_since(&bits, bits.at - table.width);
		keep_last_states(rs_gc_tracked(info), lives);
		return bits.result;
	}
	bits.at = table.targets_at + pointer - 1;
	read_record(&bits, rs_gc_tracked(info), lives, span);
	return bits.result;
}

enum rs_decoded rs_gc_read_chunk(const struct rs_gcinfo *info, uint32_t chunk,
				 struct rs_gc_life *lives)
{
	struct rs_bits bits = rs_gc_bits(info, info->liveness_at);
	struct pointers table = open_chunks(info, &bits);
	uint32_t recorded = chunk;
	struct rs_gc_span span;
	enum rs_decoded result;

	while (recorded > 0 && read_pointer(&bits, &table, recorded) == 0 && rs_bits_good(&bits))
		recorded--;
	if (!rs_bits_good(&bits))
		return bits.result;
	result = rs_gc_read_next_chunk(info, recorded, lives, &span);
	if (recorded < chunk)
		keep_last_states(rs_gc_tracked(info), lives);
	return result;
}
