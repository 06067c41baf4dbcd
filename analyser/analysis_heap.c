/* What the answers about a heap share. Each stage is worked out once for an image. */
#include "analyser/analysis.h"
#include "base/leash.h"
#include "libclr/runtime.h"
#include "libheap/findings/core_doubts.h"
#include "libheap/graph/ranks.h"
#include "libheap/graph/weak.h"
#include "libheap/runtimes/read.h"
#include "libheap/runtimes/runtime.h"
#include "libheap/runtimes/runtimes.h"
#include "libheap/types/locals.h"
#include "libimage/sample.h"
#include "librecord/read.h"

#define VERDICT_BYTES 2          /* for a block: its state and its reason */
#define OWNER_BYTES (8 * RS_KIB) /* in an audit, if it has a type of its own */
#define GARBAGE_BYTES 96         /* for a collector's object, should it be dead and alone */
#define UNCOUNTED (16 * RS_MIB)

static bool lacks_dotnets_data(struct rs_subject *subject)
{
	RS_CLEANUP(rs_clr_close) struct rs_clr *clr = NULL;
	struct rs_error ignored;

	return rs_clr_open(subject, RS_CLR_EXACT, &clr, &ignored) == RS_EMISSING;
}

/* An allocator's reader cannot tell a heap that is damaged from one that a file has lost. */
static int blame_the_file(struct rs_subject *subject, struct rs_error *err)
{
	const struct rs_note *loss = rs_file_loss(subject->image);

	if (err->code != RS_ECORRUPT && err->code != RS_EUNSUPPORTED && err->code != RS_EBUSY)
		return err->code;
	if (lacks_dotnets_data(subject))
		return rs_fail(
			err, RS_EMISSING,
			"the heap cannot be read, since the core lacks the data of the process's "
			"libraries, as all but a full dump of createdump do; "
			"use `createdump --full`, DOTNET_DbgMiniDumpType=4 or `rootscan record`");
	if (!loss)
		return err->code;
	const struct rs_error cause = *err;

	/* A filter may have cost the heap nothing. After damage, the reader's guess only misleads.
	 */
	if (strcmp(loss->code, "core-filtered") != 0)
		return rs_fail(err, RS_EMISSING, "the heap cannot be read, since %s",
			       loss->message);
	return rs_fail(err, RS_EMISSING, "%s. Without it the heap cannot be read: %.*s",
		       loss->message, (int)strcspn(cause.message, ";"), cause.message);
}

/* So that a refusal can say how much would do. The blocks count once they are known. */
static void forecast(struct rs_image *image, const struct rs_blocks *blocks)
{
	if (image->room == 0)
		return;
	if (image->guess.bytes == 0) {
		uint64_t bytes = rs_memory_present_size(&image->memory);

		if (rs_image_fits_whole(image, bytes))
			return;
		image->guess = rs_sample_load(&(struct rs_sampler){ .mappings = &image->mappings,
								    .outline = &image->memory },
					      bytes)
				       .high;
		image->guess.debug_bytes = rs_image_debug_size(image);
	}
	if (blocks)
		image->guess.blocks = blocks->count;
	rs_leash_forecast(rs_load_ample(image->guess, image->purpose, image->store));
}

int rs_analysis_read_heap(struct rs_analysis *analysis, struct rs_error *err)
{
	const struct rs_image *image = analysis->subject.image;

	if (!image->all_memory)
		return rs_fail(err, RS_EMISSING,
			       "the heap was not captured: this image has only stacks; record "
			       "without --only roots, or capture with ROOTSCAN_CAPTURE_ALL_MEMORY");
	if (analysis->stage >= RS_STAGE_HEAP)
		return RS_OK;
	rs_heap_free(&analysis->heap);
	forecast(analysis->subject.image, NULL);
	if (rs_heap_read(&analysis->heap, &analysis->subject, err) < 0)
		return blame_the_file(&analysis->subject, err);
	forecast(analysis->subject.image, &analysis->heap.blocks);
	if (analysis->heap.traced.count > 0)
		rs_leash_expect_more(analysis->heap.blocks.count * GARBAGE_BYTES);
	analysis->stage = RS_STAGE_HEAP;
	return RS_OK;
}

int rs_answer_need_sources(struct rs_answer *answer)
{
	struct rs_analysis *analysis = answer->analysis;
	struct rs_heap *heap = &analysis->heap;

	if (rs_analysis_read_heap(analysis, &answer->err) < 0)
		return answer->err.code;
	if (analysis->stage < RS_STAGE_SOURCES) {
		rs_sources_free(&analysis->sources);
		if (rs_sources_find(&analysis->sources, heap, &answer->err) < 0)
			return answer->err.code;
		rs_core_doubt_memory(heap, &heap->notes);
		rs_heap_note_runtimes(heap, analysis->sources.unsplit_bytes);
		analysis->stage = RS_STAGE_SOURCES;
	}
	rs_notes_append(&answer->notes, &heap->notes);
	return RS_OK;
}

