/* The answer to HEAP. */
#include <inttypes.h>

#include "analyser/analysis.h"
#include "libheap/findings/causes.h"

enum {
	DEFAULT_LIMIT = 1000,
	PATHS_PER_ENTRY = 10
};

struct type_total {
	const struct rs_type *type;
	struct rs_amount own;
	uint64_t retained_bytes;
	uint32_t best_owner;
	uint64_t best_bytes;
};

struct ranked {
	uint64_t bytes;
	uint32_t index;
};

struct ranking {
	struct ranked *at;
	size_t count;
};

struct job {
	struct rs_answer *answer;
	const struct rs_retention *folds;
	const struct rs_owners *owners;
	size_t limit;
	struct ranking ranking;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left;
	const struct ranked *b = right;

	return a->bytes != b->bytes ? rs_compare(b->bytes, a->bytes)
				    : rs_compare(a->index, b->index);
}

/* Room for all that will be ranked has been made. */
static void enter(struct ranking *ranking, size_t index, uint64_t bytes)
{
	if (bytes > 0)
		ranking->at[ranking->count++] = (struct ranked){ bytes, (uint32_t)index };
}

static void keep_largest(struct ranking *ranking, size_t limit)
{
	qsort(ranking->at, ranking->count, sizeof *ranking->at, compare_ranked);
	ranking->count = rs_min(ranking->count, limit);
}

static void note_missing_names(struct rs_answer *answer, const struct rs_finding *first)
{
	struct rs_modules *modules = answer->analysis->subject.modules;
	const struct rs_module *module =
		first->module ? first->module : rs_modules_program(modules);
	char hint[sizeof answer->notes.at->message];

	if (first->nameless && module && rs_module_lacks_names(modules, module, hint, sizeof hint))
		rs_notes_remark(&answer->notes, "names-missing", "%s", hint);
}

static void advise_blame(const struct rs_answer *answer, struct rs_inquiry *inquiry,
			 struct rs_finding *finding)
{
	if (finding->greatest_size == 0 || strcmp(answer->summary.origin, "live") != 0)
		return;
	rs_say(inquiry, &finding->advice, " `rootscan blame %d --size %" PRIu64,
	       answer->summary.pid, finding->least_size);
	if (finding->greatest_size > finding->least_size)
		rs_say(inquiry, &finding->advice, "-%" PRIu64, finding->greatest_size);
	rs_say(inquiry, &finding->advice, "` gives the line that allocates more of them.");
}

static int send_findings(struct rs_answer *answer, const uint64_t usage[RS_USES], bool contents)
{
	RS_CLEANUP(rs_inquiry_free)
	struct rs_inquiry inquiry = rs_analysis_inquiry(answer->analysis, usage, contents);
	int status = rs_causes_find(&inquiry, &answer->err);

	if (status == RS_OK && inquiry.findings.count > 0)
		note_missing_names(answer, inquiry.findings.at);
	for (size_t i = 0; status == RS_OK && i < inquiry.findings.count; i++) {
		struct rs_finding *finding = &inquiry.findings.at[i];
		uint64_t address = rs_blocks_origin(&inquiry.heap->blocks, finding->address);

		advise_blame(answer, &inquiry, finding);
		status = rs_answer_put(answer, ROOTSCAN_RECORD_FINDING,
				       &(struct rootscan_finding){ .kind = finding->kind,
								   .bytes = finding->bytes,
								   .count = finding->count,
								   .owner = finding->owner,
								   .message = finding->message,
								   .advice = finding->advice,
								   .evidence = finding->evidence,
								   .type = finding->type,
								   .address = address,
								   .path = finding->path,
								   .shared = finding->shared });
	}
	return status;
}

static int send_usage(struct rs_answer *answer, const uint64_t usage[RS_USES])
{
	static const char *const names[RS_USES] = { "reachable", "leaked",    "garbage",  "cached",
						    "free",      "committed", "metadata", "stacks",
						    "globals",   "mappings",  "shared",   "files" };
	const struct rs_analysis *analysis = answer->analysis;
	int status = RS_OK;

	for (size_t i = 0; status == RS_OK && i < RS_USES; i++)
		/* Most processes have no collector. */
		if (usage[i] > 0 || (i != RS_USE_GARBAGE && i != RS_USE_COMMITTED))
			status = rs_answer_put(answer, ROOTSCAN_RECORD_USAGE,
					       &(struct rootscan_usage){ names[i], usage[i] });
	answer->summary.swapped_bytes = analysis->subject.image->residence.swapped;
	return status;
}

/* The folds of each owner that have a type, as lists of indices. 0 ends one. */
struct owned_folds {
	uint32_t *first; /* by owner */
	uint32_t *next;  /* by fold */
};

