/* The findings of kinds `leak` and `garbage`. */
#include "libheap/findings/cycle.h"
#include "libheap/findings/kinds.h"
#include "libheap/findings/knots.h"
#include "libheap/findings/sorts.h"
#include "libheap/findings/telling.h"
#include "libheap/findings/wording.h"
#include "libheap/graph/counts.h"
#include "libheap/types/managed.h"

enum {
	SAMPLED_PARTS = 64, /* of a structure */
	SHOWN_LINKS = 4
};

/* The blocks of one link, among the sampled structures. */
struct part {
	const struct rs_link *link;
	uint64_t bytes;
};

struct study {
	struct rs_inquiry *inquiry;
	const struct rs_sort *sort;
	struct rs_finding finding;
	struct rs_telling telling;
	struct part parts[SAMPLED_PARTS];
	size_t part_count;
	uint64_t sampled_bytes;
	char cut[RS_LINK_NAME_SIZE]; /* the link that closes a cycle of counted references, or "" */
};

static void study_block(struct study *study, uint64_t start, uint64_t weight)
{
	struct rs_range block = rs_blocks_range(&study->inquiry->heap->blocks, start);
	const struct rs_link *link = rs_link_of(study->inquiry->types, start, rs_range_size(block));
	size_t i = 0;

	rs_telling_add_block(&study->telling, study->inquiry, start);
	while (i < study->part_count && study->parts[i].link != link)
		i++;
	if (i == study->part_count && i < SAMPLED_PARTS)
		study->parts[study->part_count++].link = link;
	if (i < SAMPLED_PARTS)
		study->parts[i].bytes += weight * rs_range_size(block);
	study->sampled_bytes += weight * rs_range_size(block);
}

static void study_structure(struct study *study, const struct rs_head *head)
{
	/* An odd stride does not keep meeting one member of a repeating pair. */
	size_t stride =
		head->held_blocks > SAMPLED_PARTS ? head->held_blocks / SAMPLED_PARTS | 1 : 1;

	study_block(study, head->start, 1);
	for (size_t i = 0; i < head->held_blocks; i += stride)
		study_block(study, study->inquiry->verdicts->indirect.at[head->held_at + i],
			    stride);
}

static void say_message(struct study *study)
{
	const struct rs_sort *sort = study->sort;
	const struct rs_module *library = rs_telling_library(&study->telling);
	struct rs_inquiry *inquiry = study->inquiry;
	char **message = &study->finding.message;
	bool alone = sort->all.blocks == sort->structures;

	rs_say(inquiry, message, "%s is leaked, in ", as_size(study->finding.bytes).text);
	if (sort->type->evidence > RS_BY_LOOK) {
		rs_say(inquiry, message, "%s x %s", as_number(sort->structures).text,
		       sort->type->name);
		rs_say(inquiry, &study->finding.type, "%s", sort->type->name);
		return;
	}
	rs_say(inquiry, message, "%s",
	       as_count(sort->structures, alone ? "block" : "structure").text);
	if (library)
		rs_say(inquiry, message, " of %s", library->name);
	rs_say(inquiry, message, "%s%s", alone ? library ? ", each " : " of " : ", headed by ",
	       as_size(sort->least_size).text);
	if (sort->most_size != sort->least_size)
		rs_say(inquiry, message, " to %s", as_size(sort->most_size).text);
	if (!alone)
		rs_say(inquiry, message, sort->structures == 1 ? " block" : " blocks");
}

static bool is_counted(const struct rs_sort *sort)
{
	return sort->counted * 2 > sort->heads;
}

/* Goes on with a line of evidence. */
static void say_parts(struct study *study, char **line)
{
	const struct rs_sort *sort = study->sort;
	const struct part *chief = study->parts;
	struct rs_inquiry *inquiry = study->inquiry;
	char name[RS_LINK_NAME_SIZE];

	if (sort->all.blocks == sort->structures)
		return;
	rs_say(inquiry, line, " %s %s in %s", sort->structures == 1 ? "It has" : "Each has about",
	       as_size(sort->all.bytes / sort->structures).text,
	       as_count((sort->all.blocks + sort->structures / 2) / sort->structures, "block")
		       .text);
	for (const struct part *part = chief; part < study->parts + study->part_count; part++)
		chief = part->bytes > chief->bytes ? part : chief;
	if (chief->link->type != sort->type && chief->bytes * 2 > study->sampled_bytes) {
		rs_link_name(chief->link, name);
		rs_say(inquiry, line, ", chiefly in %s", name);
	}
	rs_say(inquiry, line, ".");
}

