/* Heads of one state, size, shape and stack, folded into groups. */
#pragma once

#include "libheap/types/namer.h"

enum {
	RS_GROUP_ADDRESSES = 4
};

struct rs_group_key {
	uint64_t size;
	const char *type; /* one pointer for each name */
	uint32_t stack;   /* of their allocation; 0 if unknown */
	char shape[RS_SHAPE_WORDS + 1];
	uint8_t state;
	uint8_t reason;
	bool cycle;
};

struct rs_group {
	struct rs_group_key key;
	uint32_t id;
	uint64_t blocks;
	uint64_t held_blocks;
	uint64_t held_bytes;
	const char *name; /* that all its blocks have, be it only for their look; or NULL */
	uint64_t addresses[RS_GROUP_ADDRESSES];
	struct rs_look look; /* of the first block */
	size_t common;       /* how many bytes of that preview all blocks share */
};

/* Whether the user has excused a block. */
typedef bool rs_excuse(void *context, uint64_t start, const struct rs_group_key *key,
		       const struct rs_look *look);

/* A zeroed one is empty. Free it after a failure too. */
struct rs_groups {
	RS_ARRAY_OF(struct rs_group *);
	struct rs_types *types; /* if set, groups have names too */
	/* If set, heads are told apart by this too. It gets the context of the excuse. */
	uint32_t (*stack_at)(void *context, uint64_t start);
	struct rs_group **of_head;
	struct rs_map by_key; /* holds them */
};

int rs_groups_add_heads(struct rs_groups *groups, const struct rs_heap *heap,
			const struct rs_heads *heads, rs_excuse *excuse, void *context,
			struct rs_error *err);
/* Adds a block that is no head. */
int rs_groups_add_block(struct rs_groups *groups, const struct rs_heap *heap, uint64_t start,
			enum rs_state state, struct rs_error *err);
/* Puts the largest first, and numbers them. */
void rs_groups_order(struct rs_groups *groups);
void rs_groups_free(struct rs_groups *groups);

static inline uint64_t rs_group_bytes(const struct rs_group *group)
{
	return group->blocks * group->key.size + group->held_bytes;
}
