/* Free memory that a few blocks keep an allocator from giving back: a finding for each allocator.
 */
#include "libheap/findings/kinds.h"
#include "libheap/findings/units.h"
#include "libheap/findings/wording.h"

enum {
	FREE_PER_USED = 2, /* in a unit that counts as pinned; headers and rounding take less */
	NAMED_FOLDS = 2,
	LEAST_NAMED_PART = 10
};

struct share {
	uint64_t free_bytes;
	uint64_t blocks;
	uint64_t sample;
};

struct tally {
	const struct rs_keeper *keeper;
	struct share *shares; /* by fold */
	struct share all;
	uint64_t units;
	uint64_t used_bytes;
};

struct tallies {
	RS_ARRAY_OF(struct tally);
	struct rs_inquiry *inquiry;
};

static struct tally *tally_of(struct tallies *tallies, const struct rs_keeper *keeper)
{
	for (size_t i = 0; i < tallies->count; i++)
		if (tallies->at[i].keeper == keeper)
			return &tallies->at[i];
	struct tally tally = { .keeper = keeper,
			       .shares = calloc(tallies->inquiry->retention->count,
						sizeof *tally.shares) };

	if (tally.shares && rs_array_push(tallies, tally))
		return &tallies->at[tallies->count - 1];
	free(tally.shares);
	tallies->inquiry->failed = true;
	return NULL;
}

static uint64_t next_in(const struct rs_blocks *blocks, struct rs_range range, uint64_t block)
{
	return rs_blocks_next(blocks,
			      (struct rs_range){ rs_max(range.start, block + 1), range.end });
}

/* A unit's free bytes are shared equally among the blocks in it. */
static void count_unit(void *context, const struct rs_unit *unit)
{
	struct tallies *tallies = context;
	const struct rs_blocks *blocks = &tallies->inquiry->heap->blocks;

	if (unit->used_bytes == 0 || unit->free_bytes < FREE_PER_USED * unit->used_bytes)
		return;
	struct tally *tally = tally_of(tallies, unit->release->keeper);
	uint64_t first = rs_blocks_find(blocks, unit->range.start);
	uint64_t count = 0;

	first = first != 0 ? first : rs_blocks_next(blocks, unit->range);
	for (uint64_t block = first; block != 0; block = next_in(blocks, unit->range, block))
		count++;
	if (!tally || count == 0)
		return;
	tally->units++;
	tally->used_bytes += unit->used_bytes;
	tally->all.free_bytes += unit->free_bytes;
	for (uint64_t block = first; block != 0; block = next_in(blocks, unit->range, block)) {
		struct share *share =
			&tally->shares[tallies->inquiry->retention
					       ->fold_of[rs_blocks_rank(blocks, block)]];
		bool is_new = block != tally->all.sample; /* it may reach in from the last unit */

		share->free_bytes += unit->free_bytes / count;
		share->blocks += is_new;
		tally->all.blocks += is_new;
		share->sample = tally->all.sample = block;
	}
}

static size_t largest_share(const struct tally *tally, size_t folds)
{
	size_t largest = 0;

	for (size_t i = 1; i < folds; i++)
		if (tally->shares[i].free_bytes > tally->shares[largest].free_bytes)
			largest = i;
	return largest;
}

static void tell_share(struct rs_inquiry *inquiry, struct rs_finding *finding, struct share share,
		       const struct rs_fold *fold)
{
	bool leaked = inquiry->owners->at[fold->owner].tier >= RS_TIER_LEAKED;
	char trail[RS_TRAIL_SIZE];

	rs_fold_trail(inquiry->retention, inquiry->owners, fold, trail);
	rs_say(inquiry, rs_evidence(inquiry, finding), "%s is held by %s x %.*s, %s%s.",
	       as_size(share.free_bytes).text, as_number(share.blocks).text,
	       rs_plain_length(fold->type), fold->type->name,
	       leaked ? "which nothing reaches" : "kept by ", leaked ? "" : trail);
	if (finding->address != 0)
		return;
	finding->address = share.sample;
	rs_finding_add_size(inquiry, finding, share.sample);
	finding->path = (uint32_t)(fold - inquiry->retention->at) + 1;
	rs_say(inquiry, &finding->type, "%s", fold->type->name);
	if (leaked) {
		rs_say(inquiry, &finding->advice,
		       "Free the leaked blocks, which `rootscan leaks` lists.");
		return;
	}
	rs_say(inquiry, &finding->owner, "%s", trail);
	if (share.free_bytes >= finding->bytes / 2)
		rs_say(inquiry, &finding->message, ", chiefly those of %s", trail);
}

static void report(struct rs_inquiry *inquiry, struct tally *tally)
{
	const struct rs_keeper *keeper = tally->keeper;
	struct rs_finding finding = { .kind = RS_FINDING_PINNED,
				      .bytes = tally->all.free_bytes,
				      .count = tally->all.blocks };

	rs_say(inquiry, &finding.message, "%s is free, but pinned by %s in use",
	       as_size(finding.bytes).text, as_count(finding.count, "block").text);
	for (int i = 0; i < NAMED_FOLDS; i++) {
		size_t index = largest_share(tally, inquiry->retention->count);

		if (i == 0 || tally->shares[index].free_bytes >= finding.bytes / LEAST_NAMED_PART)
			tell_share(inquiry, &finding, tally->shares[index],
				   &inquiry->retention->at[index]);
		tally->shares[index].free_bytes = 0;
	}
	rs_say(inquiry, rs_evidence(inquiry, &finding),
	       "Only %s is in use in %s, but %s gives each %s back only when all of it is free.",
	       as_size(tally->used_bytes).text, as_count(tally->units, keeper->unit).text,
	       keeper->name, keeper->unit);
	if (!finding.advice)
		rs_say(inquiry, &finding.advice,
		       "A trim cannot help. Copy these blocks to new ones after a burst, or "
		       "allocate them apart from the short-lived ones: %s.",
		       keeper->apart);
	rs_inquiry_add(inquiry, finding);
}

void rs_find_pinned(struct rs_inquiry *inquiry)
{
	RS_AUTO_FREE struct tallies tallies = { .inquiry = inquiry };

	rs_units_visit(inquiry, count_unit, &tallies);
	for (size_t i = 0; i < tallies.count; i++) {
		if (tallies.at[i].all.free_bytes >= inquiry->least_bytes)
			report(inquiry, &tallies.at[i]);
		free(tallies.at[i].shares);
	}
}
