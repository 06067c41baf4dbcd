/* The answer to WHY. */
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>

#include "analyser/thread_report.h"
#include "libheap/graph/edges.h"
#include "libheap/graph/paths.h"
#include "libheap/graph/weak.h"
#include "libheap/types/managed.h"
#include "libheap/types/steps.h"
#include "libscan/slots.h"

_Static_assert((int)RS_WEAK_LISTED == ROOTSCAN_WEAK_LISTED, "weaknesses have the public values");

struct job {
	struct rs_answer *answer;
	struct rs_analysis *analysis;
	const struct rootscan_why_opts *opts;
	uint32_t goal; /* a rank, unless a type is asked for */
	struct rs_path path;
	uint64_t end; /* its last block, if there is an expression for that */
	char expression[RS_TRAIL_SIZE];
	struct rs_thread_report report;
	struct rs_slot_map slots;
};

static void free_job(struct job *job)
{
	rs_array_free(&job->path);
	rs_thread_report_free(&job->report);
	rs_slot_map_free(&job->slots);
}

static bool has_contents(const struct job *job)
{
	return !(job->opts->flags & ROOTSCAN_ASK_NO_CONTENTS);
}

static bool is_goal(void *context, uint32_t rank)
{
	struct job *job = context;
	const char *wanted = job->opts->type;

	if (!wanted[0])
		return rank == job->goal;
	const struct rs_type *type = rs_type_of_block(
		&job->analysis->types, rs_blocks_select(&job->analysis->heap.blocks, rank));
	const char *name = type->name;
	const char *dot = type->evidence == RS_BY_RUNTIME && type->role != RS_ROLE_INDEX
				  ? strrchr(name, '.')
				  : NULL;
	size_t length = strlen(wanted);

	return (strncmp(name, wanted, length) == 0 &&
		(name[length] == '\0' || strcmp(name + length, "?") == 0)) ||
	       (dot && strcmp(wanted, dot + 1) == 0) || fnmatch(wanted, name, 0) == 0;
}

static int name_frame(struct job *job, struct rootscan_root *root, struct rs_register *holder)
{
	const struct rs_image *image = job->analysis->subject.image;
	const struct rs_thread *thread = rs_image_thread(image, root->tid);
	struct rs_register registers[RS_REGISTERS_MAX];

	if (job->report.thread != thread) {
		if (rs_thread_report_study(&job->report, (size_t)(thread - image->threads.at)) < 0)
			return job->answer->err.code;
		if (!rs_slot_map_build(&job->slots, &job->report.frames, &job->report.stacks))
			return rs_fail_memory(&job->answer->err);
	}
	const struct rs_slot_owner *slot = rs_slot_map_find(&job->slots, root->slot);

	if (slot) {
		root->frame = slot->frame;
		root->register_name = slot->saved_register;
	}
	for (size_t i = root->slot ? 0
				   : rs_context_registers(&thread->context, &image->vector_layout,
							  RS_GROUPS_ALL, registers);
	     i-- > 0;)
		for (uint32_t lane = 0; lane < registers[i].bits / 64; lane++)
			if (registers[i].value[lane] == root->value) {
				*holder = registers[i];
				root->register_name = holder->name;
				root->lane = lane;
				root->frame = job->report.frames.count > 0 ? 0 : -1;
			}
	if (root->frame >= 0)
		root->function = rs_thread_report_function(&job->report, (size_t)root->frame);
	return RS_OK;
}

static int send_root(struct job *job, const struct rs_owner *owner, const struct rs_owned *owned)
{
	const struct rs_source *source = rs_sources_at(&job->analysis->sources, owned->slot);
	struct rootscan_root root = { .tid = owner->tid,
				      .source = source ? source->kind : RS_SOURCE_REGISTER,
				      .value = owned->value,
				      .slot = owned->slot,
				      .frame = -1,
				      .weakness = owned->weakness };
	struct rs_register holder;
	char member[256];

	rs_owned_member(&job->analysis->types, &job->analysis->owners, owned, member,
			sizeof member);
	root.member = member;
	if (owner->what && !owner->module) {
		root.source = owner->source;
		*(owner->function ? &root.local : &root.symbol) = owner->name;
		root.local_function = owner->function;
		return rs_answer_put(job->answer, ROOTSCAN_RECORD_ROOT, &root);
	}
	if (owner->source == RS_SOURCE_GLOBAL)
		rs_root_name_global(job->analysis->subject.modules, &root);
	if (owner->source == RS_SOURCE_TLS && owner->module) {
		root.module = owner->module->path;
		root.symbol = owner->name;
	}
	if (owner->layout) {
		root.local = owner->name;
		root.local_function = owner->function;
	}
	if (owner->tier == RS_TIER_REGISTRY &&
	    rs_heap_word(&job->analysis->heap, root.slot) != root.value)
		root.member = "along its _chain";
	if (owner->source == RS_SOURCE_KERNEL) {
		root.source = ROOTSCAN_SOURCE_KERNEL;
		root.member = owner->name;
	}
	if (owner->source == RS_SOURCE_STACK && name_frame(job, &root, &holder) < 0)
		return job->answer->err.code;
	return rs_answer_put(job->answer, ROOTSCAN_RECORD_ROOT, &root);
}

