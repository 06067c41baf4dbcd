#include "libclr/roots.h"

#include "libclr/code_map.h"
#include "libclr/collector.h"
#include "libclr/keepers.h"
#include "libclr/names.h"
#include "libclr/objects.h"
#include "libclr/threads.h"
#include "libscan/roots.h"

/* How many pages of objects to ask the tracer for, only to name their types. */
enum {
	MOST_PAGES_IN_HOLD = 512,
	MOST_PAGES_LATER = 4096
};

#define ASK_AGAIN "; ask a running .NET 10 process, or record it anew"

static const char *const reasons[] = {
	[RS_CLR_BETWEEN_SAFE_POINTS] = "it was between safe points",
	[RS_CLR_IN_RUNTIME] = "it was in the runtime's own code",
	[RS_CLR_UNWINDING_EXCEPTION] = "it was in the midst of handling an exception",
	[RS_CLR_COLLECTING] = "the runtime was stopping it for a collection",
	[RS_CLR_UNKNOWN_ARGUMENTS] = "the arguments of a pending call are of unknown layout",
	[RS_CLR_UNKNOWN_FRAME] = "the runtime has put a record of an unknown kind on its stack",
	[RS_CLR_UNREADABLE] = "the runtime's tables for it are missing or make no sense",
};

struct job {
	struct rs_clr_scan scan;
	struct rs_clr_threads threads;
	struct rs_ranges targets;
	struct rs_range heap;
	enum rs_clr_doubt doubt; /* about the whole process */
	bool strangers_doubted; /* a thread that the runtime does not seem to know may be its own */
};

static void free_job(struct job *job)
{
	rs_clr_stack_free(&job->scan.stack);
	rs_ranges_free(&job->scan.doubted);
	rs_ranges_free(&job->scan.objects);
	rs_ranges_free(&job->scan.collectible_code);
	rs_array_free(&job->threads);
	rs_ranges_free(&job->targets);
}

static bool list_objects(struct job *job)
{
	const struct rs_mappings *mappings = &job->scan.subject->image->mappings;
	struct rs_ranges *objects = &job->scan.objects;
	bool listed = rs_range_size(job->heap) > 0 ? rs_ranges_add(objects, job->heap)
						   : rs_writable_ranges(mappings, objects);

	rs_ranges_normalise(objects);
	return listed;
}

static bool list_collectible_code(struct rs_clr_scan *scan)
{
	uint64_t faults = scan->clr->faults;
	bool listed = rs_clr_list_collectible_code(scan->clr, &scan->collectible_code);

	scan->collectible_code_whole = scan->clr->faults == faults;
	return listed;
}

static bool add_targets(struct job *job, const struct rs_ranges *ranges)
{
	for (size_t i = 0; i < ranges->count; i++)
		if (!rs_ranges_add(&job->targets, ranges->at[i]))
			return false;
	return true;
}

static int aim_scanner(struct job *job)
{
	struct rs_clr_scan *scan = &job->scan;

	if (!list_objects(job) || (scan->clr && !list_collectible_code(scan)) ||
	    !add_targets(job, &scan->objects) || !add_targets(job, &scan->collectible_code))
		return rs_fail_memory(scan->err);
	rs_ranges_normalise(&job->targets);
	return rs_area_scanner_init(&job->scan.scanner, (struct rs_tagging){ 0 }, &job->targets,
				    job->scan.err);
}

static int walk_thread(struct job *job)
{
	struct rs_clr_scan *scan = &job->scan;
	struct rs_clr_stack *stack = &scan->stack;

	stack->count = 0;
	stack->doubt = stack->thread || job->doubt ? job->doubt : RS_CLR_UNREADABLE;
	if (stack->thread == 0)
		return RS_OK;
	if (rs_clr_walk(scan->clr, stack, scan->err) < 0)
		return scan->err->code;
	/* These pages then serve the names of frames too, in a recording. */
	for (size_t i = 0; i < stack->count; i++)
		rs_clr_method_name(scan->clr, stack->at[i].code.method);
	rs_clr_apply_funclet_rules(scan->clr, stack);
	size_t first = scan->roots->count;

	if (job->doubt == RS_CLR_SURE)
		rs_clr_scan_precisely(scan);
	else
		stack->doubt = job->doubt;
	size_t end = scan->roots->count;

	rs_clr_scan_protected(scan);
	/* A walk that began in native code and then failed may have been wrong from the start. */
	if (stack->in_runtime && stack->doubt != RS_CLR_SURE) {
		struct rs_clr_roots *roots = scan->roots;
		size_t kept = first;

		for (size_t i = end; i < roots->count; i++) {
			roots->at[kept] = roots->at[i];
			roots->at[kept++].conservative = true;
		}
		roots->count = kept;
	}
	return RS_OK;
}

