/* The answer to SHOW. */
#include "analyser/analysis.h"
#include "libheap/contents/object.h"
#include "libheap/types/managed.h"
#include "libheap/types/steps.h"

enum {
	DEFAULT_LIMIT = 32
};

static int put_member(void *answer, const struct rootscan_member *row)
{
	return rs_answer_put(answer, ROOTSCAN_RECORD_MEMBER, row);
}

static int send_object(struct rs_answer *answer, const struct rs_object *object, bool contents)
{
	struct rs_analysis *analysis = answer->analysis;
	struct rootscan_object record = { .kind = object->kind,
					  .address = object->range.start,
					  .size = rs_range_size(object->range),
					  .type = object->type,
					  .owner = object->variable,
					  .place = object->place };
	char trail[RS_TRAIL_SIZE];

	if (object->kind == ROOTSCAN_OBJECT_BLOCK) {
		uint32_t rank = rs_blocks_rank(&analysis->heap.blocks, object->range.start);

		if (!rs_block_spell(&analysis->types, &analysis->graph, &analysis->owners, rank,
				    contents, trail, sizeof trail))
			rs_fold_trail(&analysis->retention, &analysis->owners,
				      rs_retention_fold_of(&analysis->retention, rank), trail);
		if (rs_managed_object(&analysis->types, record.address))
			record.address = rs_blocks_origin(&analysis->heap.blocks, record.address);
		record.owner = trail;
		record.state = analysis->verdicts.states[rank];
		record.reason = rs_verdicts_reason(&analysis->verdicts, rank);
	}
	return rs_answer_put(answer, ROOTSCAN_RECORD_OBJECT, &record);
}

/* Variables and plain memory need no allocator. */
static int need_types(struct rs_answer *answer)
{
	struct rs_analysis *analysis = answer->analysis;
	const struct rs_heap *heap = &analysis->heap;

	if (rs_answer_need_sources(answer) < 0)
		return answer->err.code;
	if (heap->unreadable.code == RS_OK)
		return rs_answer_need_retention(answer);
	if (!analysis->types.heap) {
		analysis->no_blocks = (struct rs_heap){ .subject = heap->subject,
							.mirror = heap->mirror,
							.blocks.mirror = heap->mirror };
		analysis->types = (struct rs_types){ .heap = &analysis->no_blocks,
						     .kinds = rs_kinds,
						     .sources = &analysis->sources };
	}
	rs_notes_remark(&answer->notes, "heap-unread",
			"no block is told from the memory around it, since %.*s",
			(int)strcspn(heap->unreadable.message, ";"), heap->unreadable.message);
	return rs_types_prepare(&analysis->types, false, &answer->err);
}

int rs_answer_show(struct rs_answer *answer, const struct rootscan_show_opts *opts)
{
	struct rs_listing listing = { .types = &answer->analysis->types,
				      .focus = opts->address,
				      .limit = opts->limit ? opts->limit : DEFAULT_LIMIT,
				      .contents = !(opts->flags & ROOTSCAN_ASK_NO_CONTENTS),
				      .put = put_member,
				      .context = answer };
	struct rs_object object;

	if (need_types(answer) < 0 ||
	    rs_object_find(&object, listing.types, opts->address, &answer->err) < 0 ||
	    send_object(answer, &object, listing.contents) < 0)
		return answer->err.code;
	rs_object_list(&listing, &object);
	return listing.types->failed ? rs_fail_memory(&answer->err) : listing.status;
}
