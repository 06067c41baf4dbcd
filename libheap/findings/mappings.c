/* Memory that the program has mapped itself, and lost. */
#include <inttypes.h>

#include "libheap/findings/area_tally.h"
#include "libheap/findings/kept_areas.h"
#include "libheap/findings/kinds.h"

static void advise_on_lost(struct rs_inquiry *inquiry, struct rs_finding *finding,
			   enum rs_backing backing, bool by_leaks)
{
	rs_say(inquiry, &finding->advice, "%s",
	       by_leaks ? "Only leaked blocks point to it: call munmap where they should be freed. "
			  "`rootscan leaks` lists them."
	       : backing != RS_ANONYMOUS
		       ? "Call munmap on every path once the work is done; closing the descriptor "
			 "or "
			 "removing the file unmaps nothing."
		       : "Call munmap on every path, with the whole length that mmap was given. "
			 "`strace -k -e trace=mmap,munmap` shows who maps it.");
}

static void report_lost(struct rs_inquiry *inquiry, const struct rs_areas *areas,
			enum rs_backing backing)
{
	const struct rs_image *image = inquiry->heap->subject->image;
	struct rs_area_tally all = { 0 };
	struct rs_area_tally merged = { 0 };
	struct rs_area_tally by_leaks = { 0 };

	for (const struct rs_area *area = areas->at; area < rs_array_end(areas); area++) {
		struct rs_range lost = { area->range.start, area->kept_from };

		if (rs_backing_of(area->mapping) != backing)
			continue;
		rs_area_tally_add(&all, image, area, lost);
		if (lost.end < area->range.end)
			rs_area_tally_add(&merged, image, area, lost);
		rs_area_tally_add(&by_leaks, image, area,
				  (struct rs_range){ area->leaked_at, lost.end });
	}
	struct rs_finding finding = { .kind = RS_FINDING_MAPPINGS,
				      .bytes = rs_area_tally_resident(image, &all),
				      .count = all.ranges };
	bool unsure = merged.size > all.size / 2;

	if (!all.mapping || finding.bytes < inquiry->least_bytes)
		return;
	rs_say(inquiry, &finding.message,
	       "%s%s is %slost in %s that the program mapped and no longer points to",
	       backing == RS_DISK_FILE ? "At least " : "", as_size(finding.bytes).text,
	       unsure ? "probably " : "", as_count(all.ranges, "range").text);
	rs_say(inquiry, rs_evidence(inquiry, &finding), "%s %s at 0x%" PRIx64,
	       all.ranges > 1 ? "The largest is" : "It is",
	       as_size(rs_range_size(all.largest)).text, all.largest.start);
	if (backing != RS_ANONYMOUS)
		rs_say(inquiry, &finding.evidence, ", of %.300s.", all.mapping->name);
	else
		rs_say(inquiry, &finding.evidence, "%s.",
		       unsure ? ", just below memory in use, with which the kernel has merged it"
			      : "; the kernel merges neighbours, so that may be many calls of "
				"mmap");
	struct rs_sampler sampler = { .bytes = backing == RS_DISK_FILE ? all.size : all.bytes };

	for (const struct rs_area *area = areas->at; area < rs_array_end(areas); area++)
		if (rs_backing_of(area->mapping) == backing)
			rs_sample_pages(&sampler, inquiry->heap,
					(struct rs_range){ area->range.start, area->kept_from });
	rs_tell_text(inquiry, &finding, &sampler.telling);
	rs_tell_pointers(inquiry, &finding, &sampler.telling);
	advise_on_lost(inquiry, &finding, backing, by_leaks.size > all.size / 2);
	rs_inquiry_add(inquiry, finding);
}

/* Looking for pointers takes a pass over all memory. */
static bool may_matter(const struct rs_inquiry *inquiry, const struct rs_areas *areas)
{
	const struct rs_image *image = inquiry->heap->subject->image;
	struct rs_area_tally tallies[RS_BACKINGS] = { 0 };

	for (const struct rs_area *area = areas->at; area < rs_array_end(areas); area++)
		rs_area_tally_add(&tallies[rs_backing_of(area->mapping)], image, area, area->range);
	for (size_t i = 0; i < RS_BACKINGS; i++)
		if (rs_area_tally_resident(image, &tallies[i]) >= inquiry->least_bytes)
			return true;
	return false;
}

void rs_find_mappings(struct rs_inquiry *inquiry)
{
	RS_CLEANUP(rs_areas_free) struct rs_areas areas = { 0 };

	inquiry->failed |= !rs_areas_list(&areas, inquiry->heap);
	if (inquiry->failed || !may_matter(inquiry, &areas))
		return;
	inquiry->failed = !rs_areas_mark(&areas, inquiry);
	for (enum rs_backing backing = RS_ANONYMOUS; backing < RS_BACKINGS; backing++)
		report_lost(inquiry, &areas, backing);
	rs_report_kept_areas(inquiry, &areas);
}
