/* The threads of one watched process: passing on their stops, and telling when all are ending. */
#pragma once

#include <stdbool.h>
#include <sys/ptrace.h>

#include "libimage/image.h"
#include "libthread/proc.h"
#include "libthread/target.h"

/* A thread as it was when we let it go on. */
struct rs_resumed {
	pid_t tid;               /* or 0 */
	bool killed;             /* and so `thread` is named, and is as it was at its death */
	struct rs_thread thread; /* its context points to `vectors` */
	uint8_t vectors[4096];
};

struct rs_exit_threads {
	pid_t pid;
	struct rs_tids departed; /* past their exit stop, but still counted by the kernel */
	bool replacing;          /* an exec is killing the other threads */
	bool lost;               /* a thread was killed, and we let it go not knowing why */
	struct rs_resumed last;
};

/* Seizes every thread with these options, and stops none. */
int rs_exit_threads_seize(struct rs_exit_threads *threads, const struct rs_target *target,
			  uintptr_t options, struct rs_error *err);

void rs_exit_threads_resume(struct rs_exit_threads *threads, pid_t tid,
			    enum __ptrace_request request, int signal);

/* Gives 1 if the whole process ends with this thread, and otherwise lets the thread go. Each thread
 * is then at its exit stop or on its way there, and the memory is still whole. */
int rs_exit_threads_on_exit(struct rs_exit_threads *threads, pid_t tid, struct rs_error *err);
void rs_exit_threads_on_exec(struct rs_exit_threads *threads);
/* Before the thread is reaped. */
void rs_exit_threads_on_death(struct rs_exit_threads *threads, pid_t tid);

/* Before and after the capture of the ending process: gives its image a thread that slipped past
 * its exit stop, if one did. */
void rs_exit_threads_examine(struct rs_exit_threads *threads);
int rs_exit_threads_complete(const struct rs_exit_threads *threads, struct rs_image *image,
			     struct rs_error *err);

/* Lets those that are at their exit stops end. */
void rs_exit_threads_release(const struct rs_exit_threads *threads);
