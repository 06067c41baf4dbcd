#include "libscan/stacks.h"

#include "arch/arch.h"
#include "libscan/tcb.h"

/* .assume.fiber-depth: a fiber whose cold end we cannot find uses no more than a thread's usual
 * stack. Were that false, we would miss the roots of its oldest frames; the report says so. */
#define DEEPEST_FIBER (8 * RS_MIB)
/* Above a fiber's first frame, makecontext leaves the link and a few arguments. */
#define FIBER_HEAD UINT64_C(16)
#define MOST_REMEMBERED 512

struct search {
	struct rs_subject *subject;
	const struct rs_thread *thread;
	struct rs_error *err;
};

static struct rs_stack home_of(const struct rs_image *image, const struct rs_thread *thread)
{
	const struct rs_mappings *mappings = &image->mappings;
	uint64_t pointer = rs_thread_pointer(&thread->context);
	uint64_t sp = rs_sp(&thread->context);
	struct rs_range block = rs_tcb_stack_block(&image->memory, pointer);
	struct rs_range whole = { rs_max(rs_mappings_area(mappings, pointer).start, block.start),
				  block.end ? rs_min(block.end, pointer + RS_TCB_SIZE) : pointer };
	const struct rs_mapping *main = rs_mappings_named(mappings, "[stack]");
	struct rs_range main_area =
		main ? rs_mappings_area(mappings, main->range.start) : (struct rs_range){ 0 };

	/* The block comes first: in the child of a fork, the main thread may be any pthread. */
	if (block.end == 0 && (thread->main || rs_range_holds(main_area, sp)))
		return (struct rs_stack){ .whole = main_area,
					  .kind = RS_STACK_MAIN,
					  .exact = true };
	if (thread->context.partial)
		whole = rs_mappings_area(mappings, sp);
	else if (block.end != 0 && !rs_range_holds(block, pointer))
		whole = rs_range_overlap(block, rs_mappings_area(mappings, block.end - 1));
	else if (block.end == 0 && (!rs_range_holds(whole, sp) || pointer - sp > DEEPEST_FIBER))
		whole = (struct rs_range){ 0 };
	return (struct rs_stack){ .whole = whole,
				  .kind = RS_STACK_PTHREAD,
				  .exact = block.end != 0 };
}

bool rs_next_signal_frame(const struct rs_memory *memory, struct rs_range *rest,
			  struct rs_signal_frame *frame)
{
	uint64_t words[RS_SIGNAL_FRAME_WORDS];
	struct rs_window window;

	/* By its second word: the handler's return pops the first, just before rt_sigreturn. */
	for (struct rs_extent run; rs_memory_next_bytes(memory, rest, &run, &window);)
		for (uint64_t at = rs_align_up(run.range.start, 16);
		     run.content == RS_PRESENT && at + RS_WORD <= run.range.end; at += 16) {
			memcpy(words, run.bytes + (at - run.range.start), RS_WORD);
			if (rs_signal_frame_may_follow(words[0]) &&
			    rs_memory_read(memory, at - RS_WORD, words, sizeof words) ==
				    sizeof words &&
			    rs_signal_frame_parse(words, at - RS_WORD, frame)) {
				rest->start = at + 16;
				return true;
			}
		}
	return false;
}

/* Finds the frame of the signal that brought the thread onto an alternate stack. */
static bool find_signal_frame(const struct rs_memory *memory, struct rs_range above,
			      struct rs_signal_frame *frame)
{
	for (struct rs_range rest = above; rs_next_signal_frame(memory, &rest, frame);)
		if (rs_range_holds(frame->alternate_stack, above.start) &&
		    rs_range_holds(frame->alternate_stack, frame->registers.start) &&
		    !rs_range_holds(frame->alternate_stack, frame->interrupted_sp))
			return true;
	return false;
}

