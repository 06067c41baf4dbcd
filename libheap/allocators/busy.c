#include "libheap/allocators/busy.h"

#include <elf.h>
#include <sys/syscall.h>

#include "libscan/stacks.h"

/* More than an allocator's own frames take. */
#define YOUNG_BYTES UINT64_C(1024)
/* More than the frames of what it calls, such as an unwinder, with a signal's frame on top. */
#define CALLEE_BYTES (32 * RS_KIB)

/* What else the allocator's module holds, which decides what a frame in it tells. */
enum company {
	C_LIBRARY, /* every thread has such frames, and its malloc calls only the loader and vDSO */
	PROGRAM,   /* an idle thread may have them */
	ALONE
};

struct search {
	struct rs_heap *heap;
	const struct rs_module *allocator; /* NULL if it may be anywhere */
	enum company company;
	uint64_t depth;
	struct rs_addresses *words;
	const struct rs_thread *thread;
	struct rs_stacks stacks; /* of that thread */
};

static bool allocators_call(int64_t call)
{
	switch (call) {
	case SYS_brk:
	case SYS_mmap:
	case SYS_mremap:
	case SYS_munmap:
	case SYS_mprotect:
	case SYS_madvise:
	case SYS_prctl:
	case SYS_getrandom:
	case SYS_sched_getaffinity:
	case SYS_sched_yield:
	case SYS_futex:
	case SYS_getcpu:
	case SYS_clock_gettime:
	case SYS_gettimeofday:
	case SYS_rt_sigprocmask: /* these three for a profiler's unwinder */
	case SYS_mincore:
	case SYS_msync:
		return true;
	default:
		return false;
	}
}

/* Idle threads sit in condition variables and joins, which wait this way. Locks do not. */
static bool is_idle_futex(const struct rs_context *context)
{
	enum {
		COMMAND = 0x7f,
		WAIT_BITSET = 9
	};

	return rs_call_number(context) == SYS_futex &&
	       (rs_call_argument(context, 1) & COMMAND) == WAIT_BITSET;
}

static bool is_at_work(const struct rs_context *context)
{
	return rs_call_number(context) < 0 ||
	       (allocators_call(rs_call_number(context)) && !is_idle_futex(context));
}

static bool in_allocator(const struct search *search, uint64_t pc)
{
	return !search->allocator || rs_range_holds(search->allocator->range, pc);
}

/* The C library, its loader or the vDSO. */
static bool in_system(const struct search *search, uint64_t pc)
{
	const struct rs_subject *subject = search->heap->subject;
	const struct rs_module *module = rs_modules_find(subject->modules, pc);

	return module && (rs_module_is_libc(module) ||
			  module->range.start == rs_image_auxv(subject->image, AT_SYSINFO_EHDR));
}

static int add_words(struct rs_heap *heap, struct rs_range range, struct rs_addresses *words)
{
	for (uint64_t at = range.start; at < range.end; at += RS_WORD)
		if (!rs_array_push(words, rs_heap_word(heap, at)))
			return rs_fail_memory(heap->err);
	return RS_OK;
}

static int add_registers(struct rs_heap *heap, const struct rs_thread *thread,
			 struct rs_addresses *words)
{
	struct rs_register registers[RS_REGISTERS_MAX];
	size_t count = rs_context_registers(&thread->context, &heap->subject->image->vector_layout,
					    RS_GROUP_INTEGER | RS_GROUPS_VECTOR, registers);

	for (size_t i = 0; i < count; i++)
		for (size_t lane = 0; lane < registers[i].bits / 64; lane++)
			if (!rs_array_push(words, registers[i].value[lane]))
				return rs_fail_memory(heap->err);
	return RS_OK;
}

static struct rs_range young_frames(uint64_t sp, uint64_t depth)
{
	return (struct rs_range){ rs_hot_end(sp), rs_align_down(sp, RS_WORD) + depth };
}

/* Gives 1 if the thread runs a handler for a signal that came inside the allocator. */
static int add_interrupted(const struct search *search)
{
	struct rs_heap *heap = search->heap;
	struct rs_range rest = { rs_sp(&search->thread->context), search->stacks.at[0].live.end };
	struct rs_signal_frame frame;

	while (rs_next_signal_frame(&heap->subject->image->memory, &rest, &frame)) {
		if (search->company != PROGRAM && !in_allocator(search, frame.interrupted_pc) &&
		    !in_system(search, frame.interrupted_pc))
			continue;
		if (add_words(heap, frame.registers, search->words) < 0 ||
		    add_words(heap, young_frames(frame.interrupted_sp, search->depth),
			      search->words) < 0)
			return heap->err->code;
		return 1;
	}
	return 0;
}

static struct rs_range callee_frames(const struct rs_stack *stack)
{
	return (struct rs_range){ stack->live.start,
				  rs_min(stack->live.end, stack->live.start + CALLEE_BYTES) };
}