/* What the owner's memory is mostly: the program's own type, if one keeps half of it. */
static const struct rs_fold *main_fold(const struct job *job, struct owned_folds lists,
				       uint32_t owner, uint64_t total)
{
	const struct rs_fold *largest = NULL;
	const struct rs_fold *own = NULL;

	for (uint32_t i = lists.first[owner]; i != 0; i = lists.next[i]) {
		const struct rs_fold *fold = &job->folds->at[i];

		if (!largest || fold->own.bytes > largest->own.bytes)
			largest = fold;
		if (rs_is_programs_own(fold->type) && fold->retained.bytes >= total / 2 &&
		    (!own || fold->own.blocks > own->own.blocks))
			own = fold;
	}
	return own && own->own.blocks * 100 >= largest->own.blocks ? own : largest;
}

static int send_owner(const struct job *job, struct owned_folds lists, struct ranked ranked)
{
	const struct rs_owner *owner = &job->owners->at[ranked.index];
	const struct rs_fold *alone = &job->folds->at[2 * (size_t)ranked.index];
	const struct rs_fold *main = main_fold(job, lists, ranked.index, ranked.bytes);
	uint32_t rival = job->folds->rivals[ranked.index];
	struct rootscan_owner record = { .id = ranked.index + 1,
					 .name = owner->name,
					 .source = owner->source,
					 .function = owner->function,
					 .leaked = owner->tier == RS_TIER_LEAKED,
					 .tid = owner->tid,
					 .module = owner->module ? owner->module->path : "",
					 .address = owner->address,
					 .retained_blocks = alone[0].retained.blocks,
					 .retained_bytes = alone[0].retained.bytes,
					 .shared_blocks = alone[1].retained.blocks,
					 .shared_bytes = alone[1].retained.bytes,
					 .shared_with = rival != ranked.index
								? job->owners->at[rival].name
								: "",
					 .type = main ? main->type->name : "" };

	for (uint32_t i = lists.first[ranked.index]; main && i != 0; i = lists.next[i])
		if (job->folds->at[i].type == main->type)
			record.type_blocks += job->folds->at[i].own.blocks;
	return rs_answer_put(job->answer, ROOTSCAN_RECORD_OWNER, &record);
}

static int send_owners(struct job *job)
{
	RS_AUTO_FREE uint32_t *first = calloc(job->owners->count + 1, sizeof *first);
	RS_AUTO_FREE uint32_t *next = calloc(job->folds->count + 1, sizeof *next);
	int status = RS_OK;

	if (!first || !next)
		return rs_fail_memory(&job->answer->err);
	for (uint32_t i = (uint32_t)job->folds->count; i-- > 0;)
		if (job->folds->at[i].type) {
			next[i] = first[job->folds->at[i].owner];
			first[job->folds->at[i].owner] = i;
		}
	job->ranking.count = 0;
	for (size_t i = 0; i < job->owners->count; i++)
		enter(&job->ranking, i,
		      job->folds->at[2 * i].retained.bytes +
			      job->folds->at[2 * i + 1].retained.bytes);
	keep_largest(&job->ranking, job->limit);
	for (size_t i = 0; status == RS_OK && i < job->ranking.count; i++)
		status = send_owner(job, (struct owned_folds){ first, next }, job->ranking.at[i]);
	return status;
}

static int send_types(struct job *job)
{
	const struct rs_types *types = &job->answer->analysis->types;
	RS_AUTO_FREE struct type_total *totals = calloc(types->count + 1, sizeof *totals);
	int status = RS_OK;

	if (!totals)
		return rs_fail_memory(&job->answer->err);
	for (const struct rs_fold *fold = job->folds->at; fold < rs_array_end(job->folds); fold++) {
		struct type_total *total = &totals[fold->type ? fold->type->id : 0];

		total->type = fold->type;
		total->own.blocks += fold->own.blocks;
		total->own.bytes += fold->own.bytes;
		total->retained_bytes += fold->outermost_bytes;
		if (fold->own.bytes > total->best_bytes) {
			total->best_bytes = fold->own.bytes;
			total->best_owner = fold->owner;
		}
	}
	job->ranking.count = 0;
	for (size_t id = 1; id <= types->count; id++)
		enter(&job->ranking, id, totals[id].retained_bytes);
	keep_largest(&job->ranking, job->limit);
	for (size_t i = 0; status == RS_OK && i < job->ranking.count; i++) {
		const struct type_total *total = &totals[job->ranking.at[i].index];

		status = rs_answer_put(
			job->answer, ROOTSCAN_RECORD_TYPE,
			&(struct rootscan_type){ total->type->name, total->own.blocks,
						 total->own.bytes, total->retained_bytes,
						 job->owners->at[total->best_owner].name });
	}
	return status;
}

