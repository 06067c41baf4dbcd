#include "libheap/runtimes/cpython/data_stacks.h"

#include "libheap/runtimes/runtime.h"

#define SMALLEST_CHUNK (16 * RS_KIB)
#define DEEPEST_STACK (8 * RS_MIB)

/* A chunk's header, in bytes. Its top is in words after that, and is set when the next is added. */
enum {
	CHUNK_PREVIOUS = 0,
	CHUNK_SIZE = 8,
	CHUNK_TOP = 16,
	CHUNK_DATA = 24
};

bool rs_py_running_frame(const struct rs_py *py, const struct rs_py_chain *chain, size_t index,
			 struct rs_py_frame *frame)
{
	const struct rs_py_running *running = &chain->at[index];
	const struct rs_mapping *mapping =
		rs_mappings_find(&py->subject->image->mappings, running->frame);
	uint64_t block = rs_blocks_find(&py->heap->blocks, running->frame);

	return mapping && rs_py_frame_at(py, running->frame,
					 block ? rs_py_block(py, block).end : mapping->range.end,
					 index > 0 && running[-1].anchor == running->anchor, frame);
}

/* Empty if there is no chunk at that address. */
static struct rs_range data_of(const struct rs_py *py, uint64_t chunk)
{
	const struct rs_mapping *mapping = rs_mappings_find(&py->subject->image->mappings, chunk);
	uint64_t size = rs_py_word(py, chunk + CHUNK_SIZE);

	if (!mapping || chunk % RS_WORD != 0 || size < SMALLEST_CHUNK || (size & (size - 1)) != 0 ||
	    size > mapping->range.end - chunk)
		return (struct rs_range){ 0 };
	return (struct rs_range){ chunk + CHUNK_DATA, chunk + size };
}

/* `*bytes_left` ends a walk in a circle. */
static int mute_from(const struct rs_py *py, uint64_t top, struct rs_range data,
		     uint64_t *bytes_left)
{
	*bytes_left -= rs_min(*bytes_left, rs_range_size(data));
	return *bytes_left > 0 && rs_range_holds(data, top) && top % RS_WORD == 0
		       ? rs_heap_mute(py->heap, (struct rs_range){ top, data.end })
		       : RS_OK;
}

static int mute_chunks(const struct rs_py *py, uint64_t thread, uint64_t *bytes_left)
{
	const struct rs_py_layout *layout = &py->layout;
	uint64_t chunk = rs_py_word(py, thread + layout->thread_chunk);
	uint64_t top = rs_py_word(py, thread + layout->thread_chunk_top);
	struct rs_range data = { 0 };

	/* Only the later patch releases keep a spare one. It is on a page of its own. */
	if (layout->thread_spare_chunk != RS_PY_ABSENT &&
	    rs_py_word(py, thread + layout->thread_spare_chunk) % RS_PAGE == 0)
		data = data_of(py, rs_py_word(py, thread + layout->thread_spare_chunk));
	int status = data.start == chunk + CHUNK_DATA ? RS_OK
						      : mute_from(py, data.start, data, bytes_left);

	while (status == RS_OK && *bytes_left > 0 && (data = data_of(py, chunk)).end != 0) {
		status = mute_from(py, top, data, bytes_left);
		chunk = rs_py_word(py, chunk + CHUNK_PREVIOUS);
		top = chunk + CHUNK_DATA + rs_py_word(py, chunk + CHUNK_TOP) * RS_WORD;
	}
	return status;
}

static int mute_above_tops(const struct rs_py *py, const struct rs_py_chain *chain,
			   uint64_t *bytes_left)
{
	struct rs_py_frame frame;
	int status = RS_OK;

	for (size_t i = 0; status == RS_OK && i < chain->count; i++)
		if (rs_py_running_frame(py, chain, i, &frame))
			status = mute_from(py, frame.slots + frame.possible * RS_WORD,
					   (struct rs_range){ frame.slots, frame.end }, bytes_left);
	return status;
}

/* A generator calls itself cleared before it drops its variables. The thread that is at work on
 * that points into it. */
static void spare_if_clearing(const struct rs_py *py, uint64_t word, uint64_t *bytes_left)
{
	uint64_t start = rs_blocks_find(&py->heap->blocks, word);
	struct rs_py_object object;

	if (start == 0 || !rs_py_object_in(py, rs_py_block(py, start), &object) ||
	    object.type->kind != RS_PY_GENERATOR || !rs_py_is_cleared(py, &object) ||
	    rs_range_size(object.block) > *bytes_left)
		return;
	*bytes_left -= rs_range_size(object.block);
	for (uint64_t slot = object.address + py->layout.generator_frame; slot < object.block.end;
	     slot += RS_WORD)
		rs_heap_unmute(py->heap, slot);
}

static void spare_clearing(const struct rs_py *py, const struct rs_thread *thread,
			   uint64_t *bytes_left)
{
	uint64_t sp = rs_align_down(rs_sp(&thread->context), RS_WORD);
	uint64_t tcb = rs_thread_pointer(&thread->context);
	uint64_t end = rs_mappings_area(&py->subject->image->mappings, sp).end;

	end = rs_min(rs_min(end, tcb > sp ? tcb : end), sp + DEEPEST_STACK);
	for (unsigned i = 0; i < RS_INTEGERS; i++)
		spare_if_clearing(py, rs_integer_value(&thread->context, i), bytes_left);
	for (uint64_t slot = sp; slot < end; slot += RS_WORD)
		spare_if_clearing(py, rs_heap_word(py->heap, slot), bytes_left);
}

int rs_py_read_data_stacks(const struct rs_py *py)
{
	const struct rs_image *image = py->subject->image;
	uint64_t bytes_left = 8 * rs_memory_present_size(&image->memory);
	RS_AUTO_FREE struct rs_py_chain chain = { 0 };
	int status = RS_OK;

	if (py->layout.thread_chunk == RS_PY_ABSENT)
		return RS_OK;
	for (size_t i = 0; status == RS_OK && i < py->threads.count; i++) {
		rs_py_chain_read(py, py->threads.at[i].state, &chain);
		status = mute_chunks(py, py->threads.at[i].state, &bytes_left);
		if (status == RS_OK)
			status = mute_above_tops(py, &chain, &bytes_left);
	}
	for (size_t i = 0; i < image->threads.count; i++)
		spare_clearing(py, &image->threads.at[i], &bytes_left);
	return chain.failed ? rs_fail_memory(py->heap->err) : status;
}
