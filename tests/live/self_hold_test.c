/* A process that holds itself: this one. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

enum {
	CALLEE_SAVED = 6,
	HOLDS = 50
};

/* The sanitizers replace these functions themselves. */
#ifndef __SANITIZE_ADDRESS__
static _Thread_local volatile size_t forbidden_calls;

#define INTERPOSE(result, name, parameters, arguments)                                    \
	__attribute__((visibility("default"))) result name parameters                     \
	{                                                                                 \
		static __typeof__(name) *_Atomic real;                                    \
                                                                                          \
		if (!real)                                                                \
			real = __extension__(__typeof__(name) *) dlsym(RTLD_NEXT, #name); \
		forbidden_calls++;                                                        \
		return real arguments;                                                    \
	}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
INTERPOSE(void *, malloc, (size_t size), (size))
INTERPOSE(void *, realloc, (void *block, size_t size), (block, size))
INTERPOSE(int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))

/* Before glibc 2.34, dlsym calls this one. */
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");

__attribute__((visibility("default"))) void *calloc(size_t count, size_t size)
{
	forbidden_calls++;
	return libc_calloc(count, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

struct worker {
	void (*step)(void);
	pthread_t thread;
	_Atomic pid_t tid;
	_Atomic uint64_t steps;
	atomic_bool finished;
};

static void *work(void *argument)
{
	struct worker *worker = argument;

	for (worker->tid = gettid(); !worker->finished; worker->steps++)
		worker->step();
	return NULL;
}

static void finish_worker(void *object)
{
	struct worker *worker = object;

	worker->finished = true;
	pthread_join(worker->thread, NULL);
}

static void await_step(const struct worker *worker)
{
	uint64_t before = worker->steps;

	await(worker->steps > before);
}

static struct worker *start_worker(void (*step)(void))
{
	struct worker *worker = allocate(sizeof *worker);

	worker->step = step;
	assert_int_equal(pthread_create(&worker->thread, NULL, work, worker), 0);
	await_step(defer(finish_worker, worker));
	return worker;
}

static struct rootscan_client *connect_self(void)
{
	return connect_with(
		(struct rootscan_connect_opts){ .flags = ROOTSCAN_CONNECT_ALLOW_TRACING });
}

static void nap(void)
{
	usleep(100);
}

static void the_caller_and_named_threads_keep_running(void **state)
{
	struct worker *held = start_worker(nap);
	struct worker *named = start_worker(nap);
	struct rootscan_client *client = connect_self();
	pid_t running = named->tid;

	(void)state;
	assert_ok(client, rootscan_suspend(client, getpid(),
					   OPTIONS(capture, .max_pause_us = PATIENCE_US,
						   .running = &running, .running_count = 1)));
	uint64_t steps = held->steps;

	await_step(named);
	await_step(named);
	assert_int_equal(thread_tracer(gettid()), 0);
	assert_int_equal(thread_tracer(running), 0);
	assert_int_equal(thread_state(held->tid), 't');
	assert_int_equal(held->steps, steps);
	assert_ok(client, rootscan_resume(client, NULL));
	await_step(held);
	const struct answer *answer = ask_roots(client, NULL);

	assert_complete(answer);
	assert_int_equal(answer->threads.count, 2);
	thread_in(answer, (uint64_t)gettid());
	thread_in(answer, (uint64_t)held->tid);
}

/* Calls rootscan_suspend(client, pid, NULL) with base + 1 to base + 6 in the callee-saved registers
 * and nowhere else, and with base + 7 on the stack only. */
int suspend_with_marks(struct rootscan_client *client, pid_t pid, uint64_t base);
__asm__(".pushsection .text\n"
	"suspend_with_marks:\n"
	".irp r,rbx,rbp,r12,r13,r14,r15\n"
	"push %\\r; inc %rdx; mov %rdx, %\\r\n"
	".endr\n"
	"inc %rdx; push %rdx; xor %edx, %edx; call rootscan_suspend@PLT; pop %rdx\n"
	".irp r,r15,r14,r13,r12,rbp,rbx\n"
	"pop %\\r\n"
	".endr\n"
	"ret\n"
	".popsection");

struct marked_hold {
	struct rootscan_client *client;
	uint64_t base;
	pid_t tid;
	int status;
};

static void *hold_with_marks(void *argument)
{
	struct marked_hold *hold = argument;

	hold->tid = gettid();
	hold->status = suspend_with_marks(hold->client, getpid(), hold->base);
	if (hold->status == 0)
		hold->status = rootscan_resume(hold->client, NULL);
	return NULL;
}

static void assert_marks_are_roots(const struct marked_hold *hold, size_t threads)
{
	assert_ok(hold->client, hold->status);
	const struct answer *answer = ask_roots(hold->client, NULL);

	assert_complete(answer);
	assert_int_equal(answer->threads.count, threads);
	for (uint64_t mark = 1; mark <= CALLEE_SAVED + 1; mark++)
		assert_non_null(find_root(answer, (uint64_t)hold->tid, hold->base + mark));
}

static void a_lone_thread_finds_its_own_roots(void **state)
{
	static char marks[16];
	struct marked_hold hold = { .client = connect_self(), .base = (uintptr_t)marks };

	(void)state;
	await(thread_ids(getpid())[1] == 0);
	hold_with_marks(&hold);
	assert_marks_are_roots(&hold, 1);
}

static void a_second_thread_finds_its_own_roots(void **state)
{
	static char marks[16];
	struct marked_hold hold = { .client = connect_self(), .base = (uintptr_t)marks };
	pthread_t thread;

	(void)state;
	assert_int_equal(pthread_create(&thread, NULL, hold_with_marks, &hold), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_marks_are_roots(&hold, 2);
}

static int drain(struct rootscan_client *client, int status)
{
	const struct rootscan_record *record;

	while (status >= 0 && (status = rootscan_next(client, &record)) > 0)
		continue;
	return status;
}

/* Everything that a collector may call during a hold, failures included. */
static void use_a_hold(struct rootscan_client *client, uint64_t ask_flags)
{
	static const uint64_t known = 42;
	uint64_t word = 0;

	assert_ok(client, rootscan_suspend(client, getpid(),
					   OPTIONS(capture, .max_pause_us = PATIENCE_US)));
	assert_ok(client, drain(client, rootscan_ask_threads(client, NULL)));
	assert_ok(client,
		  drain(client, rootscan_ask_roots(client, OPTIONS(roots, .flags = ask_flags))));
	assert_ok(client, rootscan_read(client, (uintptr_t)&known, &word, sizeof word));
	assert_int_equal(word, known);
	assert_status(client, rootscan_read(client, 0, &word, 1), ROOTSCAN_EMISSING);
	assert_status(client, rootscan_suspend(client, getpid(), NULL), ROOTSCAN_EINVAL);
	assert_ok(client, rootscan_resume(client, NULL));
}

#ifndef __SANITIZE_ADDRESS__
static void a_hold_neither_allocates_nor_locks(void **state)
{
	struct rootscan_client *client = connect_self();
	size_t before = forbidden_calls;

	(void)state;
	/* Calls from inside the C library are counted too. */
	assert_int_equal(fclose(fopen("/dev/null", "re")), 0);
	assert_true(forbidden_calls > before);
	start_worker(nap);
	before = forbidden_calls;
	use_a_hold(client, ROOTSCAN_ASK_FRAMES);
	assert_int_equal(forbidden_calls, before);
}
#endif

static void use_malloc(void)
{
	/* Too large for a thread's cache, so it takes the arena's lock. */
	void *volatile block = malloc(16 * RS_KIB);

	free(block);
}

static void use_dlopen(void)
{
	void *library = dlopen("libresolv.so.2", RTLD_NOW);

	if (!library || dlclose(library) != 0)
		abort();
}

/* Were the library to wait for one of their locks, its lease would run out. */
static void threads_may_be_held_inside_malloc_and_dlopen(void **state)
{
	struct rootscan_client *client = connect_self();

	(void)state;
	start_worker(use_malloc);
	start_worker(use_dlopen);
	for (int i = 0; i < HOLDS; i++)
		use_a_hold(client, i % 25 == 0 ? ROOTSCAN_ASK_FRAMES : 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(a_lone_thread_finds_its_own_roots),
		live_test(a_second_thread_finds_its_own_roots),
		live_test(the_caller_and_named_threads_keep_running),
#ifndef __SANITIZE_ADDRESS__
		live_test(a_hold_neither_allocates_nor_locks),
#endif
		live_test(threads_may_be_held_inside_malloc_and_dlopen),
	};

	mallopt(M_ARENA_MAX, 1); /* so that all threads want the same lock */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
