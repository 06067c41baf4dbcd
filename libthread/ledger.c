#include "libthread/ledger.h"

#include <sys/mman.h>

#include "base/util.h"

static size_t size_for(size_t accounts)
{
	return sizeof(struct rs_ledger) + accounts * sizeof(uint64_t);
}

struct rs_ledger *rs_ledger_new(uint64_t most, size_t accounts)
{
	struct rs_ledger *ledger = mmap(NULL, size_for(accounts), PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (ledger == MAP_FAILED)
		return NULL;
	ledger->most = most;
	ledger->capacity = accounts;
	return ledger;
}

bool rs_account_open(struct rs_account *account, struct rs_ledger *ledger, uint64_t bytes)
{
	*account = (struct rs_account){ ledger, 0 };
	if (!ledger)
		return true;
	while (account->index < ledger->used && ledger->claims[account->index] != 0)
		account->index++;
	if (account->index == ledger->capacity)
		return false;
	ledger->used = rs_max(ledger->used, account->index + 1);
	return rs_account_claim(*account, bytes);
}

void rs_account_keep_from_children(struct rs_account account)
{
	if (account.ledger)
		madvise(account.ledger, size_for(account.ledger->capacity), MADV_DONTFORK);
}

uint64_t rs_account_limit(struct rs_account account)
{
	if (!account.ledger)
		return UINT64_MAX;
	uint64_t left = account.ledger->most;

	for (size_t i = 0; i < account.ledger->used; i++)
		if (i != account.index)
			left -= rs_min(left, account.ledger->claims[i]);
	return left;
}

bool rs_account_claim(struct rs_account account, uint64_t bytes)
{
	if (!account.ledger || bytes <= account.ledger->claims[account.index])
		return true;
	/* Written before the others are read, so that of two at once at least one sees both. */
	uint64_t before = atomic_exchange(&account.ledger->claims[account.index], bytes);

	if (bytes <= rs_account_limit(account))
		return true;
	account.ledger->claims[account.index] = before;
	return false;
}

void rs_account_lower(struct rs_account account, uint64_t bytes)
{
	if (account.ledger && bytes < account.ledger->claims[account.index])
		account.ledger->claims[account.index] = bytes;
}