/* The youngest slot of a stack that may hold a return address into the allocator, or 0. */
static uint64_t find_return(const struct search *search)
{
	for (size_t i = 0; i < search->stacks.count; i++) {
		struct rs_range frames = callee_frames(&search->stacks.at[i]);

		for (uint64_t at = frames.start; at < frames.end; at += RS_WORD) {
			uint64_t word = rs_heap_word(search->heap, at);

			if (in_allocator(search, word) &&
			    !rs_range_holds(search->allocator->data, word))
				return at;
		}
	}
	return 0;
}

/* A return address may be stale. Moves `*sp` to the allocator's youngest frame, or makes it 0 if
 * there is none. A hook that the allocator has called may wait for anything. */
static int unwind_to_allocator(const struct search *search, uint64_t *sp)
{
	const struct rs_context *context = &search->thread->context;
	RS_AUTO_FREE struct rs_frames frames = { 0 };
	bool own_wait = is_idle_futex(context); /* as of its background threads */

	if (rs_subject_unwind(search->heap->subject, search->thread, &frames, search->heap->err) <
	    0)
		return search->heap->err->code;
	bool sure = !frames.cut_short;

	for (const struct rs_frame *frame = frames.at; frame < rs_array_end(&frames); frame++) {
		if (in_allocator(search, rs_frame_site(frame))) {
			*sp = own_wait ? 0 : frame->sp;
			return RS_OK;
		}
		own_wait &= in_system(search, rs_frame_site(frame));
		sure &= !frame->guessed;
	}
	if (sure || !is_at_work(context))
		*sp = 0;
	return RS_OK;
}

/* Gives 1 if the allocator has called what the thread is in. Its registers may then have been saved
 * in any younger frame. */
static int add_called(const struct search *search)
{
	struct rs_heap *heap = search->heap;

	if (search->company == C_LIBRARY ||
	    (search->company == PROGRAM && !is_at_work(&search->thread->context)))
		return 0;
	uint64_t sp = find_return(search);

	if (sp != 0 && search->company == ALONE && unwind_to_allocator(search, &sp) < 0)
		return heap->err->code;
	for (size_t i = 0; sp != 0 && i < search->stacks.count; i++) {
		struct rs_range frames = callee_frames(&search->stacks.at[i]);

		frames.end = rs_range_holds(frames, sp) ? sp : frames.end;
		if (add_words(heap, frames, search->words) < 0)
			return heap->err->code;
	}
	if (sp != 0 && (add_words(heap, young_frames(sp, search->depth), search->words) < 0 ||
			add_registers(heap, search->thread, search->words) < 0))
		return heap->err->code;
	return sp != 0;
}

static int add_thread(struct search *search)
{
	struct rs_heap *heap = search->heap;
	const struct rs_context *context = &search->thread->context;

	/* A worker of io_uring has no stack, but the other registers of the thread that made it. */
	if (rs_is_kernel_worker(&search->thread->context))
		return 0;
	search->stacks = (struct rs_stacks){ 0 };
	if (rs_stacks_find(heap->subject, search->thread, &search->stacks, heap->err) < 0)
		return heap->err->code;
	int interrupted = add_interrupted(search);
	bool inside = in_allocator(search, rs_pc(context)) ||
		      (search->company == C_LIBRARY && in_system(search, rs_pc(context)));

	if (interrupted < 0)
		return interrupted;
	if (!inside || !is_at_work(context)) {
		int called = interrupted && !is_at_work(context) ? 0 : add_called(search);

		return called != 0 ? called : interrupted;
	}
	if (add_registers(heap, search->thread, search->words) < 0 ||
	    add_words(heap, young_frames(rs_sp(context), search->depth), search->words) < 0)
		return heap->err->code;
	return 1;
}

bool rs_heap_is_allocator_alone(const struct rs_heap *heap, const struct rs_module *module)
{
	return !module->executable && !rs_module_is_libc(module) &&
	       rs_modules_export(heap->subject->modules, module, "malloc") != 0;
}

int rs_heap_list_busy_threads(struct rs_heap *heap, const struct rs_module *allocator,
			      uint64_t depth, struct rs_addresses *words,
			      struct rs_addresses *thread_pointers)
{
	const struct rs_threads *threads = &heap->subject->image->threads;
	struct search search = {
		.heap = heap, .allocator = allocator, .depth = depth, .words = words
	};
	int count = 0;

	if (allocator && !rs_module_is_libc(allocator))
		search.company = rs_heap_is_allocator_alone(heap, allocator) ? ALONE : PROGRAM;
	for (size_t i = 0; i < threads->count; i++) {
		search.thread = &threads->at[i];
		int busy = add_thread(&search);

		if (busy < 0)
			return busy;
		if (busy && thread_pointers &&
		    !rs_array_push(thread_pointers, rs_thread_pointer(&search.thread->context)))
			return rs_fail_memory(heap->err);
		count += busy;
	}
	return count;
}

int rs_heap_busy_threads(struct rs_heap *heap, const struct rs_module *allocator,
			 struct rs_addresses *words)
{
	return rs_heap_list_busy_threads(heap, allocator, YOUNG_BYTES, words, NULL);
}