static void account_for_doubt(struct job *job)
{
	struct rs_clr_scan *scan = &job->scan;

	scan->roots->doubted_threads++;
	scan->roots->unlucky_threads += scan->doubt <= RS_CLR_COLLECTING;
	if (job->doubt == RS_CLR_SURE)
		rs_notes_remark(&scan->roots->notes, "conservative-scan",
				"%s of thread %d was scanned conservatively, since %s",
				scan->stack.doubt ? "all" : "part", scan->stack.captured->tid,
				reasons[scan->doubt]);
}

static int scan_thread(struct job *job, const struct rs_thread *captured)
{
	struct rs_clr_scan *scan = &job->scan;
	struct rs_clr_stack *stack = &scan->stack;
	size_t first = scan->roots->count;

	stack->captured = captured;
	stack->thread = rs_clr_thread_of(&job->threads, captured);
	if (stack->thread == 0 && !job->strangers_doubted)
		return RS_OK;
	scan->doubt = RS_CLR_SURE;
	scan->doubted.count = 0;
	scan->doubts_registers = false;
	if (rs_stacks_find(scan->subject, captured, &stack->stacks, scan->err) < 0 ||
	    walk_thread(job) < 0)
		return scan->err->code;
	if (stack->thread != 0)
		rs_clr_scan_thread_data(scan);
	if (stack->doubt != RS_CLR_SURE) {
		scan->doubt = stack->doubt;
		scan->doubts_registers = true;
		if (!rs_ranges_add(&scan->doubted, (struct rs_range){ 0, UINT64_MAX }))
			return rs_fail_memory(scan->err);
	}
	if (scan->doubt == RS_CLR_SURE)
		return RS_OK;
	account_for_doubt(job);
	return rs_clr_scan_doubted(scan, first);
}

static int scan_threads(struct job *job)
{
	const struct rs_threads *threads = &job->scan.subject->image->threads;
	int status = aim_scanner(job);

	for (size_t i = 0; status == RS_OK && i < threads->count; i++)
		status = scan_thread(job, &threads->at[i]);
	return status;
}

static int list_threads(struct job *job)
{
	struct rs_clr *clr = job->scan.clr;

	if (!rs_clr_list_threads(clr, &job->threads))
		return rs_fail_memory(job->scan.err);
	job->strangers_doubted = !job->threads.whole || job->doubt != RS_CLR_SURE;
	for (size_t i = 0; i < job->threads.count; i++) {
		const struct rs_clr_thread *thread = &job->threads.at[i];

		/* One that has ended stays in the list for a while, but without any Frame. */
		if (thread->captured ||
		    (rs_clr_get(clr, thread->address, RS_CLR_THREAD_FRAME) == UINT64_MAX &&
		     rs_clr_get(clr, thread->address, RS_CLR_THREAD_COOPERATIVE) == 0))
			continue;
		job->strangers_doubted = true;
		rs_notes_gap(&job->scan.roots->notes, "thread-not-captured", 0, thread->address,
			     "the runtime's thread %d is not in the image, so its roots may be "
			     "missing; capture all threads",
			     thread->own_id);
	}
	return RS_OK;
}

static void note_missing_handles(struct rs_clr_roots *roots)
{
	rs_notes_gap(&roots->notes, "handles-unread", 0, 0,
		     "the runtime's table of handles could not be read whole, so roots outside the "
		     "threads are missing" ASK_AGAIN);
}

static void note_missing_finalizers(struct rs_clr_roots *roots)
{
	rs_notes_gap(&roots->notes, "finalizers-unread", 0, 0,
		     "the runtime's queue of objects that wait for their finalizers could not be "
		     "read whole, so their roots are missing" ASK_AGAIN);
}

static void note_missing_keepers(struct rs_clr_roots *roots)
{
	rs_notes_gap(
		&roots->notes, "collectible-unread", 0, 0,
		"the objects that keep collectible assemblies and dynamic methods loaded while "
		"they run could not all be read, so roots may be missing" ASK_AGAIN);
}

