/* The answer to SHOW. */
#include "analyser/analysis.h"
#include "libheap/contents/object.h"

enum {
	DEFAULT_LIMIT = 32
};

static int put_member(void *answer, const struct rootscan_member *row)
{
	return rs_answer_put(answer, ROOTSCAN_RECORD_MEMBER, row);
}

static int send_object(struct rs_answer *answer, const struct rs_object *object)
{
	const struct rs_analysis *analysis = answer->analysis;
	struct rootscan_object record = { .kind = object->kind,
					  .address = object->range.start,
					  .size = rs_range_size(object->range),
					  .type = object->type,
					  .owner = object->variable,
					  .place = object->place };
	char trail[RS_TRAIL_SIZE];

	if (object->kind == ROOTSCAN_OBJECT_BLOCK) {
		uint32_t rank = rs_blocks_rank(&analysis->heap.blocks, object->range.start);

		rs_fold_trail(&analysis->retention, &analysis->owners,
			      rs_retention_fold_of(&analysis->retention, rank), trail);
		record.owner = trail;
		record.state = analysis->verdicts.states[rank];
		record.reason = rs_verdicts_reason(&analysis->verdicts, rank);
	}
	return rs_answer_put(answer, ROOTSCAN_RECORD_OBJECT, &record);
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

	if (rs_answer_need_retention(answer) < 0 ||
	    rs_object_find(&object, listing.types, opts->address, &answer->err) < 0 ||
	    send_object(answer, &object) < 0)
		return answer->err.code;
	rs_object_list(&listing, &object);
	return listing.types->failed ? rs_fail_memory(&answer->err) : listing.status;
}
