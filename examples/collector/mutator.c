#include "mutator.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

enum {
	LIST_LENGTH = 32,
	REVERSALS = 64, /* an even number */
	ROUNDS_PER_NAP = 32,
	NAP_US = 500,
	FIBER_STACK_SIZE = 32 << 10
};

/* One range covers the stack and the registers of a suspended fiber. */
struct fiber {
	char stack[FIBER_STACK_SIZE];
	ucontext_t context;
	ucontext_t *caller;
};

static struct heap *heap;
static pthread_t threads[THREADS];
static struct fiber fibers[FIBERS];
static _Atomic uint64_t stamps;

static void require_intact(bool intact)
{
	if (intact)
		return;
	fputs("collector: a live cell was freed\n", stderr);
	_Exit(EXIT_FAILURE);
}

static struct cell *next_of(const struct cell *cell)
{
	struct cell *next = cell->next;

	require_intact(!next || heap_find(heap, (uintptr_t)next));
	return next;
}

/* No stamp is used twice, so a cell that was freed shows even once it is allocated again. */
static struct cell *try_list(void)
{
	uint64_t first = atomic_fetch_add(&stamps, LIST_LENGTH);
	struct cell *list = NULL;

	for (uint64_t i = LIST_LENGTH; i-- > 0;) {
		struct cell *cell = heap_allocate(heap);

		if (!cell)
			return NULL;
		cell->stamp = first + i;
		cell->next = list;
		list = cell;
	}
	return list;
}

/* For the first lists, which all fit. */
static struct cell *make_list(void)
{
	struct cell *list = try_list();

	if (!list)
		errx(EXIT_FAILURE, "the heap is too small; raise HEAP_CELLS");
	return list;
}

void list_check(const struct cell *list)
{
	uint64_t first = list->stamp;

	require_intact(first % LIST_LENGTH == 0);
	for (uint64_t i = 0; i < LIST_LENGTH; i++, list = next_of(list))
		require_intact(list && list->used && list->stamp == first + i);
	require_intact(!list);
	heap->checks++;
}

/* Meanwhile, parts of the list hang from registers alone. */
static struct cell *reverse(struct cell *list)
{
	struct cell *reversed = NULL;

	for (int i = 0; i < LIST_LENGTH; i++) {
		require_intact(list);
		struct cell *rest = next_of(list);

		list->next = reversed;
		reversed = list;
		list = rest;
	}
	return reversed;
}

/* Gives the list, or a new one if there is room. */
static struct cell *churn(struct cell *list)
{
	for (int i = 0; i < REVERSALS; i++)
		list = reverse(list);
	struct cell *fresh = try_list();

	list_check(list);
	return fresh ? fresh : list;
}

static void run_fiber(int index)
{
	for (struct cell *list = make_list();; list = churn(list))
		swapcontext(&fibers[index].context, fibers[index].caller);
}

static void prepare_fiber(int index)
{
	struct fiber *fiber = &fibers[index];

	getcontext(&fiber->context);
	fiber->context.uc_stack = (stack_t){ .ss_sp = fiber->stack, .ss_size = FIBER_STACK_SIZE };
	makecontext(&fiber->context, (void (*)(void))run_fiber, 1, index);
	heap->fibers[index] = (struct rootscan_range){ (uintptr_t)fiber, (uintptr_t)(fiber + 1) };
}

static void switch_to(struct fiber *fiber)
{
	ucontext_t here;

	fiber->caller = &here;
	swapcontext(&here, &fiber->context);
	fiber->caller = NULL;
}

static void *run_thread(void *own_fibers)
{
	struct cell *list = make_list();

	for (size_t i = 0; i < FIBERS_PER_THREAD; i++)
		switch_to((struct fiber *)own_fibers + i);
	heap->started++;
	while (heap->started < THREADS)
		sched_yield();
	for (size_t round = 0; !heap->finished; round++) {
		list = churn(atomic_exchange(&heap->global, list));
		switch_to((struct fiber *)own_fibers + round % FIBERS_PER_THREAD);
		if (round % ROUNDS_PER_NAP == 0)
			usleep(NAP_US); /* so that stops also find threads in a system call */
	}
	list_check(list);
	return NULL;
}

struct cell *mutators_start(struct heap *shared)
{
	heap = shared;
	heap->global = make_list();
	struct cell *list = make_list();

	for (int i = 0; i < FIBERS; i++)
		prepare_fiber(i);
	for (size_t i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, run_thread, &fibers[i * FIBERS_PER_THREAD]))
			errx(EXIT_FAILURE, "cannot start a thread");
	return list;
}

void mutators_join(void)
{
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