/* The queue may be long, and comes last so that the other roots get their types. */
static void scan_outside_threads(struct rs_clr_scan *scan)
{
	rs_clr_keep_doubted_assemblies(scan);
	if (scan->keepers_unread)
		note_missing_keepers(scan->roots);
	if (!rs_clr_scan_handles(scan))
		note_missing_handles(scan->roots);
	scan->roots->unsettled = !rs_clr_scan_finalizers(scan);
	if (scan->roots->unsettled)
		note_missing_finalizers(scan->roots);
}

static bool is_exact(const struct rs_clr_root *root)
{
	return !root->interior && !root->conservative;
}

static bool is_present(const struct rs_memory *memory, uint64_t address)
{
	struct rs_extent run;

	return rs_memory_next(memory, &(struct rs_range){ address, address + 1 }, &run) &&
	       (run.content == RS_PRESENT || run.bytes);
}

/* Of the roots from index `first` on. It asks the tracer for `pages` at most. */
static void name_types(struct job *job, size_t first, uint64_t pages)
{
	struct rs_clr *clr = job->scan.clr;
	struct rs_clr_roots *roots = job->scan.roots;
	uint64_t limit = clr->fetched + pages;

	for (size_t i = first; i < roots->count; i++) {
		struct rs_clr_root *root = &roots->at[i];

		if (clr->fetched >= limit && !is_present(&clr->subject->image->memory, root->value))
			root->type = "";
		else
			root->type = is_exact(root)
					     ? rs_clr_object_type(clr, root->value)
					     : rs_clr_enclosing_type(clr, job->heap, root->value);
	}
}

int rs_clr_find_roots(struct rs_clr *clr, struct rs_clr_roots *roots, struct rs_error *err)
{
	RS_CLEANUP(free_job)
	struct job job = {
		.scan = { .clr = clr, .subject = clr->subject, .roots = roots, .err = err },
		.heap = rs_clr_heap_range(clr)
	};

	roots->collecting = rs_clr_is_collecting(clr);
	if (roots->collecting) {
		job.doubt = RS_CLR_COLLECTING;
		rs_notes_remark(&roots->notes, "collection-in-progress",
				"a collection was in progress, so every thread was scanned "
				"conservatively, and objects may have been moving; try again");
	}
	if (list_threads(&job) < 0 || scan_threads(&job) < 0)
		return err->code;
	scan_outside_threads(&job.scan);
	name_types(&job, 0, clr->reach == RS_CLR_EXACT ? MOST_PAGES_IN_HOLD : MOST_PAGES_LATER);
	return clr->out_of_memory ? rs_fail_memory(err) : RS_OK;
}

int rs_clr_finish_roots(struct rs_clr *clr, struct rs_clr_roots *roots, struct rs_error *err)
{
	struct job job = { .scan = { .clr = clr, .roots = roots }, .heap = rs_clr_heap_range(clr) };
	size_t first = roots->count;
	size_t unnamed = 0;

	if (!roots->finished) {
		roots->finished = true;
		rs_clr_add_backlog(&job.scan);
		name_types(&job, first, 0);
		for (size_t i = 0; i < roots->count; i++)
			unnamed += is_exact(&roots->at[i]) && roots->at[i].type[0] == '\0';
	}
	if (unnamed > 0)
		rs_notes_remark(&roots->notes, "types-unread",
				"the objects of %zu roots were not read, so their types are "
				"unknown; a recording of all memory has them",
				unnamed);
	return clr->out_of_memory ? rs_fail_memory(err) : RS_OK;
}

void rs_clr_roots_free(struct rs_clr_roots *roots)
{
	rs_array_free(&roots->backlog);
	rs_ranges_free(&roots->handle_segments);
	rs_array_free(roots);
	*roots = (struct rs_clr_roots){ 0 };
}

int rs_clr_guess_roots(struct rs_subject *subject, const char *reason, struct rs_clr_roots *roots,
		       struct rs_error *err)
{
	RS_CLEANUP(free_job)
	struct job job = { .scan = { .subject = subject, .roots = roots, .err = err },
			   .doubt = RS_CLR_UNKNOWN_RUNTIME,
			   .strangers_doubted = true };

	rs_notes_remark(&roots->notes, "runtime-unread",
			"every thread was scanned conservatively: %.260s", reason);
	note_missing_keepers(roots);
	note_missing_handles(roots);
	note_missing_finalizers(roots);
	if (scan_threads(&job) < 0)
		return err->code;
	for (size_t i = 0; i < roots->count; i++)
		roots->at[i].type = "";
	return RS_OK;
}
