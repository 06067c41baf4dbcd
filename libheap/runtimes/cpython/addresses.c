#include "libheap/runtimes/cpython/addresses.h"

#include "libheap/runtimes/cpython/scalars.h"

enum {
	PIECE = 4096,
	UPPER_HALF = 4 /* the offset of the bytes of an address that the sieve looks at */
};

static int note(const struct rs_py *py, uint64_t slot, uint64_t word)
{
	struct rs_heap *heap = py->heap;
	const struct rs_disguised address = {
		.slot = slot,
		.word = word,
		.target = word % RS_WORD == 0 ? rs_blocks_find(&heap->blocks, word) : 0
	};
	struct rs_py_object object;

	return address.target == 0 || rs_py_unwrap(heap, address.target) != word ||
			       rs_py_object_in(py, rs_py_block(py, address.target), &object) ||
			       rs_array_push(&heap->numbers, address)
		       ? RS_OK
		       : rs_fail_memory(heap->err);
}

/* At every offset, since records are often packed. */
static int note_run(const struct rs_py *py, struct rs_range data)
{
	uint8_t bytes[PIECE + RS_WORD - 1];
	uint32_t hits[PIECE];
	int status = RS_OK;

	for (; status == RS_OK && rs_range_size(data) >= RS_WORD; data.start += PIECE) {
		size_t size = rs_memory_read(&py->subject->image->memory, data.start, bytes,
					     rs_min(rs_range_size(data), sizeof bytes));
		size_t count = rs_kernel_best()->sift_bytes(
			0, (uint32_t)(RS_USUAL_ADDRESS_MASK >> 32), bytes + UPPER_HALF,
			size < RS_WORD ? 0 : size - RS_WORD + 1, hits);

		for (size_t i = 0; status == RS_OK && i < count; i++) {
			uint64_t word;

			memcpy(&word, bytes + hits[i], sizeof word);
			if (word != 0)
				status = note(py, data.start + hits[i], word);
		}
	}
	return status;
}

/* Untouched pages, of which `bytes(n)` may have any number, cost no time. */
static int note_all(const struct rs_py *py, struct rs_range data)
{
	struct rs_range rest = data;
	uint64_t next = data.start;
	int status = RS_OK;

	for (struct rs_extent run;
	     status == RS_OK && rs_memory_next(&py->subject->image->memory, &rest, &run);) {
		if (run.content == RS_MISSING)
			next = run.range.end;
		if (run.content != RS_PRESENT)
			continue;
		/* With the words that straddle its ends, each of them once. */
		struct rs_range words = { rs_max(next, run.range.start - (RS_WORD - 1)),
					  rs_min(data.end, run.range.end + RS_WORD - 1) };

		next = run.range.end;
		status = note_run(py, words);
	}
	return status;
}

int rs_py_note_addresses(const struct rs_py *py, const struct rs_py_object *object,
			 struct rs_range block)
{
	struct rs_range data;
	int64_t value = 0;

	if (object->type->kind == RS_PY_INT && rs_py_int(py, object->address, &value))
		return note(py, object->address + py->layout.int_digits, (uint64_t)value);
	return rs_py_data(py, object, &data) ? note_all(py, rs_range_overlap(data, block)) : RS_OK;
}