static bool is_fiber_exit(struct rs_subject *subject, uint64_t address)
{
	struct rs_image *image = subject->image;
	const struct rs_mapping *mapping = rs_mappings_find(&image->mappings, address);
	struct rs_ranges *known = &subject->no_fiber_exits;
	uint8_t code[RS_FIBER_EXIT_BYTES];

	/* A function's first byte is aligned, which few return addresses are. */
	if (address % 16 != 0 || !mapping || !(mapping->access & RS_EXECUTE) ||
	    !rs_mapping_has_file(mapping) || rs_ranges_hold(known, address) ||
	    !rs_image_fetch(image, (struct rs_range){ address, address + sizeof code }) ||
	    rs_memory_read(&image->memory, address, code, sizeof code) != sizeof code)
		return false;
	if (rs_is_fiber_exit(code))
		return true;
	/* So that the next hold needs no page for it. */
	if (!(mapping->access & (RS_WRITE | RS_SHARED)) && known->count < MOST_REMEMBERED &&
	    rs_ranges_add(known, (struct rs_range){ address, address + 1 }))
		rs_ranges_normalise(known);
	return false;
}

static bool holds_fiber_exit(struct rs_subject *subject, struct rs_range above)
{
	const struct rs_image *image = subject->image;
	const struct rs_range stack = above; /* into which most aligned words point */
	struct rs_window window;

	for (struct rs_extent run; rs_memory_next_bytes(&image->memory, &above, &run, &window);)
		for (uint64_t at = rs_first_frame_place(run.range.start);
		     run.content == RS_PRESENT && at < run.range.end; at += 16) {
			uint64_t word;

			memcpy(&word, run.bytes + (at - run.range.start), sizeof word);
			if (word % 16 == 0 && word != 0 && !rs_range_holds(stack, word) &&
			    is_fiber_exit(subject, word))
				return true;
		}
	return false;
}

/* Sets `*end` to the cold end of the makecontext fiber at `above.start`, or to 0. A fiber's first
 * frame may also be stale or a neighbour's, so only one to which the frames lead counts. */
static int find_fiber_end(const struct search *search, struct rs_range above, uint64_t *end)
{
	RS_AUTO_FREE struct rs_frames frames = { 0 };

	*end = 0;
	if (!holds_fiber_exit(search->subject, above))
		return RS_OK;
	int status = rs_subject_unwind(search->subject, search->thread, &frames, search->err);

	for (size_t i = 1; status == RS_OK && *end == 0 && i < frames.count; i++)
		if (rs_range_holds(above, frames.at[i].sp) &&
		    is_fiber_exit(search->subject, frames.at[i].pc))
			*end = rs_min(frames.at[i].sp + FIBER_HEAD, above.end);
	return status;
}

static void add(struct rs_stacks *stacks, struct rs_stack stack, uint64_t sp, uint64_t cold_end)
{
	stack.sp = sp;
	stack.live = (struct rs_range){ rs_max(stack.whole.start, rs_hot_end(sp)), cold_end };
	stack.live.start = rs_align_up(stack.live.start, RS_WORD);
	stack.live.end = rs_max(stack.live.start, rs_align_down(cold_end, RS_WORD));
	stacks->at[stacks->count++] = stack;
}

int rs_stacks_find(struct rs_subject *subject, const struct rs_thread *thread,
		   struct rs_stacks *stacks, struct rs_error *err)
{
	const struct search search = { subject, thread, err };
	const struct rs_image *image = subject->image;
	struct rs_stack home = home_of(image, thread);
	uint64_t sp = rs_sp(&thread->context);
	struct rs_signal_frame frame;
	struct rs_range above;
	uint64_t fiber_end;