/* Lists and trees link back too, but only counted references keep a cycle from being freed. */
static void say_cycle(struct study *study, uint64_t chief)
{
	struct rs_inquiry *inquiry = study->inquiry;
	uint64_t members[RS_CYCLE_MOST];
	size_t count = rs_cycle_find(inquiry->heap, chief, true, members);
	bool counted = study->finding.kind == RS_FINDING_GARBAGE && count > 0;
	bool mixed = false;

	for (size_t i = 0; i < count; i++) {
		const struct rs_type *type = rs_type_of_block(inquiry->types, members[i]);

		counted |= rs_counts_references(type);
		mixed |= rs_blocks_size(&inquiry->heap->blocks, members[i]) !=
			 rs_blocks_size(&inquiry->heap->blocks, chief);
	}
	if (!counted && !mixed)
		return;
	char **line = rs_evidence(inquiry, &study->finding);
	bool by_container =
		count > 2 && rs_type_of_block(inquiry->types, members[1])->role != RS_ROLE_NONE;

	rs_say(inquiry, line, counted ? "It keeps itself alive: " : "Its blocks form a cycle: ");
	for (size_t i = 0; i < rs_min(count, SHOWN_LINKS); i++) {
		char name[RS_LINK_NAME_SIZE];

		if (i > 0 && rs_type_of_block(inquiry->types, members[i])->role != RS_ROLE_NONE)
			continue;
		size_t next = i + 1;

		/* A runtime's object names its members, whichever of its parts has them. */
		while (next < count &&
		       rs_managed_whole(inquiry->types, members[next]) == members[i])
			next++;
		rs_pointer_name(inquiry->types, members[i], members[next % count], name);
		rs_say(inquiry, line, "%s -> ", name);
		/* A container's entries belong to it; it is their link back that should not count.
		 */
		if (counted && (i == 0 || by_container))
			memcpy(study->cut, name, sizeof name);
	}
	rs_say(inquiry, line, "%sitself.", count > SHOWN_LINKS ? "... -> " : "");
}

static void advise(struct study *study)
{
	const struct rs_module *library = rs_telling_library(&study->telling);
	const struct rs_sort *sort = study->sort;
	struct rs_inquiry *inquiry = study->inquiry;
	char **advice = &study->finding.advice;

	if (is_counted(sort))
		rs_say(inquiry, advice, "%s", inquiry->heap->runtime->leak_advice);
	else if (*study->cut)
		rs_say(inquiry, advice,
		       "Cut the cycle at %s: make a reference on it weak, or clear it when the "
		       "work is done.",
		       study->cut);
	else if (library && sort->type->evidence < RS_BY_DWARF)
		rs_say(inquiry, advice,
		       "Find the call into %s that makes these, and make the one that ends or "
		       "frees "
		       "them on every path.",
		       library->name);
	else
		rs_say(inquiry, advice,
		       "Find where %s made, and free %s on every path: look at early returns and "
		       "at "
		       "pointers that are overwritten.",
		       sort->structures == 1 ? "it is" : "these are",
		       sort->structures == 1 ? "it" : "them");
}

/* Gives the chief of a cycle that stands for the sort, or 0. */
static uint64_t study_samples(struct study *study)
{
	const struct rs_sort *sort = study->sort;
	const struct rs_inquiry *inquiry = study->inquiry;
	uint64_t cycle = 0;

	study->finding.address = sort->samples[0].chief;
	study->finding.path =
		inquiry->retention
			->fold_of[rs_blocks_rank(&inquiry->heap->blocks, study->finding.address)] +
		1;
	for (size_t i = rs_min(sort->heads, RS_SORT_SAMPLES); i-- > 0;) {
		study_structure(study, sort->samples[i].head);
		cycle = sort->samples[i].head->cycle ? sort->samples[i].chief : cycle;
	}
	return sort->cycles * 2 > sort->heads ? cycle : 0;
}

