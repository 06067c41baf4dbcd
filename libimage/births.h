/* Where blocks were allocated, as far as that was watched before the image was taken. */
#pragma once

#include "arch/arch.h"
#include "base/array.h"

/* The calls that led to an allocation: either what they can be unwound from, or their result. */
struct rs_trace {
	struct rs_context context; /* in the allocator's entry, or in its caller */
	const uint8_t *stack;      /* a copy, from that stack pointer on */
	size_t stack_size;
	const uint64_t *returns; /* innermost first; NULL if it is still to be unwound */
	size_t return_count;
	bool cut; /* there were more than those */
};

/* False if the copy lacks that word. */
static inline bool rs_trace_word(const struct rs_trace *trace, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - rs_sp(&trace->context);

	if (offset >= trace->stack_size || trace->stack_size - offset < sizeof *word)
		return false;
	memcpy(word, trace->stack + offset, sizeof *word);
	return true;
}

struct rs_traces {
	RS_ARRAY_OF(struct rs_trace);
};

/* An allocation that was not freed before the image was taken. */
struct rs_birth {
	uint64_t address; /* as the program got it */
	uint64_t size;    /* as it asked */
	uint32_t trace;   /* an index */
	double weight;    /* for how many allocations it stands; 1 if all were watched */
};

struct rs_births {
	RS_ARRAY_OF(struct rs_birth); /* by address */
	struct rs_traces traces;
	bool watched;
	uint64_t window_us;
	uint64_t sampled_us;  /* the part of that in which allocations were sampled */
	uint64_t allocations; /* that were sampled, freed or not */
	uint64_t dropped;     /* samples whose block may since have been freed unseen */
	uint64_t unfollowed;  /* allocations that were seen at callers whose results never were */
	uint64_t cost_us;     /* to the process, as measured */
};
