/* The answer to LEAKS. */
#include <inttypes.h>
#include <stdio.h>

#include "analyser/analysis.h"
#include "libheap/findings/cycle.h"
#include "libheap/findings/groups.h"
#include "libheap/findings/wording.h"
#include "libheap/runtimes/runtime.h"
#include "libheap/sites/backtraces.h"
#include "libheap/sites/recorded.h"
#include "protocol/suppressions.h"

_Static_assert((int)RS_STATE_GARBAGE == ROOTSCAN_STATE_GARBAGE, "states travel as they are");
_Static_assert((int)RS_REASON_NUMBER == ROOTSCAN_REASON_NUMBER, "and so do reasons");
_Static_assert((int)RS_SOURCE_KERNEL == ROOTSCAN_SOURCE_KERNEL, "and sources");

#define NO_HEADS                                                                          \
	(ROOTSCAN_STATE_BIT(RS_STATE_REACHABLE) | ROOTSCAN_STATE_BIT(RS_STATE_INDIRECT) | \
	 ROOTSCAN_STATE_BIT(RS_STATE_GARBAGE))

enum {
	NAMED_LINKS = 4,
	LINKS_SIZE = (NAMED_LINKS + 1) * (RS_LINK_NAME_SIZE + sizeof " -> ")
};

struct job {
	struct rs_answer *answer;
	const struct rootscan_leaks_opts *opts;
	struct rs_suppressions rules;
	struct rs_groups groups;
	struct rs_backtraces *backtraces; /* NULL if no head has a birth */
	uint8_t *states;                  /* the verdicts, with the suppressed blocks marked so */
};

static void free_job(struct job *job)
{
	rs_suppressions_free(&job->rules);
	rs_groups_free(&job->groups);
	rs_backtraces_close(job->backtraces);
	free(job->states);
}

static const struct rootscan_backtrace *stack_of(void *backtraces, uint32_t id)
{
	return rs_backtraces_get(backtraces, id);
}

static struct rs_leak_facts facts_of(const struct job *job, const struct rs_group_key *key,
				     const uint8_t *contents, size_t size)
{
	return (struct rs_leak_facts){ key->size, key->shape, key->type, contents,
				       size,      key->stack, stack_of,  job->backtraces };
}

static bool is_below(const void *address, uint64_t key)
{
	return *(const uint64_t *)address < key;
}

static bool is_inherited(const struct job *job, uint64_t start)
{
	const struct rootscan_leaks_opts *opts = job->opts;
	uint64_t address = rs_blocks_origin(&job->answer->analysis->heap.blocks, start);
	size_t index = rs_bisect(opts->inherited, opts->inherited_count, sizeof address, is_below,
				 address);

	return index < opts->inherited_count && opts->inherited[index] == address;
}

static bool is_suppressed(void *context, uint64_t start, const struct rs_group_key *key,
			  const struct rs_look *look)
{
	struct job *job = context;
	struct rs_leak_facts facts = facts_of(job, key, look->preview, look->preview_size);

	return (job->opts && is_inherited(job, start)) ||
	       rs_suppressions_match(&job->rules, &facts);
}

/* The summary has the verdicts without suppressions. */
static void count_suppressed(struct rootscan_summary *summary, const struct rs_head *head,
			     uint64_t size)
{
	summary->suppressed_blocks += 1 + head->held_blocks;
	summary->suppressed_bytes += size + head->held_bytes;
	if (head->state == RS_STATE_POSSIBLE) {
		summary->possible_blocks--;
		summary->possible_bytes -= size;
		return;
	}
	summary->leaked_blocks -= 1 + head->held_blocks;
	summary->leaked_bytes -= size + head->held_bytes;
	summary->indirect_blocks -= head->held_blocks;
	summary->indirect_bytes -= head->held_bytes;
}