static void count_verdicts(struct rootscan_summary *summary, const struct rs_heap *heap,
			   const struct rs_heads *heads)
{
	for (const struct rs_head *head = heads->at; head < rs_array_end(heads); head++) {
		uint64_t size = rs_blocks_size(&heap->blocks, head->start);
		bool possible = head->state == RS_STATE_POSSIBLE;

		*(possible ? &summary->possible_blocks : &summary->leaked_blocks) +=
			1 + head->held_blocks;
		*(possible ? &summary->possible_bytes : &summary->leaked_bytes) +=
			size + head->held_bytes;
		summary->indirect_blocks += head->held_blocks;
		summary->indirect_bytes += head->held_bytes;
	}
	summary->reachable_blocks =
		summary->blocks - summary->leaked_blocks - summary->possible_blocks;
	summary->reachable_bytes = summary->bytes - summary->leaked_bytes - summary->possible_bytes;
}

/* What the room has left for links, beside the ranks and then the tables of the verdicts. */
static uint64_t room_for_links(const struct rs_heap *heap)
{
	const struct rs_image *image = heap->subject->image;
	uint64_t taken =
		rs_image_held_size(image) + rs_blocks_footprint(&heap->blocks) +
		rs_max(rs_ranks_footprint(&heap->blocks), heap->blocks.count * VERDICT_BYTES) +
		UNCOUNTED;

	return image->room == 0 ? UINT64_MAX : image->room - rs_min(taken, image->room);
}

/* Marking reads blocks in no order, which is slow in a streamed image. So that is marked by links,
 * as is one whose graph will be wanted anyway. Without room for them, it is only slower. But only
 * links have a runtime's ties. */
static int reach_verdicts(struct rs_answer *answer, bool for_graph)
{
	struct rs_analysis *analysis = answer->analysis;
	struct rs_heap *heap = &analysis->heap;
	bool needed = heap->disguised.count > 0;
	struct rs_error refusal;

	rs_verdicts_free(&analysis->verdicts);
	rs_links_free(&analysis->links);
	if (for_graph || needed || analysis->subject.image->store) {
		rs_progress_report(&analysis->progress, "linking", 0, 0);
		if (rs_links_find(&analysis->links, heap, true,
				  for_graph || needed ? UINT64_MAX : room_for_links(heap),
				  analysis->jobs, needed ? &answer->err : &refusal) < 0 &&
		    needed)
			return answer->err.code;
	}
	int status =
		rs_verdicts_reach(&analysis->verdicts, heap, &analysis->links, &analysis->sources,
				  analysis->jobs, &analysis->progress, &answer->err);

	if (!for_graph)
		rs_links_free(&analysis->links);
	return status;
}

static int need_verdicts(struct rs_answer *answer, bool for_graph)
{
	struct rs_analysis *analysis = answer->analysis;
	struct rs_heap *heap = &analysis->heap;

	if (rs_answer_need_sources(answer) < 0)
		return answer->err.code;
	if (heap->unreadable.code != RS_OK) {
		answer->err = heap->unreadable;
		return blame_the_file(&analysis->subject, &answer->err);
	}
	if (analysis->stage < RS_STAGE_VERDICTS) {
		/* After a failure the marks are of no use, so the next try begins with the heap. */
		analysis->stage = RS_STAGE_IMAGE;
		if (reach_verdicts(answer, for_graph) < 0)
			return answer->err.code;
		analysis->types = (struct rs_types){ .heap = heap,
						     .kinds = rs_kinds,
						     .jobs = analysis->jobs,
						     .sources = &analysis->sources,
						     .states = analysis->verdicts.states };
		analysis->stage = RS_STAGE_VERDICTS;
	}
	answer->summary.allocator = heap->allocators;
	answer->summary.unchecked_heaps = heap->runtimes;
	answer->summary.blocks = heap->blocks.count;
	answer->summary.bytes = heap->blocks.bytes;
	answer->summary.unsplit_bytes = analysis->sources.unsplit_bytes;
	answer->summary.garbage_blocks = analysis->verdicts.garbage_blocks;
	answer->summary.garbage_bytes = analysis->verdicts.garbage_bytes;
	count_verdicts(&answer->summary, heap, &analysis->verdicts.heads);
	if (answer->summary.leaked_blocks > 0)
		rs_core_doubt_leaks(heap, &analysis->sources, &answer->notes);
	return RS_OK;
}

int rs_answer_need_verdicts(struct rs_answer *answer)
{
	return need_verdicts(answer, false);
}

