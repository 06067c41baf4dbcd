#include "cli/commands/diff/side.h"

#include <inttypes.h>

#include "arch/arch.h"
#include "base/util.h"
#include "cli/output/names.h"
#include "cli/session/session.h"
#include "cli/show/verdicts.h"

enum {
	MOST_OWNERS = 10000
};

static void take_group(struct side *side, const struct rootscan_group *group)
{
	/* What a leak holds has groups of its own; what a suppressed one holds has none. */
	bool alone = group->state == ROOTSCAN_STATE_LEAKED;
	RS_AUTO_FREE char *name =
		formatted("%s, %" PRIu64 " B, shape %s%s%s%s", state_name(group->state),
			  group->size, group->shape, group->cycle ? ", cycle" : "",
			  *group->type ? ", type " : "", group->type);

	amounts_add(&side->groups, name, group->bytes - (alone ? group->indirect_bytes : 0),
		    group->blocks + (alone ? 0 : group->indirect_blocks))
		->group = group;
}

static void take_summary(struct side *side, const struct rootscan_summary *summary)
{
	side->summary = *summary;
	for (uint32_t state = 0; state < VERDICT_COUNT; state++) {
		struct verdict_total total = verdict_total(summary, state);

		amounts_add(&side->verdicts, state_name(state), total.bytes, total.blocks);
	}
}

static int ask(struct rootscan_client *client)
{
	const struct rootscan_leaks_opts opts = {
		.size = sizeof opts,
		.flags = ROOTSCAN_ASK_NO_CONTENTS,
		.group_states = STATE(LEAKED) | STATE(INDIRECT) | STATE(POSSIBLE) |
				STATE(REACHABLE) | STATE(SUPPRESSED) | STATE(GARBAGE),
		.block_states = STATE(LEAKED) | STATE(INDIRECT),
		.suppressions = session_rules(),
	};

	return rootscan_ask_leaks(client, &opts);
}

static void take(const struct rootscan_record *record, void *view)
{
	struct side *side = view;

	if (record->type == ROOTSCAN_RECORD_GROUP)
		take_group(side, copies_keep(&side->copies, record));
	else if (record->type == ROOTSCAN_RECORD_BLOCK)
		need_memory(rs_array_push(&side->lost, *record->block));
	else if (record->type == ROOTSCAN_RECORD_NOTE)
		copies_push(&side->copies, &side->notes, record);
	else if (record->type == ROOTSCAN_RECORD_SUMMARY)
		take_summary(side, copies_keep(&side->copies, record));
}

static int ask_audit(struct rootscan_client *client)
{
	return census_ask(client, MOST_OWNERS);
}

/* The notes and the summary have come with the leaks, and leaks have rows of their own. */
static void take_audit(struct side *side, const struct audit *audit)
{
	for (size_t i = 0; i < audit->owners.count; i++) {
		const struct rootscan_owner *owner = &audit->owners.at[i];
		RS_AUTO_FREE char *title = owner_title(owner);

		if (!owner->leaked)
			amounts_add(&side->owners, title,
				    owner->retained_bytes + owner->shared_bytes,
				    owner->retained_blocks + owner->shared_blocks);
	}
	side->census = census_of(audit, audit->summary.captured_at_us);
}

/* A process id does not name a run: in a container, each run has the same. The stack protector's
 * value is drawn anew at each exec, and all threads share it. It is a secret, and never shown. */
static uint64_t read_run_mark(struct rootscan_client *client)
{
	const struct rootscan_threads_opts opts = { .size = sizeof opts,
						    .registers = ROOTSCAN_REGISTERS_SEGMENT };
	const struct rootscan_record *record;
	uint64_t tcb = 0;
	uint64_t mark;
	int rc = rootscan_ask_threads(client, &opts);

	while (rc >= 0 && !tcb && (rc = session_next(client, &record)) > 0) {
		if (record->type != ROOTSCAN_RECORD_THREAD)
			continue;
		const struct rootscan_register *reg =
			rootscan_thread_register(record->thread, RS_THREAD_POINTER_NAME);

		tcb = reg ? reg->value[0] : 0;
	}
	if (!tcb || rootscan_read(client, tcb + RS_CANARY_AT, &mark, sizeof mark) < 0)
		return 0;
	return mark;
}

enum exit_status side_read(struct side *side, const struct target *target)
{
	const struct question question = { .ask = ask, .show = take, .view = side };
	RS_CLEANUP(audit_free) struct audit audit = { 0 };
	const struct question owners = { .ask = ask_audit, .show = audit_take, .view = &audit };
	struct rootscan_client *client;
	enum exit_status status = session_connect(target, &client);

	failures_concern(side->target);
	if (status == EXIT_DONE)
		status = session_image(client, target);
	if (status == EXIT_DONE)
		status = session_answer(client, &question);
	if (!is_failure(status))
		status = session_answer(client, &owners);
	if (!is_failure(status)) {
		take_audit(side, &audit);
		side->run_mark = read_run_mark(client);
		status = EXIT_DONE;
	}
	failures_concern(NULL);
	rootscan_close(client);
	return status;
}

void side_free(struct side *side)
{
	copies_free(&side->copies);
	census_free(&side->census);
	rs_array_free(&side->notes);
	rs_array_free(&side->lost);
	amounts_free(&side->owners);
	amounts_free(&side->groups);
	amounts_free(&side->verdicts);
}

bool sides_are_one_run(const struct side *old, const struct side *new)
{
	/* A forked child inherits the mark. */
	return old->run_mark && old->run_mark == new->run_mark &&
	       old->summary.pid == new->summary.pid;
}