/* Of a long cycle, the first few and the one that closes it. */
static void name_links(struct rs_types *types, const uint64_t *members, size_t count,
		       char links[LINKS_SIZE])
{
	size_t used = 0;

	for (size_t i = 0; i < count; i++) {
		char name[RS_LINK_NAME_SIZE] = "...";

		if (i + 1 >= NAMED_LINKS && i + 2 < count)
			continue;
		if (i + 1 < NAMED_LINKS || i + 1 == count)
			rs_pointer_name(types, members[i], members[(i + 1) % count], name);
		used += (size_t)snprintf(links + used, LINKS_SIZE - used, "%s%s", i ? " -> " : "",
					 name);
	}
}

static int send_group(const struct job *job, const struct rs_group *group)
{
	bool contents = !(job->opts->flags & ROOTSCAN_ASK_NO_CONTENTS);
	struct rs_leak_facts facts =
		facts_of(job, &group->key, group->look.preview, contents ? group->common : 0);
	char suppression[RS_SUPPRESSION_LINE_SIZE];
	const struct rs_blocks *blocks = &job->answer->analysis->heap.blocks;
	uint64_t addresses[RS_GROUP_ADDRESSES];
	uint64_t members[RS_CYCLE_MOST];
	char links[LINKS_SIZE] = "";
	struct rootscan_group record = { .id = group->id,
					 .state = group->key.state,
					 .size = group->key.size,
					 .shape = group->key.shape,
					 .type = group->key.type,
					 .blocks = group->blocks,
					 .indirect_blocks = group->held_blocks,
					 .indirect_bytes = group->held_bytes,
					 .bytes = rs_group_bytes(group),
					 .cycle = group->key.cycle,
					 .addresses = addresses,
					 .address_count = rs_min(group->blocks, RS_GROUP_ADDRESSES),
					 .preview = group->look.preview,
					 .preview_size = contents ? group->look.preview_size : 0,
					 .suppression = suppression,
					 .cycle_members = members,
					 .reason = group->key.reason,
					 .name = group->name,
					 .cycle_links = links };

	if (group->key.cycle)
		record.cycle_member_count = rs_cycle_find(&job->answer->analysis->heap,
							  group->addresses[0], false, members);
	record.pooled = rs_heap_is_pooled(&job->answer->analysis->heap, group->addresses[0]);
	name_links(job->groups.types, members, record.cycle_member_count, links);
	for (size_t i = 0; i < record.address_count; i++)
		addresses[i] = rs_blocks_origin(blocks, group->addresses[i]);
	for (size_t i = 0; i < record.cycle_member_count; i++)
		members[i] = rs_blocks_origin(blocks, members[i]);
	/* What one block alone begins with says little about the next run's. */
	if (group->blocks == 1)
		facts.contents_size = rs_min(facts.contents_size, 4);
	rs_suppression_write(&facts, suppression);
	if (group->key.stack != 0) {
		const struct rootscan_backtrace *stack =
			stack_of(job->backtraces, group->key.stack);

		if (!stack)
			return rs_fail_memory(&job->answer->err);
		record.stack = *stack;
	}
	return rs_answer_put(job->answer, ROOTSCAN_RECORD_GROUP, &record);
}

static int mark_suppressed(struct job *job)
{
	const struct rs_analysis *analysis = job->answer->analysis;
	const struct rs_verdicts *verdicts = &analysis->verdicts;
	const struct rs_blocks *blocks = &analysis->heap.blocks;

	job->states = malloc(blocks->count + 1);
	if (!job->states)
		return rs_fail_memory(&job->answer->err);
	memcpy(job->states, verdicts->states, blocks->count);
	for (size_t i = 0; i < verdicts->heads.count; i++) {
		const struct rs_head *head = &verdicts->heads.at[i];

		if (job->groups.of_head[i]->key.state != RS_STATE_SUPPRESSED)
			continue;
		job->states[rs_blocks_rank(blocks, head->start)] = RS_STATE_SUPPRESSED;
		for (size_t k = 0; k < head->held_blocks; k++)
			job->states[rs_blocks_rank(blocks,
						   verdicts->indirect.at[head->held_at + k])] =
				RS_STATE_SUPPRESSED;
	}
	return RS_OK;
}

