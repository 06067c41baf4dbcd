/* Follows the code after a call without running it, to see what it does with its values. Each
 * question takes a bounded number of steps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rs_code {
	/* Copies the readable prefix, and gives its length. */
	size_t (*read)(void *context, uint64_t address, void *into, size_t length);
	void *context;
};

/* A value in terms of what a frame had when its call returned: `addend`, plus the register unless
 * that is negative; or with `loaded`, plus the word that lies `offset` from where that points. */
struct rs_term {
	int8_t reg;
	bool loaded;
	int32_t offset;
	uint64_t addend;
};

/* False if no call ends there. `callee` stands for what it calls: the same for all calls of one
 * function from one module, or 0. */
bool rs_call_before(const struct rs_code *code, uint64_t return_address, uint64_t *callee);

bool rs_returns_from_signal(const struct rs_code *code, uint64_t return_address);

/* `callee` for any call that may begin at `bytes`, which has 6 of them; else 0. */
uint64_t rs_callee_at(const uint8_t *bytes, uint64_t address);

/* What becomes of the pointer that a call gives. */
struct rs_result_use {
	bool used;
	bool returned; /* by a path on which it is not stored elsewhere */
};

struct rs_result_use rs_follow_result(const struct rs_code *code, uint64_t return_address);

/* An interpreter's jump through a table, by an opcode that it has fetched. */
struct rs_dispatch {
	struct rs_term fetched; /* the opcode's address */
	struct rs_term table;
};

/* Finds the one that comes next after a call. */
bool rs_follow_to_dispatch(const struct rs_code *code, uint64_t return_address,
			   struct rs_dispatch *dispatch);

/* Supposes that this one goes to `handler`. True if that makes the same call again; `advance` is
 * then by how much the value that `fetched` is based on has grown. */
bool rs_follow_round(const struct rs_code *code, uint64_t return_address, uint64_t handler,
		     uint64_t *advance);