/* Of several pointers to one block, a strong one to its start is likeliest to be the real one. */
static int doubt_of(enum rs_weakness weakness, uint64_t word, uint64_t start)
{
	return 2 * ((weakness != RS_STRONG) + (weakness == RS_WEAK_STALE)) + (word != start);
}

/* Describes `block`. The pointer that matters is in `holder`, unless that is 0, and leads to
 * `target`. */
static int send_step(struct job *job, enum rootscan_record_type type, uint64_t block,
		     uint64_t holder, uint64_t target)
{
	const struct rs_heap *heap = &job->analysis->heap;
	struct rs_types *types = &job->analysis->types;
	struct rs_object_member found;
	uint32_t rank = rs_blocks_rank(&heap->blocks, block);
	char member[256] = "";
	int best = INT_MAX;
	struct rootscan_step step = { .address = rs_blocks_origin(&heap->blocks, block),
				      .size = rs_blocks_size(&heap->blocks, block),
				      .type = rs_type_of_block(&job->analysis->types, block)->name,
				      .state = job->analysis->verdicts.states[rank],
				      .member = member,
				      .path = block == job->end ? job->expression : NULL,
				      .reason =
					      rs_verdicts_reason(&job->analysis->verdicts, rank) };

	for (struct rs_reference_walk walk = rs_references_of(heap, holder);
	     best > 0 && rs_reference_next(&walk);) {
		if (walk.target != target)
			continue;
		enum rs_weakness weakness = rs_weakness_at(heap, walk.slot);

		if (doubt_of(weakness, walk.word, target) < best) {
			best = doubt_of(weakness, walk.word, target);
			step.slot = walk.slot;
			step.value = walk.word;
			step.weakness = weakness;
		}
	}
	if (step.weakness == RS_WEAK_OWNED)
		step.weakness = RS_STRONG;
	if (rs_managed_member(types, rs_managed_whole(types, holder), target,
			      &(uint64_t){ UINT64_MAX }, &found) &&
	    found.kind != RS_MEMBER_PART) {
		rs_naming_of(types)->spell(types, &found, has_contents(job), member, sizeof member);
		step.member += *member == '.';
	} else if (step.slot != 0) {
		rs_type_member(rs_type_of_block(types, holder), step.slot - holder, member,
			       sizeof member);
	}
	return rs_answer_put(job->answer, type, &step);
}

/* With `all` unset, only the best that leads to `block`. */
static int send_roots_of(struct job *job, const struct rs_owner *owner, uint64_t block, bool all)
{
	const struct rs_owned *owned = &job->analysis->owners.owned.at[owner->first];
	const struct rs_owned *best = NULL;

	for (size_t i = 0; owner->tier < RS_TIER_HELD && i < owner->count; i++) {
		if (owned[i].start != block)
			continue;
		if (all && send_root(job, owner, &owned[i]) < 0)
			return job->answer->err.code;
		if (!best || doubt_of(owned[i].weakness, owned[i].value, block) <
				     doubt_of(best->weakness, best->value, block))
			best = &owned[i];
	}
	return best && !all ? send_root(job, owner, best) : RS_OK;
}