static int group_the_rest(struct job *job, uint64_t states)
{
	struct rs_analysis *analysis = job->answer->analysis;
	struct rs_block_walk walk = { .blocks = &analysis->heap.blocks };
	int status = RS_OK;

	for (size_t rank = 0; status == RS_OK && rank < walk.blocks->count; rank++) {
		uint64_t start = rs_block_walk_next(&walk);

		if (states & ROOTSCAN_STATE_BIT(job->states[rank]))
			status = rs_groups_add_block(&job->groups, &analysis->heap, start,
						     job->states[rank], &job->answer->err);
		if (rank % 65536 == 0)
			rs_progress_report(&analysis->progress, "grouping", rank,
					   walk.blocks->count);
	}
	return status;
}

static int send_blocks(struct job *job)
{
	const struct rs_analysis *analysis = job->answer->analysis;
	const struct rs_heads *heads = &analysis->verdicts.heads;
	struct rs_block_walk walk = { .blocks = &analysis->heap.blocks };
	int status = RS_OK;

	for (size_t rank = 0, head = 0; status == RS_OK && rank < walk.blocks->count; rank++) {
		struct rootscan_block block = { .address = rs_block_walk_next(&walk),
						.state = job->states[rank] };

		if (head < heads->count && heads->at[head].start == block.address)
			block.group = job->groups.of_head[head++]->id;
		if (job->opts->block_states & ROOTSCAN_STATE_BIT(block.state)) {
			block.size = rs_blocks_size(walk.blocks, block.address);
			block.address = rs_blocks_origin(walk.blocks, block.address);
			if (block.state == ROOTSCAN_STATE_POSSIBLE)
				block.reason = rs_verdicts_reason(&analysis->verdicts, rank);
			status = rs_answer_put(job->answer, ROOTSCAN_RECORD_BLOCK, &block);
		}
	}
	return status;
}

static uint32_t stack_at(void *context, uint64_t start)
{
	const struct job *job = context;

	return rs_backtraces_id(job->backtraces, rs_backtraces_birth(job->backtraces, start));
}

static int find_stacks(struct job *job)
{
	struct rs_analysis *analysis = job->answer->analysis;
	struct rs_error *err = &job->answer->err;

	if (!job->opts && job->rules.count == 0)
		return RS_OK;
	if (rs_births_read_recorded(&analysis->heap, &analysis->verdicts.heads, err) < 0 ||
	    (analysis->subject.image->births.count > 0 &&
	     rs_backtraces_open(&analysis->types, &job->backtraces, err) < 0))
		return err->code;
	job->groups.stack_at = job->backtraces ? stack_at : NULL;
	return RS_OK;
}

/* A leak without a stack may be one that a rule was written for. */
static void note_rules_and_stacks(const struct job *job)
{
	const struct rs_heap *heap = &job->answer->analysis->heap;
	struct rs_notes *notes = &job->answer->notes;
	bool asked = job->opts && job->opts->flags & ROOTSCAN_ASK_STACKS;
	const struct rs_suppression *needy = NULL;
	uint64_t stackless = 0;

	for (size_t i = 0; i < job->groups.count; i++) {
		const struct rs_group *group = job->groups.at[i];

		if (group->key.stack == 0 && group->key.state == RS_STATE_LEAKED)
			stackless += group->blocks;
	}
	if (asked && stackless > 0)
		rs_notes_remark(notes, "stacks-missing",
				"no stack is known for %" PRIu64 " of the leaks: %s", stackless,
				rs_births_why_unrecorded(heap));
	for (const struct rs_suppression *rule = job->rules.at; rule < rs_array_end(&job->rules);
	     rule++) {
		if (!needy && rule->needs_stack)
			needy = rule;
		if (!rule->used && (!rule->needs_stack || (heap->birth_table && !stackless)))
			rs_notes_remark(notes, "suppression-unused", "nothing matches %.250s",
					rule->line);
	}
	if (needy && (stackless || !heap->birth_table))
		rs_notes_add(
			notes, stackless > 0, "suppression-needs-stacks", 0, 0,
			"rules such as `%.200s` could not be tried on blocks without an "
			"allocation stack; %s",
			needy->line,
			asked ? "describe those by size and shape, or see to their stacks"
			      : "stacks are known only to `rootscan leaks --at-exit --stacks`");
}