static int need_owners(struct rs_answer *answer, bool for_graph)
{
	struct rs_analysis *analysis = answer->analysis;

	if (need_verdicts(answer, for_graph) < 0)
		return answer->err.code;
	if (analysis->stage >= RS_STAGE_OWNERS)
		return RS_OK;
	rs_owners_free(&analysis->owners);
	if (rs_owners_find(&analysis->owners, &analysis->heap, &analysis->sources,
			   &analysis->verdicts, &answer->err) < 0 ||
	    rs_locals_find(&analysis->owners, &analysis->types, &answer->err) < 0)
		return answer->err.code;
	const struct rs_runtime *runtime = analysis->heap.runtime;

	if (runtime && runtime->find_owners &&
	    (!runtime->find_owners(&analysis->owners, &analysis->heap, &analysis->types) ||
	     !rs_owners_settle(&analysis->owners)))
		return rs_fail_memory(&answer->err);
	rs_leash_expect_more(analysis->owners.count * OWNER_BYTES);
	analysis->stage = RS_STAGE_OWNERS;
	return RS_OK;
}

int rs_answer_need_owners(struct rs_answer *answer)
{
	return need_owners(answer, false);
}

static int weaken(struct rs_answer *answer)
{
	struct rs_analysis *analysis = answer->analysis;

	return rs_graph_weaken(&analysis->graph, &analysis->heap, &analysis->owners,
			       &analysis->verdicts)
		       ? RS_OK
		       : rs_fail_memory(&answer->err);
}

/* The graph as it is without types. */
static int need_draft(struct rs_answer *answer)
{
	struct rs_analysis *analysis = answer->analysis;

	if (need_owners(answer, true) < 0)
		return answer->err.code;
	if (analysis->stage >= RS_STAGE_DRAFT)
		return RS_OK;
	rs_graph_free(&analysis->graph);
	rs_progress_report(&analysis->progress, "linking", 0, 0);
	if (rs_graph_build(&analysis->graph, &analysis->links, &analysis->heap, &analysis->owners,
			   analysis->jobs, &answer->err) < 0 ||
	    weaken(answer) < 0)
		return answer->err.code;
	analysis->stage = RS_STAGE_DRAFT;
	return RS_OK;
}

static int sharpen(struct rs_answer *answer)
{
	struct rs_analysis *analysis = answer->analysis;
	const struct rs_weak_slots *stale = &analysis->types.stale;

	if (rs_types_prepare(&analysis->types, true, &answer->err) < 0)
		return answer->err.code;
	if (analysis->stage >= RS_STAGE_GRAPH)
		return RS_OK;
	for (size_t i = 0; i < stale->count; i++)
		if (!rs_array_push(&analysis->heap.weak, stale->at[i]))
			return rs_fail_memory(&answer->err);
	if (stale->count > 0 && weaken(answer) < 0)
		return answer->err.code;
	analysis->stage = RS_STAGE_GRAPH;
	return RS_OK;
}

int rs_answer_need_graph(struct rs_answer *answer)
{
	return need_draft(answer) < 0 ? answer->err.code : sharpen(answer);
}

static int find_retention(struct rs_answer *answer)
{
	struct rs_analysis *analysis = answer->analysis;

	rs_retention_free(&analysis->retention);
	return rs_retention_find(&analysis->retention, &analysis->graph, &analysis->owners,
				 &analysis->types, analysis->jobs, &analysis->progress,
				 &answer->err);
}

/* Carrying types takes as long as finding dominators, and neither can be shared out. So while one
 * thread carries, another tries the draft, which is the graph unless a stale word turns up. In a
 * streamed image they take turns, since both need the same room. */
int rs_answer_need_retention(struct rs_answer *answer)
{
	struct rs_analysis *analysis = answer->analysis;

	if (need_draft(answer) < 0)
		return answer->err.code;
	if (analysis->stage >= RS_STAGE_RETENTION)
		return RS_OK;
	bool tries = analysis->jobs > 1 && !analysis->types.of_reachable &&
		     !analysis->subject.image->store;

	if ((tries && find_retention(answer) < 0) || sharpen(answer) < 0 ||
	    ((!tries || analysis->types.stale.count > 0) && find_retention(answer) < 0))
		return answer->err.code;
	analysis->stage = RS_STAGE_RETENTION;
	return RS_OK;
}

int rs_answer_need_backtraces(struct rs_answer *answer)
{
	struct rs_analysis *analysis = answer->analysis;

	if (analysis->backtraces)
		return RS_OK;
	rs_progress_report(&analysis->progress, "unwinding", 0, 0);
	return rs_backtraces_open(&analysis->types, &analysis->backtraces, &answer->err);
}

struct rs_inquiry rs_analysis_inquiry(struct rs_analysis *analysis, const uint64_t *usage,
				      bool contents)
{
	return (struct rs_inquiry){ .heap = &analysis->heap,
				    .sources = &analysis->sources,
				    .verdicts = &analysis->verdicts,
				    .types = &analysis->types,
				    .owners = &analysis->owners,
				    .graph = &analysis->graph,
				    .retention = &analysis->retention,
				    .usage = usage,
				    .contents = contents };
}
