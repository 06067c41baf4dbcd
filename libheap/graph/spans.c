#include "libheap/graph/spans.h"

#include <string.h>

enum {
	FEWEST_SPANS = 16,
	FEWEST_WORDS = 16384
};

static void swap(struct rs_span_stack *a, struct rs_span_stack *b)
{
	struct rs_span_stack first = *a;

	*a = *b;
	*b = first;
}

void rs_span_exchange_open(struct rs_span_exchange *exchange, struct rs_span_stack *stack)
{
	*exchange = (struct rs_span_exchange){ .lock = PTHREAD_MUTEX_INITIALIZER,
					       .changed = PTHREAD_COND_INITIALIZER };
	swap(&exchange->offered, stack);
}

void rs_span_exchange_close(struct rs_span_exchange *exchange)
{
	rs_array_free(&exchange->offered);
	pthread_cond_destroy(&exchange->changed);
	pthread_mutex_destroy(&exchange->lock);
}

bool rs_span_exchange_take(struct rs_span_exchange *exchange, struct rs_span_stack *stack)
{
	pthread_mutex_lock(&exchange->lock);
	exchange->waiting++;
	while (exchange->offered.count == 0 && exchange->working > 0) {
		exchange->wanted = true;
		pthread_cond_wait(&exchange->changed, &exchange->lock);
	}
	bool any = exchange->offered.count > 0;

	if (any)
		swap(&exchange->offered, stack);
	exchange->working += any;
	exchange->wanted = --exchange->waiting > 0;
	pthread_mutex_unlock(&exchange->lock);
	return any;
}

void rs_span_exchange_done(struct rs_span_exchange *exchange)
{
	pthread_mutex_lock(&exchange->lock);
	if (--exchange->working == 0)
		pthread_cond_broadcast(&exchange->changed);
	pthread_mutex_unlock(&exchange->lock);
}

/* The oldest spans lead to the most work. */
static void give_older_half(struct rs_span_stack *from, struct rs_span_stack *to)
{
	to->count = from->count / 2;
	from->count -= to->count;
	memcpy(to->at, from->at, to->count * sizeof *to->at);
	memmove(from->at, from->at + to->count, from->count * sizeof *from->at);
}

static void give_half_of(struct rs_span *span, struct rs_span_stack *to)
{
	size_t half = span->count / 2;

	span->count -= half;
	to->at[to->count++] =
		(struct rs_span){ span->start + span->count * sizeof(uint64_t), half };
}

void rs_span_exchange_offer(struct rs_span_exchange *exchange, struct rs_span_stack *stack)
{
	struct rs_span *large = NULL;

	for (size_t i = 0; stack->count < FEWEST_SPANS && !large && i < stack->count; i++)
		large = stack->at[i].count >= FEWEST_WORDS ? &stack->at[i] : NULL;
	if (stack->count < FEWEST_SPANS && !large)
		return;
	pthread_mutex_lock(&exchange->lock);
	/* Without memory for an offer, the work just stays where it is. */
	if (exchange->offered.count == 0 && rs_array_reserve(&exchange->offered, stack->count)) {
		if (large)
			give_half_of(large, &exchange->offered);
		else
			give_older_half(stack, &exchange->offered);
		exchange->wanted = false;
		pthread_cond_signal(&exchange->changed);
	}
	pthread_mutex_unlock(&exchange->lock);
}