/* Groups the heads, and applies the rules to them and to the summary. */
static int group_heads(struct job *job, bool name_reachable)
{
	struct rs_answer *answer = job->answer;
	struct rs_analysis *analysis = answer->analysis;
	const struct rs_heads *heads = &analysis->verdicts.heads;

	if (((heads->count > 0 || name_reachable) &&
	     rs_types_prepare(&analysis->types, name_reachable, &answer->err) < 0) ||
	    find_stacks(job) < 0 ||
	    rs_groups_add_heads(&job->groups, &analysis->heap, heads, is_suppressed, job,
				&answer->err) < 0)
		return answer->err.code;
	for (size_t i = 0; i < heads->count; i++)
		if (job->groups.of_head[i]->key.state == RS_STATE_SUPPRESSED)
			count_suppressed(&answer->summary, &heads->at[i],
					 job->groups.of_head[i]->key.size);
	note_rules_and_stacks(job);
	return RS_OK;
}

int rs_answer_suppress(struct rs_answer *answer, const char *suppressions, uint8_t **states)
{
	RS_CLEANUP(free_job)
	struct job job = { .answer = answer, .groups.types = &answer->analysis->types };

	if (rs_suppressions_parse(&job.rules, suppressions, &answer->err) < 0 ||
	    group_heads(&job, false) < 0 || mark_suppressed(&job) < 0)
		return answer->err.code;
	*states = job.states;
	job.states = NULL;
	return RS_OK;
}

int rs_answer_leaks(struct rs_answer *answer, const struct rootscan_leaks_opts *opts)
{
	RS_CLEANUP(free_job)
	struct job job = { .answer = answer,
			   .opts = opts,
			   .groups.types = &answer->analysis->types };
	uint64_t shown =
		opts->group_states ? opts->group_states : ROOTSCAN_STATE_BIT(RS_STATE_LEAKED);
	bool name_reachable = shown & (ROOTSCAN_STATE_BIT(RS_STATE_REACHABLE) |
				       ROOTSCAN_STATE_BIT(RS_STATE_POSSIBLE));

	if (rs_suppressions_parse(&job.rules, opts->suppressions, &answer->err) < 0 ||
	    (name_reachable ? rs_answer_need_owners(answer) : rs_answer_need_verdicts(answer)) <
		    0 ||
	    group_heads(&job, name_reachable) < 0)
		return answer->err.code;
	if (((shown & NO_HEADS) || opts->block_states) && mark_suppressed(&job) < 0)
		return answer->err.code;
	if ((shown & NO_HEADS) && group_the_rest(&job, shown & NO_HEADS) < 0)
		return answer->err.code;
	rs_groups_order(&job.groups);
	if (opts->inherited_count > 0)
		rs_notes_remark(
			&answer->notes, "leaks-inherited",
			"what was lost already when the process was forked counts as suppressed");
	for (size_t i = 0; i < job.groups.count; i++) {
		const struct rs_group *group = job.groups.at[i];

		if ((shown & ROOTSCAN_STATE_BIT(group->key.state)) && send_group(&job, group) < 0)
			return answer->err.code;
	}
	return opts->block_states ? send_blocks(&job) : RS_OK;
}