static int send_path(struct job *job)
{
	const struct rs_blocks *blocks = &job->analysis->heap.blocks;
	const struct rs_owner *owner = &job->analysis->owners.at[job->path.owner];
	struct rs_types *types = &job->analysis->types;
	uint64_t before = 0;
	int status = send_roots_of(
		job, owner, rs_blocks_select(blocks, job->path.at[job->path.count - 1]), false);

	if (owner->tier == RS_TIER_LEAKED)
		rs_notes_remark(
			&job->answer->notes, "block-leaked",
			"no root leads to the block; the path begins at the head of its leak");
	else if (owner->tier == RS_TIER_GARBAGE)
		rs_notes_remark(&job->answer->notes, "block-garbage",
				"no root leads to the block; the path begins in garbage that waits "
				"for the collector");
	else if (owner->tier == RS_TIER_COUNTED)
		rs_notes_remark(&job->answer->notes, "block-counted",
				"no root leads to the block; the path begins at an object that is "
				"immortal, or that only its reference count keeps");
	else if (owner->tier == RS_TIER_HELD)
		rs_notes_remark(&job->answer->notes, "block-held",
				"the path begins at a thread's stack or TLS, or at a block that "
				"the allocator is moving");
	if (rs_path_spell(types, &job->analysis->owners, &job->path, has_contents(job),
			  job->expression, sizeof job->expression))
		job->end = rs_blocks_select(blocks, job->path.at[0]);
	for (size_t i = job->path.count; status == RS_OK && i-- > 0;) {
		uint64_t block = rs_blocks_select(blocks, job->path.at[i]);

		/* An object stands for its parts. */
		if (i == 0 || rs_managed_whole(types, block) != rs_managed_whole(types, before))
			status = send_step(job, ROOTSCAN_RECORD_STEP, block, before, block);
		before = block;
	}
	return status;
}

static bool refers(const struct rs_digraph *graph, uint32_t node, uint32_t rank)
{
	for (uint32_t i = graph->first[node]; i < graph->first[node + 1]; i++)
		if (graph->edges[i] == rank)
			return true;
	for (const struct rs_weak_edge *edge = NULL; (edge = rs_weak_edge_next(graph, node, edge));)
		if (edge->to == rank)
			return true;
	return false;
}

static int send_referrers(struct job *job, uint32_t rank)
{
	const struct rs_digraph *graph = &job->analysis->graph;
	const struct rs_blocks *blocks = &job->analysis->heap.blocks;
	uint64_t goal = rs_blocks_select(blocks, rank);
	int status = send_step(job, ROOTSCAN_RECORD_STEP, goal, 0, goal);

	for (size_t i = 0; status == RS_OK && i < job->analysis->owners.count; i++)
		status = send_roots_of(job, &job->analysis->owners.at[i], goal, true);
	for (uint32_t node = 0; status == RS_OK && node < blocks->count; node++) {
		if (node == rank || !refers(graph, node, rank))
			continue;
		uint64_t from = rs_blocks_select(blocks, node);

		status = send_step(job, ROOTSCAN_RECORD_REFERRER,
				   rs_managed_whole(&job->analysis->types, from), from, goal);
	}
	return status;
}

int rs_answer_why(struct rs_answer *answer, const struct rootscan_why_opts *opts)
{
	struct rs_analysis *analysis = answer->analysis;
	RS_CLEANUP(free_job)
	struct job job = { .answer = answer, .analysis = analysis, .opts = opts };
	struct rs_path_query query = {
		is_goal, &job, opts->flags & ROOTSCAN_ASK_VARIABLES_FIRST || opts->type[0]
	};

	if ((opts->address != 0) == (opts->type[0] != '\0'))
		return rs_fail(&answer->err, RS_EINVAL,
			       "give either the address of a block or a type");
	if (rs_answer_need_graph(answer) < 0 ||
	    rs_thread_report_begin(&job.report, answer, ROOTSCAN_ASK_FRAMES, 0) < 0)
		return answer->err.code;
	uint64_t start = rs_blocks_find(&analysis->heap.blocks, opts->address);

	if (opts->address != 0 && start == 0)
		return rs_fail(&answer->err, RS_EMISSING,
			       "0x%" PRIx64 " is %s; take an address from `rootscan heap` or "
			       "`rootscan leaks --blocks=all`",
			       opts->address,
			       rs_ranges_hold(&analysis->heap.claimed, opts->address)
				       ? "in the heap, but in no block that is in use"
				       : "not in the heap");
	job.goal = start ? rs_blocks_rank(&analysis->heap.blocks, start) : 0;
	/* A runtime's stacks and tables are a short way to nearly all its objects. */
	query.by_tier |= rs_naming_of(&analysis->types) != NULL;
	if (rs_path_find(&job.path, &analysis->graph, &analysis->owners, &query, &answer->err) < 0)
		return answer->err.code;
	if (job.path.count == 0)
		return rs_fail(&answer->err, RS_EMISSING,
			       "no block has the type \"%.200s\"; `rootscan heap` lists the types, "
			       "and * stands for any text",
			       opts->type);
	return opts->flags & ROOTSCAN_ASK_REFERRERS ? send_referrers(&job, job.path.at[0])
						    : send_path(&job);
}
