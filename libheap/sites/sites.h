/* Watched blocks of one backtrace, state and owner. */
#pragma once

#include "libheap/findings/retention.h"
#include "libheap/sites/backtraces.h"

enum {
	RS_SITE_ADDRESSES = 4,
	RS_SITE_MESSAGE_SIZE = 2048
};

struct rs_site {
	struct rs_site_key {
		const char *owner; /* one pointer for each text */
		uint32_t backtrace;
		uint32_t state;
	} key;
	struct rs_amount sampled;
	double estimated_blocks;
	double estimated_bytes;
	uint64_t least_size;
	uint64_t greatest_size;
	uint64_t starts[RS_SITE_ADDRESSES];
	const struct rs_type *type; /* that leads a vote, */
	uint32_t lead;              /* by so many */
};

/* Set the first six. Free it after a failure too. */
struct rs_sites {
	struct rs_types *types; /* prepared */
	struct rs_backtraces *backtraces;
	const uint8_t *states;
	uint64_t wanted; /* a bit for each state */
	/* These two only if blocks that have an owner are wanted. */
	const struct rs_retention *retention;
	const struct rs_owners *owners;

	RS_ARRAY_OF(struct rs_site *); /* in the order of the answer */
	struct rs_map by_key;          /* holds them */
	struct rs_map trails;          /* by fold */
	uint64_t joined;               /* births that have a block, of any state */
};

#define RS_OWNED_STATES (UINT64_C(1) << RS_STATE_REACHABLE | UINT64_C(1) << RS_STATE_POSSIBLE)

int rs_sites_find(struct rs_sites *sites, struct rs_error *err);
void rs_sites_free(struct rs_sites *sites);

/* Such as "leaked, allocated at reject_request (server.c:45)". */
void rs_site_say(const struct rs_site *site, const struct rootscan_backtrace *stack,
		 bool has_culprit, char message[RS_SITE_MESSAGE_SIZE]);
