/* Words that are still to be scanned, and how threads pass them to each other. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/array.h"

struct rs_span {
	uint64_t start; /* in our copy; or with RS_SPAN_PAGED, in the target */
	size_t count;   /* of words */
};

#define RS_SPAN_PAGED (UINT64_C(1) << 63)

struct rs_span_stack {
	RS_ARRAY_OF(struct rs_span);
};

struct rs_span_exchange {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct rs_span_stack offered;
	size_t working; /* threads that may still offer some */
	size_t waiting;
	atomic_bool wanted; /* some wait, and nothing is on offer */
};

/* Offers all of `stack`, and leaves it empty. */
void rs_span_exchange_open(struct rs_span_exchange *exchange, struct rs_span_stack *stack);
void rs_span_exchange_close(struct rs_span_exchange *exchange);

/* Waits for work, and puts it in the empty `stack`. False once no thread has any. */
bool rs_span_exchange_take(struct rs_span_exchange *exchange, struct rs_span_stack *stack);
/* After each take that gave work, when that is done. */
void rs_span_exchange_done(struct rs_span_exchange *exchange);
/* Gives away about half of `stack`, if that is worth waking a thread for. */
void rs_span_exchange_offer(struct rs_span_exchange *exchange, struct rs_span_stack *stack);

static inline bool rs_span_exchange_wants(const struct rs_span_exchange *exchange)
{
	return atomic_load_explicit(&exchange->wanted, memory_order_relaxed);
}
