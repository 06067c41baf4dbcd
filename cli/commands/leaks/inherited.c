#include "cli/commands/leaks/inherited.h"

#include "cli/session/session.h"

void inherited_learn(struct inheritances *all, struct rootscan_client *client, pid_t pid)
{
	const struct rootscan_leaks_opts opts = { .size = sizeof opts,
						  .flags = ROOTSCAN_ASK_NO_CONTENTS,
						  .block_states = STATE(LEAKED) };
	struct inheritance lost = { .pid = pid };
	const struct rootscan_record *record;
	int rc = rootscan_ask_leaks(client, &opts);

	while (rc >= 0 && (rc = session_next(client, &record)) > 0)
		if (record->type == ROOTSCAN_RECORD_BLOCK &&
		    lost.addresses.count < ROOTSCAN_MAX_INHERITED)
			need_memory(rs_array_push(&lost.addresses, record->block->address));
	if (lost.addresses.count > 0)
		need_memory(rs_array_push(all, lost));
}

struct inheritance inherited_take(struct inheritances *all, pid_t pid)
{
	for (size_t i = 0; i < all->count; i++) {
		struct inheritance found = all->at[i];

		if (found.pid == pid) {
			all->at[i] = all->at[--all->count];
			return found;
		}
	}
	return (struct inheritance){ 0 };
}

void inherited_free(struct inheritances *all)
{
	for (size_t i = 0; i < all->count; i++)
		rs_array_free(&all->at[i].addresses);
	rs_array_free(all);
}