	stacks->count = 0;
	if (sp == 0) /* a worker of the kernel's, such as io_uring has */
		return RS_OK;
	for (;;) {
		/* After an overflow, the stack pointer is in the guard below the stack. */
		if (sp < home.whole.start && rs_mappings_area(&image->mappings, sp).end == 0)
			sp = home.whole.start;
		above = rs_range_holds(home.whole, sp)
				? (struct rs_range){ sp, home.whole.end }
				: (struct rs_range){
					  sp, rs_min(rs_mappings_area(&image->mappings, sp).end,
						     sp + DEEPEST_FIBER)
				  };
		if (stacks->count + 2 == RS_STACKS_MAX ||
		    !find_signal_frame(&image->memory, above, &frame))
			break;
		add(stacks,
		    (struct rs_stack){ .whole = frame.alternate_stack,
				       .kind = RS_STACK_SIGNAL,
				       .exact = true },
		    sp, frame.alternate_stack.end);
		/* If that is a local array, a stale frame in it must not cost us what lies above.
		 */
		sp = rs_range_holds(home.whole, sp) &&
				     rs_range_holds(home.whole, frame.interrupted_sp)
			     ? rs_min(frame.interrupted_sp, frame.alternate_stack.end)
			     : frame.interrupted_sp;
	}
	if (find_fiber_end(&search, above, &fiber_end) < 0)
		return err->code;
	if (fiber_end == 0 && rs_range_holds(home.whole, sp)) {
		add(stacks, home, sp, home.whole.end);
		return RS_OK;
	}
	struct rs_stack fiber = { .whole = rs_mappings_area(&image->mappings, sp),
				  .kind = RS_STACK_FIBER };

	fiber.exact = fiber_end != 0;
	fiber.capped = fiber_end == 0 && above.end < fiber.whole.end;
	if (fiber.whole.end != 0)
		add(stacks, fiber, sp, fiber_end ? fiber_end : above.end);
	/* Where the thread left its own stack is kept in the program's data. */
	if (home.whole.end != 0)
		add(stacks, home, 0, home.whole.end);
	return RS_OK;
}

static void set_cold_end(struct rs_stack *stack, uint64_t cold_end)
{
	stack->live.end = stack->sp > cold_end
				  ? stack->live.start
				  : rs_max(stack->live.start, rs_align_up(cold_end, RS_WORD));
	stack->capped = false;
}

bool rs_stacks_limit(struct rs_stacks *stacks, uint64_t cold_end)
{
	struct rs_stack *best = NULL;

	/* The narrowest, since a fiber's `whole` may enclose other stacks. */
	for (struct rs_stack *stack = stacks->at; stack < rs_array_end(stacks); stack++)
		if (cold_end >= stack->whole.start && cold_end <= stack->whole.end &&
		    (!best || rs_range_size(stack->whole) <= rs_range_size(best->whole)))
			best = stack;
	if (best)
		set_cold_end(best, cold_end);
	return best != NULL;
}

void rs_stacks_bound_fiber(struct rs_stacks *stacks, struct rs_range bounds)
{
	for (struct rs_stack *stack = stacks->at; stack < rs_array_end(stacks); stack++) {
		if (stack->kind != RS_STACK_FIBER || !rs_range_holds(bounds, stack->sp))
			continue;
		stack->whole = bounds;
		stack->live.start = rs_max(stack->live.start, rs_align_up(bounds.start, RS_WORD));
		set_cold_end(stack, rs_align_down(bounds.end, RS_WORD));
	}
}

int rs_stacks_missing(struct rs_subject *subject, struct rs_ranges *missing,
		      struct rs_thread_stacks *found, struct rs_error *err)
{
	const struct rs_image *image = subject->image;
	RS_CLEANUP(rs_ranges_free) struct rs_ranges holes = { 0 };
	bool whole = true;

	found->count = 0;
	if (!rs_array_reserve(found, image->threads.count))
		return rs_fail_memory(err);
	for (size_t t = 0; t < image->threads.count; t++) {
		if (rs_stacks_find(subject, &image->threads.at[t], &found->at[t], err) < 0)
			return err->code;
		for (size_t i = 0; i < found->at[t].count; i++) {
			const struct rs_stack *stack = &found->at[t].at[i];
			/* With room for it to have grown by then. */
			struct rs_range wanted = {
				rs_max(stack->whole.start,
				       stack->live.start - rs_min(stack->live.start, 64 * RS_KIB)),
				stack->live.end
			};

			holes.count = 0;
			if (!rs_memory_list_missing(&image->memory, stack->live, &holes) ||
			    (holes.count > 0 && !rs_ranges_add(missing, wanted)))
				return rs_fail_memory(err);
			whole &= holes.count == 0;
		}
	}
	found->count = whole ? image->threads.count : 0;
	return RS_OK;
}
