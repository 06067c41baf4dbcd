#include "libscan/endings.h"

#include <elf.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "arch/arch.h"

enum {
	EXIT_DEPTH = 2, /* above _exit and __run_exit_handlers */
	FORK_DEPTH = 2,
	MOST_START_FRAMES = 2, /* of glibc's, between the outermost frame and main */
};

bool rs_is_exiting(const struct rs_image *image)
{
	for (size_t i = 0; i < image->threads.count; i++)
		if (rs_call_number(&image->threads.at[i].context) == SYS_exit_group)
			return true;
	return false;
}

static const struct rs_module *module_of(const struct rs_subject *subject,
					 const struct rs_frame *frame)
{
	return rs_modules_find(subject->modules, rs_frame_site(frame));
}

static bool is_libcs(const struct rs_subject *subject, const struct rs_frame *frame)
{
	const struct rs_module *module = module_of(subject, frame);

	return module && rs_module_is_libc(module);
}

/* By its code, since a static program may have no symbols. It is deeper than usual if a handler has
 * called _exit. */
static bool is_exit(struct rs_subject *subject, const struct rs_frames *frames, size_t index)
{
	const struct rs_frame *frame = &frames->at[index];
	const struct rs_module *module = module_of(subject, frame);
	bool is_static = rs_image_auxv(subject->image, AT_BASE) == 0;
	uint8_t code[RS_EXIT_CODE_BYTES];

	return module && (rs_module_is_libc(module) || is_static) && !frame->guessed &&
	       frame[1].sp - frame->sp == RS_EXIT_FRAME_SIZE &&
	       rs_modules_read(subject->modules, frame->pc - sizeof code, code, sizeof code) ==
		       sizeof code &&
	       rs_range_holds(module->data, rs_exit_handlers_in(code, frame->pc));
}

/* Once main has returned, the frames that called it are exit's too. They hold only what the
 * program's constructors left there. */
static const struct rs_frame *caller_of(const struct rs_subject *subject,
					const struct rs_frames *frames, size_t exit)
{
	size_t outermost = frames->count - 1;
	bool returned = !frames->cut_short && outermost - exit - 1 <= MOST_START_FRAMES;

	for (size_t i = exit + 1; returned && i < outermost; i++)
		returned = is_libcs(subject, &frames->at[i]);
	return &frames->at[returned ? outermost : exit + 1];
}

static void add_dead_frames(struct rs_exit *exit, struct rs_range rest,
			    const struct rs_frame *caller)
{
	while (rest.start < rest.end) {
		uint64_t kept = rest.end;

		for (size_t i = 0; i < RS_CALLEE_SAVED; i++)
			if (rs_range_holds(rest, caller->saved_at[i]))
				kept = rs_min(kept, caller->saved_at[i]);
		exit->dead[exit->dead_count++] = (struct rs_range){ rest.start, kept };
		rest.start = kept == rest.end ? kept : kept + RS_WORD;
	}
}

/* musl has no unwind tables, and its frames hold nothing but saved registers. Only that of _exit is
 * a word of padding. */
static void add_padding(struct rs_subject *subject, struct rs_exit *exit, uint64_t sp)
{
	uint8_t code[RS_PADDED_CALL_BYTES];
	uint64_t pc;

	if (rs_memory_word(&subject->image->memory, sp, &pc) &&
	    rs_modules_read(subject->modules, pc - sizeof code, code, sizeof code) == sizeof code &&
	    rs_is_padded_call(code))
		exit->dead[exit->dead_count++] =
			(struct rs_range){ sp + RS_WORD, sp + 2 * RS_WORD };
}

/* A fork's child that has not run yet. */
static bool is_newborn(const struct rs_context *context)
{
	return rs_call_result(context) == 0 &&
	       (rs_call_number(context) == SYS_fork ||
		(rs_call_number(context) == SYS_clone && rs_call_argument(context, 1) == 0 &&
		 !(rs_call_argument(context, 0) & CLONE_VM)));
}

/* The library makes the call in fork or, since glibc 2.34, one call below. */
static const struct rs_frame *caller_of_fork(const struct rs_subject *subject,
					     const struct rs_frames *frames)
{
	size_t depth = 0;

	while (depth < FORK_DEPTH && depth + 1 < frames->count && !frames->at[depth + 1].guessed &&
	       is_libcs(subject, &frames->at[depth]))
		depth++;
	return depth > 0 ? &frames->at[depth] : NULL;
}

bool rs_exit_find(struct rs_subject *subject, const struct rs_thread *thread, struct rs_exit *exit)
{
	const struct rs_context *context = &thread->context;
	uint64_t sp = rs_sp(context);
	RS_AUTO_FREE struct rs_frames frames = { 0 };
	const struct rs_frame *handlers = NULL; /* the frame that runs them */
	const struct rs_frame *caller = NULL;
	struct rs_error ignored;

	if (context->partial || (rs_call_number(context) != SYS_exit_group &&
				 rs_call_number(context) != SYS_exit && !is_newborn(context)))
		return false;
	*exit = (struct rs_exit){ .dead = { { rs_hot_end(sp), sp } }, .dead_count = 1 };
	if (rs_subject_unwind(subject, thread, &frames, &ignored) == RS_OK && !is_newborn(context))
		add_padding(subject, exit, sp);
	if (is_newborn(context) && (caller = caller_of_fork(subject, &frames))) {
		handlers = frames.at;
		add_dead_frames(exit, (struct rs_range){ sp, caller->sp }, caller);
	}
	for (size_t i = EXIT_DEPTH; !caller && i + 1 < frames.count; i++) {
		if (!is_exit(subject, &frames, i))
			continue;
		handlers = &frames.at[i - 1];
		caller = caller_of(subject, &frames, i);
		add_dead_frames(exit, (struct rs_range){ handlers->sp, caller->sp }, caller);
	}
	for (size_t i = 0; i < RS_CALLEE_SAVED; i++) {
		if (caller && handlers->saved_at[i] == 0 && caller->saved_at[i] != 0)
			continue;
		struct rs_register *live = &exit->live[exit->live_count++];

		*live = (struct rs_register){ .group = RS_GROUP_INTEGER,
					      .bits = 64,
					      .value = { rs_integer_value(context,
									  rs_callee_saved[i]) } };
		snprintf(live->name, sizeof live->name, "%s", rs_integers[rs_callee_saved[i]].name);
	}
	return true;
}

/* Above it lie start_thread and clone. What start_thread calls afterwards is the library's own. */
bool rs_is_in_start_routine(struct rs_subject *subject, const struct rs_thread *thread)
{
	RS_AUTO_FREE struct rs_frames frames = { 0 };
	struct rs_error ignored;

	return rs_subject_unwind(subject, thread, &frames, &ignored) == RS_OK &&
	       !frames.cut_short && frames.count >= 3 &&
	       is_libcs(subject, &frames.at[frames.count - 2]) &&
	       !is_libcs(subject, &frames.at[frames.count - 3]);
}
