#include "libheap/busy.h"

#include <sys/syscall.h>

#include "libscan/stacks.h"

/* More than an allocator's own frames take. */
#define YOUNG_BYTES UINT64_C(1024)

static bool allocators_call(uint64_t call)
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
		return true;
	default:
		return false;
	}
}

/* Idle threads sit in condition variables and joins, which wait this way. Locks do not. */
static bool is_idle_futex(const struct user_regs_struct *registers)
{
	enum {
		COMMAND = 0x7f,
		WAIT_BITSET = 9
	};

	return registers->orig_rax == SYS_futex && (registers->rsi & COMMAND) == WAIT_BITSET;
}

static bool in_module(const struct rs_heap *heap, const struct rs_module *allocator, uint64_t pc)
{
	const struct rs_module *module = rs_modules_find(heap->subject->modules, pc);

	/* Allocators call memcpy, memset and the wrappers of system calls. */
	return !allocator || module == allocator || (module && rs_module_is_libc(module));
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
	size_t count = rs_context_registers(&thread->context, &heap->subject->image->xsave_layout,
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
static int add_interrupted(struct rs_heap *heap, const struct rs_module *allocator,
			   const struct rs_thread *thread, uint64_t depth,
			   struct rs_addresses *words)
{
	struct rs_signal_frame frame;
	struct rs_stacks stacks;

	if (rs_stacks_find(heap->subject, thread, &stacks, heap->err) < 0)
		return heap->err->code;
	struct rs_range rest = stacks.count ? stacks.at[0].live : (struct rs_range){ 0 };

	for (rest.start = thread->context.general.rsp;
	     rs_next_signal_frame(&heap->subject->image->memory, &rest, &frame);)
		if (in_module(heap, allocator, frame.interrupted_pc))
			return add_words(heap, frame.registers, words) < 0 ||
					       add_words(heap,
							 young_frames(frame.interrupted_sp, depth),
							 words) < 0
				       ? heap->err->code
				       : 1;
	return 0;
}

int rs_heap_busy_thread(struct rs_heap *heap, const struct rs_module *allocator,
			const struct rs_thread *thread, uint64_t depth, struct rs_addresses *words)
{
	const struct user_regs_struct *registers = &thread->context.general;
	bool in_call = (long long)registers->orig_rax >= 0;
	int interrupted = add_interrupted(heap, allocator, thread, depth, words);

	if (interrupted < 0 || !in_module(heap, allocator, registers->rip) ||
	    is_idle_futex(registers) || (in_call && !allocators_call(registers->orig_rax)))
		return interrupted;
	if (add_registers(heap, thread, words) < 0 ||
	    add_words(heap, young_frames(registers->rsp, depth), words) < 0)
		return heap->err->code;
	return 1;
}

int rs_heap_busy_threads(struct rs_heap *heap, const struct rs_module *allocator,
			 struct rs_addresses *words)
{
	const struct rs_threads *threads = &heap->subject->image->threads;
	int count = 0;

	for (size_t i = 0; i < threads->count; i++) {
		int busy =
			rs_heap_busy_thread(heap, allocator, &threads->at[i], YOUNG_BYTES, words);

		if (busy < 0)
			return busy;
		count += busy;
	}
	return count;
}
