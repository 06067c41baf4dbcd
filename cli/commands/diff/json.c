/* The report of `rootscan diff` as JSON Lines. */
#include "cli/show/json.h"
#include "cli/commands/diff/report.h"
#include "cli/output/jsonl.h"
#include "cli/output/names.h"
#include "cli/output/output.h"

static void put_group(const struct rootscan_group *group)
{
	if (!group)
		return;
	jsonl_string("state", state_name(group->state));
	jsonl_number("size", group->size);
	jsonl_string("shape", group->shape);
	jsonl_bool("cycle", group->cycle);
	if (*group->type)
		jsonl_string("block_type", group->type);
}

static void show_notes(const struct notes *notes, const char *side)
{
	for (size_t i = 0; i < notes->count; i++) {
		show_json_begin(ROOTSCAN_RECORD_NOTE, &notes->at[i]);
		if (side)
			jsonl_string("side", side);
		jsonl_end();
	}
}

static void show_ranking(const struct ranking *ranking)
{
	for (size_t i = 0; i < ranking->changes.count && !output_failed(); i++) {
		const struct change *change = &ranking->changes.at[i];

		jsonl_begin("growth");
		jsonl_string("by", ranking->by);
		jsonl_string("name", change->new.name);
		put_group(change->new.group);
		jsonl_signed("bytes_change", bytes_change(change));
		jsonl_signed("blocks_change", blocks_change(change));
		jsonl_number("old_bytes", change->old.bytes);
		jsonl_number("old_blocks", change->old.blocks);
		jsonl_number("new_bytes", change->new.bytes);
		jsonl_number("new_blocks", change->new.blocks);
		jsonl_end();
	}
}

static void show_new_leaks(const struct new_leaks *leaks)
{
	for (size_t i = 0; i < leaks->groups.count && !output_failed(); i++) {
		const struct change *change = &leaks->groups.at[i];

		jsonl_begin("new_leak");
		jsonl_string("name", change->new.name);
		put_group(change->new.group);
		jsonl_signed("bytes", bytes_change(change));
		jsonl_signed("blocks", blocks_change(change));
		jsonl_end();
	}
	for (size_t i = 0; i < leaks->blocks.count && !output_failed(); i++) {
		struct rootscan_block block = leaks->blocks.at[i];

		block.group = 0; /* no record here has that id */
		show_json_begin(ROOTSCAN_RECORD_BLOCK, &block);
		jsonl_end();
	}
}

static void put_side(const struct side *side)
{
	jsonl_begin_object(side->label);
	jsonl_string("target", side->target);
	jsonl_bool("complete", side->summary.complete);
	jsonl_number("pid", (uint64_t)side->summary.pid);
	jsonl_string("name", side->summary.name);
	show_json_footprint(&side->summary);
	jsonl_end_object();
}

void diff_show_json(const struct diff_report *report)
{
	const struct side *old = report->old, *new = report->new;

	show_notes(&old->notes, old->label);
	show_notes(&new->notes, new->label);
	show_notes(&report->warnings, NULL);
	for (size_t i = 0; i < report->causes.count; i++) {
		show_json_cause(&report->causes, &report->causes.at[i]);
		jsonl_end();
	}
	for (size_t i = 0; i < report->ranking_count; i++)
		show_ranking(&report->rankings[i]);
	show_new_leaks(&report->leaks);
	jsonl_begin("summary");
	jsonl_bool("complete", report->complete);
	jsonl_string("matched_by", report->leaks.by_address ? "address" : "group");
	jsonl_signed("bytes_change", (int64_t)(new->summary.bytes - old->summary.bytes));
	jsonl_signed("blocks_change", (int64_t)(new->summary.blocks - old->summary.blocks));
	jsonl_number("new_leaked_bytes", report->leaks.total_bytes);
	jsonl_number("new_leaked_blocks", report->leaks.total_blocks);
	put_side(old);
	put_side(new);
	jsonl_end();
}
