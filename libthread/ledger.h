/* What each connection of a daemon has claimed of its max_memory, in memory that the supervisor
 * shares with its tracers. It takes no lock, since a tracer may die at any instruction. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rs_ledger {
	uint64_t most;
	size_t capacity;
	atomic_size_t used;        /* no later account was ever open */
	_Atomic uint64_t claims[]; /* 0 if the account is closed */
};

struct rs_account {
	struct rs_ledger *ledger; /* NULL if the daemon has no limit; all of these allow that */
	size_t index;
};

/* NULL if memory ran out. It lasts as long as the process. */
struct rs_ledger *rs_ledger_new(uint64_t most, size_t accounts);

/* For the supervisor. False if not even `bytes` are left. */
bool rs_account_open(struct rs_account *account, struct rs_ledger *ledger, uint64_t bytes);

/* For a tracer, so that its analysers cannot reach the ledger. */
void rs_account_keep_from_children(struct rs_account account);
/* The most that it could claim now. */
uint64_t rs_account_limit(struct rs_account account);
/* Raises its claim to `bytes`, if it is less. False if they are too many. */
bool rs_account_claim(struct rs_account account, uint64_t bytes);
/* Lowers it to `bytes`, if it is more. 0 closes the account. */
void rs_account_lower(struct rs_account account, uint64_t bytes);
