#include "cli/commands/diff/side.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arch/arch.h"
#include "base/util.h"
#include "cli/commands/diff/verdicts.h"
#include "cli/session/session.h"
#include "cli/show/audit.h"
#include "cli/show/names.h"

#define STATE(name) ROOTSCAN_STATE_BIT(ROOTSCAN_STATE_##name)

enum {
	MOST_OWNERS = 10000
};

struct reading {
	struct side *side;
	const struct rules *rules;
};

static void *keep(struct side *side, const void *bytes, size_t size)
{
	void *copy = malloc(size);

	need_memory(copy && rs_array_push(&side->copies, copy));
	return memcpy(copy, bytes, size);
}

static const char *keep_text(struct side *side, const char *text)
{
	return keep(side, text, strlen(text) + 1);
}

static void take_group(struct side *side, const struct rootscan_group *group)
{
	const struct rootscan_group key = { .id = group->id,
					    .state = group->state,
					    .size = group->size,
					    .shape = keep_text(side, group->shape),
					    .type = keep_text(side, group->type),
					    .cycle = group->cycle };
	/* What a leak holds has groups of its own; what a suppressed one holds has none. */
	bool alone = group->state == ROOTSCAN_STATE_LEAKED;
	RS_AUTO_FREE char *name = NULL;

	need_memory(asprintf(&name, "%s, %" PRIu64 " B, shape %s%s%s%s", state_name(key.state),
			     key.size, key.shape, key.cycle ? ", cycle" : "",
			     *key.type ? ", type " : "", key.type) >= 0);
	amounts_add(&side->groups, name, group->bytes - (alone ? group->indirect_bytes : 0),
		    group->blocks + (alone ? 0 : group->indirect_blocks))
		->detail = keep(side, &key, sizeof key);
}

static void take_note(struct side *side, struct rootscan_note note)
{
	note.code = keep_text(side, note.code);
	note.message = keep_text(side, note.message);
	need_memory(rs_array_push(&side->notes, note));
}

static void take_summary(struct side *side, const struct rootscan_summary *summary)
{
	side->summary = (struct rootscan_summary){ .complete = summary->complete,
						   .pid = summary->pid,
						   .name = keep_text(side, summary->name),
						   .snapshot = keep_text(side, summary->snapshot),
						   .pause_us = summary->pause_us,
						   .blocks = summary->blocks,
						   .bytes = summary->bytes,
						   .leaked_blocks = summary->leaked_blocks,
						   .leaked_bytes = summary->leaked_bytes,
						   .unsplit_bytes = summary->unsplit_bytes,
						   .unchecked_heaps = keep_text(
							   side, summary->unchecked_heaps),
						   .captured_at_us = summary->captured_at_us,
						   .resident_bytes = summary->resident_bytes };
	for (uint32_t state = 0; state < VERDICT_COUNT; state++) {
		struct verdict_total total = verdict_total(summary, state);

		amounts_add(&side->verdicts, state_name(state), total.bytes, total.blocks);
	}
}

static int ask(struct rootscan_client *client, const struct settings *settings, void *view)
{
	const struct reading *reading = view;
	const struct rootscan_leaks_opts opts = {
		.size = sizeof opts,
		.flags = ROOTSCAN_ASK_NO_CONTENTS,
		.group_states = STATE(LEAKED) | STATE(INDIRECT) | STATE(POSSIBLE) |
				STATE(REACHABLE) | STATE(SUPPRESSED),
		.block_states = STATE(LEAKED) | STATE(INDIRECT),
		.suppressions = reading->rules->at,
	};

	(void)settings;
	return rootscan_ask_leaks(client, &opts);
}

static void take(const struct rootscan_record *record, void *view)
{
	struct side *side = ((struct reading *)view)->side;

	if (record->type == ROOTSCAN_RECORD_GROUP)
		take_group(side, record->group);
	else if (record->type == ROOTSCAN_RECORD_BLOCK)
		need_memory(rs_array_push(&side->lost, *record->block));
	else if (record->type == ROOTSCAN_RECORD_NOTE)
		take_note(side, *record->note);
	else if (record->type == ROOTSCAN_RECORD_SUMMARY)
		take_summary(side, record->summary);
}

static int ask_owners(struct rootscan_client *client, const struct settings *settings, void *view)
{
	const struct rootscan_heap_opts opts = { .size = sizeof opts, .limit = MOST_OWNERS };

	(void)settings;
	(void)view;
	return rootscan_ask_heap(client, &opts);
}

/* The notes and the summary have come with the leaks, and leaks have rows of their own. */
static void take_owner(const struct rootscan_record *record, void *side)
{
	if (record->type != ROOTSCAN_RECORD_OWNER || record->owner->leaked)
		return;
	const struct rootscan_owner *owner = record->owner;
	RS_AUTO_FREE char *title = owner_title(owner);

	amounts_add(&((struct side *)side)->owners, title,
		    owner->retained_bytes + owner->shared_bytes,
		    owner->retained_blocks + owner->shared_blocks);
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

enum exit_status side_read(struct side *side, const struct target *target,
			   const struct settings *settings, struct rules *rules)
{
	struct reading reading = { side, rules };
	const struct question question = { .ask = ask, .show = take, .view = &reading };
	const struct question owners = { .ask = ask_owners, .show = take_owner, .view = side };
	struct rootscan_client *client;
	enum exit_status status = session_connect_for(settings, target, &client);

	if (status == EXIT_DONE)
		status = rules_read_once(client, &settings->suppressions, rules);
	failures_concern(side->target);
	if (status == EXIT_DONE)
		status = session_image(client, settings, target);
	if (status == EXIT_DONE)
		status = session_answer(client, settings, &question);
	if (status == EXIT_DONE || status == EXIT_INCOMPLETE)
		status = session_answer(client, settings, &owners);
	if (status == EXIT_DONE || status == EXIT_INCOMPLETE) {
		side->run_mark = read_run_mark(client);
		status = EXIT_DONE;
	}
	failures_concern(NULL);
	rootscan_close(client);
	return status;
}

void side_free(struct side *side)
{
	for (size_t i = 0; i < side->copies.count; i++)
		free(side->copies.at[i]);
	rs_array_free(&side->copies);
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