static int send_holders(const struct job *job)
{
	struct rs_analysis *analysis = job->answer->analysis;
	int status = RS_OK;

	for (size_t i = 0; status == RS_OK && i < rs_min(job->folds->holder_count, job->limit);
	     i++) {
		const struct rs_holder *holder = &job->folds->holders[i];
		uint64_t start = rs_blocks_select(&analysis->heap.blocks, holder->rank);

		status = rs_answer_put(
			job->answer, ROOTSCAN_RECORD_HOLDER,
			&(struct rootscan_holder){ rs_blocks_origin(&analysis->heap.blocks, start),
						   rs_blocks_size(&analysis->heap.blocks, start),
						   rs_type_of_block(&analysis->types, start)->name,
						   holder->retained_blocks, holder->retained_bytes,
						   job->owners->at[holder->owner].name });
	}
	return status;
}

/* A parent retains at least as much as its child and has a lower index, so it is ranked first. */
static int send_paths(struct job *job)
{
	const struct rs_retention *folds = job->folds;
	RS_AUTO_FREE struct rs_amount *shown_below = calloc(folds->count + 1, sizeof *shown_below);
	int status = RS_OK;

	if (!shown_below)
		return rs_fail_memory(&job->answer->err);
	job->ranking.count = 0;
	for (size_t i = 0; i < folds->count; i++)
		enter(&job->ranking, i, folds->at[i].retained.bytes);
	keep_largest(&job->ranking, job->limit * PATHS_PER_ENTRY);
	for (size_t i = 0; i < job->ranking.count; i++) {
		const struct rs_fold *fold = &folds->at[job->ranking.at[i].index];
		struct rs_amount *below = &shown_below[fold->type ? fold->parent : folds->count];

		below->blocks += fold->retained.blocks;
		below->bytes += fold->retained.bytes;
	}
	for (size_t i = 0; status == RS_OK && i < job->ranking.count; i++) {
		uint32_t index = job->ranking.at[i].index;
		const struct rs_fold *fold = &folds->at[index];
		char trail[RS_TRAIL_SIZE];

		rs_fold_trail(folds, job->owners, fold, trail);
		struct rootscan_path record = {
			.id = index + 1,
			.parent = fold->type ? fold->parent + 1 : 0,
			.owner = fold->owner + 1,
			.shared = !fold->type && index % 2,
			.name = fold->type ? fold->type->name : job->owners->at[fold->owner].name,
			.blocks = fold->retained.blocks - shown_below[index].blocks,
			.bytes = fold->retained.bytes - shown_below[index].bytes,
			.retained_blocks = fold->retained.blocks,
			.retained_bytes = fold->retained.bytes,
			.own_blocks = fold->own.blocks,
			.member = rs_step_member(fold->step),
			.trail = trail,
			/* The bytes of a text are no entries. */
			.entries = fold->filling.used_bytes >= 2 * fold->filling.entries
					   ? fold->filling.entries
					   : 0
		};

		status = rs_answer_put(job->answer, ROOTSCAN_RECORD_PATH, &record);
	}
	struct rootscan_path rest = { .id = (uint32_t)folds->count + 1, .name = "smaller owners" };

	rest.blocks = rest.retained_blocks =
		job->answer->summary.blocks - shown_below[folds->count].blocks;
	rest.bytes = rest.retained_bytes =
		job->answer->summary.bytes - shown_below[folds->count].bytes;
	return status == RS_OK && rest.blocks > 0
		       ? rs_answer_put(job->answer, ROOTSCAN_RECORD_PATH, &rest)
		       : status;
}

int rs_answer_heap(struct rs_answer *answer, const struct rootscan_heap_opts *opts)
{
	struct rs_analysis *analysis = answer->analysis;
	struct job job = { .answer = answer,
			   .folds = &analysis->retention,
			   .owners = &analysis->owners,
			   .limit = opts->limit ? rs_min(opts->limit, UINT32_MAX) : DEFAULT_LIMIT };
	uint64_t usage[RS_USES];
	int status = RS_OK;

	if (rs_answer_need_retention(answer) < 0 ||
	    rs_usage_measure(usage, &analysis->heap, &analysis->verdicts, &answer->err) < 0 ||
	    send_findings(answer, usage, !(opts->flags & ROOTSCAN_ASK_NO_CONTENTS)) < 0)
		return answer->err.code;
	job.ranking.at =
		calloc(job.folds->count + analysis->types.count + 1, sizeof *job.ranking.at);
	if (!job.ranking.at)
		return rs_fail_memory(&answer->err);
	if (send_usage(answer, usage) < 0 || send_owners(&job) < 0 || send_types(&job) < 0 ||
	    send_holders(&job) < 0 || ((opts->flags & ROOTSCAN_ASK_PATHS) && send_paths(&job) < 0))
		status = answer->err.code;
	free(job.ranking.at);
	return status;
}