static void report(struct rs_inquiry *inquiry, const struct rs_sort *sort)
{
	struct study study = { .inquiry = inquiry,
			       .sort = sort,
			       .finding = { .kind = RS_FINDING_LEAK,
					    .bytes = sort->resident_bytes,
					    .count = sort->structures } };
	uint64_t cycle = study_samples(&study);
	char **line = rs_evidence(inquiry, &study.finding);
	bool one = sort->structures == 1;

	say_message(&study);
	rs_say(inquiry, line, "No pointer leads to %s any more%s.", one ? "it" : "them",
	       !is_counted(sort) ? ""
	       : one             ? ", yet it counts a reference"
				 : ", yet each counts a reference");
	say_parts(&study, line);
	rs_say_unwritten(inquiry, &study.finding, sort->all.bytes);
	if (cycle != 0)
		say_cycle(&study, cycle);
	study.finding.nameless =
		!sort->type->layout && sort->type->evidence < RS_BY_DWARF && !is_counted(sort);
	study.finding.module = rs_telling_library(&study.telling);
	if (study.finding.nameless)
		rs_tell_pointers(inquiry, &study.finding, &study.telling);
	rs_tell_text(inquiry, &study.finding, &study.telling);
	advise(&study);
	for (size_t i = 0; i < rs_min(sort->heads, RS_SORT_SAMPLES); i++)
		rs_finding_add_size(inquiry, &study.finding, sort->samples[i].chief);
	rs_inquiry_add(inquiry, study.finding);
}

void rs_find_lost(struct rs_inquiry *inquiry)
{
	RS_AUTO_FREE struct rs_sorts sorts = { 0 };

	inquiry->failed |= !rs_sorts_find(&sorts, inquiry->types, inquiry->verdicts,
					  &inquiry->verdicts->heads);
	for (size_t i = 0; !inquiry->failed && i < sorts.count; i++)
		if (sorts.at[i].resident_bytes >= inquiry->least_bytes)
			report(inquiry, &sorts.at[i]);
}

/* One collection would free all of it, so it is one finding, told by its largest sort. */
static void report_garbage(struct rs_inquiry *inquiry, const struct rs_sort *largest)
{
	const struct rs_verdicts *verdicts = inquiry->verdicts;
	/* Where references are counted, all garbage hangs from cycles. */
	bool cyclic = rs_heap_has_counts(inquiry->heap);
	struct study study = { .inquiry = inquiry,
			       .sort = largest,
			       .finding = { .kind = RS_FINDING_GARBAGE,
					    .bytes = inquiry->usage[RS_USE_GARBAGE],
					    .count = cyclic ? verdicts->garbage.count
							    : verdicts->garbage_blocks } };
	struct rs_finding *finding = &study.finding;
	uint64_t cycle = study_samples(&study);
	char **line = rs_evidence(inquiry, finding);

	rs_say(inquiry, &finding->owner, "garbage");
	rs_say(inquiry, &finding->type, "%s", largest->type->name);
	rs_say(inquiry, &finding->message, "%s is garbage that waits for the collector, in %s",
	       as_size(finding->bytes).text,
	       as_count(finding->count, cyclic ? "cycle" : "block").text);
	rs_say(inquiry, line, "%s of that hangs from %s x %s.",
	       as_size(largest->resident_bytes).text, as_number(largest->structures).text,
	       largest->type->name);
	say_parts(&study, line);
	if (cyclic && cycle != 0)
		say_cycle(&study, cycle);
	rs_tell_text(inquiry, finding, &study.telling);
	if (*study.cut)
		rs_say(inquiry, &finding->advice,
		       "Cut the cycle at %s, with a weak reference or when the work is done. ",
		       study.cut);
	rs_say(inquiry, &finding->advice, "%s",
	       inquiry->heap->runtime->garbage_advice(inquiry->heap));
	rs_inquiry_add(inquiry, *finding);
}

void rs_find_garbage(struct rs_inquiry *inquiry)
{
	RS_AUTO_FREE struct rs_sorts sorts = { 0 };
	const struct rs_sort *largest = NULL;

	if (inquiry->usage[RS_USE_GARBAGE] <
	    (inquiry->heap->traced.count > 0 ? rs_least_retained(inquiry) : inquiry->least_bytes))
		return;
	inquiry->failed |= !rs_sorts_find(&sorts, inquiry->types, inquiry->verdicts,
					  &inquiry->verdicts->garbage);
	for (size_t i = 0; !inquiry->failed && i < sorts.count; i++)
		if (!largest || sorts.at[i].resident_bytes > largest->resident_bytes)
			largest = &sorts.at[i];
	if (largest)
		report_garbage(inquiry, largest);
}
