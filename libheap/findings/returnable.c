/* Free memory that an allocator could give back: a finding for each way to make it. */
#include "libheap/findings/kinds.h"
#include "libheap/findings/units.h"

struct tally {
	const struct rs_release *release;
	uint64_t bytes;
	uint64_t runs;
	uint64_t run_end; /* of the last one */
	uint64_t run_bytes;
	uint64_t longest;
};

struct tallies {
	RS_ARRAY_OF(struct tally);
	struct rs_inquiry *inquiry;
};

static bool has_block_nearby(const struct rs_blocks *blocks, const struct rs_unit *unit)
{
	for (uint64_t gap = RS_WORD; gap <= unit->release->keeper->margin; gap += RS_WORD)
		if (rs_blocks_find(blocks, unit->range.start - gap) != 0 ||
		    rs_blocks_find(blocks, unit->range.end + gap - RS_WORD) != 0)
			return true;
	return false;
}

static void count_unit(void *context, const struct rs_unit *unit)
{
	struct tallies *tallies = context;
	size_t i = 0;

	if (unit->used_bytes > 0 || has_block_nearby(&tallies->inquiry->heap->blocks, unit))
		return;
	while (i < tallies->count && tallies->at[i].release != unit->release)
		i++;
	if (i == tallies->count &&
	    !rs_array_push(tallies, (struct tally){ .release = unit->release })) {
		tallies->inquiry->failed = true;
		return;
	}
	struct tally *tally = &tallies->at[i];

	if (unit->range.start != tally->run_end) {
		tally->runs++;
		tally->run_bytes = 0;
	}
	tally->run_end = unit->range.end;
	tally->run_bytes += unit->free_bytes;
	tally->bytes += unit->free_bytes;
	tally->longest = rs_max(tally->longest, tally->run_bytes);
}

static void report(struct rs_inquiry *inquiry, const struct tally *tally)
{
	struct rs_finding finding = { .kind = RS_FINDING_RETURNABLE,
				      .bytes = tally->bytes,
				      .count = tally->runs };

	rs_say(inquiry, &finding.message,
	       "%s is free but still resident, in %s that %s could give back%s",
	       as_size(tally->bytes).text, as_count(tally->runs, "run").text,
	       tally->release->keeper->name,
	       tally->release->is_cached ? " but for its caches" : "");
	rs_say(inquiry, rs_evidence(inquiry, &finding),
	       "This is no leak: the program has freed it.");
	if (tally->runs > 1)
		rs_say(inquiry, &finding.evidence, " The longest run has %s.",
		       as_size(tally->longest).text);
	rs_say(inquiry, rs_evidence(inquiry, &finding), "%s", tally->release->why_not_yet);
	rs_say(inquiry, &finding.advice, "%s", tally->release->advice);
	rs_inquiry_add(inquiry, finding);
}

void rs_find_returnable(struct rs_inquiry *inquiry)
{
	RS_AUTO_FREE struct tallies tallies = { .inquiry = inquiry };

	rs_units_visit(inquiry, count_unit, &tallies);
	for (size_t i = 0; i < tallies.count; i++)
		if (tallies.at[i].bytes >= inquiry->least_bytes)
			report(inquiry, &tallies.at[i]);
}
