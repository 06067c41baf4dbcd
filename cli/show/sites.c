#include "cli/show/sites.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/map.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/session/session.h"
#include "cli/show/backtrace.h"
#include "cli/show/text.h"

enum {
	INDENT = 5
};

static const struct section {
	const char *title;
	uint64_t states;
} sections[] = {
	{ "Leaked", STATE(LEAKED) },
	{ "Still in use", STATE(REACHABLE) | STATE(POSSIBLE) },
	{ "Held only by leaks", STATE(INDIRECT) },
	{ "Waiting for the collector", STATE(GARBAGE) },
};

/* Sites that differ only in callers that are not shown. */
struct entry {
	struct rootscan_site all; /* the largest, with the figures of all */
	uint64_t stacks;
};

struct entries {
	RS_ARRAY_OF(struct entry);
};

void sites_take(const struct rootscan_record *record, void *view)
{
	struct sites *sites = view;

	if (record->type == ROOTSCAN_RECORD_SITE)
		copies_push(&sites->copies, sites, record);
	else if (record->type == ROOTSCAN_RECORD_NOTE)
		copies_push(&sites->copies, &sites->notes, record);
	else if (record->type == ROOTSCAN_RECORD_SUMMARY)
		sites->summary =
			*(const struct rootscan_summary *)copies_keep(&sites->copies, record);
}

void sites_free(struct sites *sites)
{
	rs_array_free(sites);
	rs_array_free(&sites->notes);
	copies_free(&sites->copies);
}

/* Equal for sites that would read the same. */
static char *key_of(const struct rootscan_site *site, uint64_t depth)
{
	struct shown_callers shown = shown_callers_of(&site->stack, depth);
	char *key = NULL;
	size_t size;
	FILE *stream = must_get(open_memstream(&key, &size));

	fputs(site->message, stream);
	for (size_t i = shown.first; i < shown.end; i++) {
		const struct rootscan_caller *caller = &site->stack.callers[i];

		fprintf(stream, "\n%s:%" PRIx64, site->stack.names + caller->file,
			caller->line ? caller->line : caller->address);
	}
	need_memory(!ferror(stream) && fclose(stream) == 0);
	return key;
}

static void add_figures(struct rootscan_site *sum, const struct rootscan_site *site)
{
	sum->blocks += site->blocks;
	sum->estimated_blocks += site->estimated_blocks;
	sum->estimated_bytes += site->estimated_bytes;
	sum->least_size = rs_min(sum->least_size, site->least_size);
	sum->greatest_size = rs_max(sum->greatest_size, site->greatest_size);
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct rootscan_site *a = &((const struct entry *)left)->all;
	const struct rootscan_site *b = &((const struct entry *)right)->all;

	return a->estimated_bytes != b->estimated_bytes
		       ? rs_compare(b->estimated_bytes, a->estimated_bytes)
		       : strcmp(a->message, b->message);
}

static struct entries entries_of(const struct sites *sites, uint64_t states, uint64_t depth)
{
	RS_CLEANUP(rs_map_free) struct rs_map places = { 0 };
	struct entries entries = { 0 };

	for (const struct rootscan_site *site = sites->at; site < rs_array_end(sites); site++) {
		if (site->state >= 64 || !(states & ROOTSCAN_STATE_BIT(site->state)))
			continue;
		RS_AUTO_FREE char *key = key_of(site, depth);
		const size_t *place = rs_map_find(&places, key, strlen(key));

		if (place) {
			add_figures(&entries.at[*place].all, site);
			entries.at[*place].stacks++;
			continue;
		}
		must_get(rs_map_add(&places, key, strlen(key), &entries.count, sizeof *place));
		need_memory(rs_array_push(&entries, ((struct entry){ *site, 1 })));
	}
	rs_array_sort(&entries, compare_largest_first);
	return entries;
}

static const char *about(const struct rootscan_site *site)
{
	return site->estimated_blocks == site->blocks ? "" : "about ";
}

static void put_sizes(uint64_t least, uint64_t greatest)
{
	if (least != greatest)
		printf("%s to ", as_number(least).text);
	put_string(as_count(greatest, "byte").text);
}

static void show_entry(const struct entry *entry, size_t place, uint64_t depth)
{
	const struct rootscan_site *site = &entry->all;

	printf("%*zu. ", INDENT - 2, place + 1);
	text_style(site->state == ROOTSCAN_STATE_LEAKED ? STYLE_WARNING : STYLE_HEADING);
	text_print("%s %s", as_size(site->estimated_bytes).text, site->message);
	text_style(STYLE_PLAIN);
	printf("\n%*s%s%s of ", INDENT, "", about(site),
	       as_count(site->estimated_blocks, "block").text);
	put_sizes(site->least_size, site->greatest_size);
	if (*about(site))
		printf(", judging by %s", as_count(site->blocks, "sample").text);
	if (entry->stacks > 1)
		printf(", from %s", as_count(entry->stacks, "stack").text);
	put_char('\n');
	show_backtrace(&site->stack, depth, INDENT);
}

static void show_section(const struct sites *sites, const struct section *section,
			 const struct sites_view *view)
{
	RS_AUTO_FREE struct entries entries = entries_of(sites, section->states, view->depth);
	size_t shown = rs_min(entries.count, view->top);
	uint64_t other_bytes = 0;

	if (entries.count > 0)
		text_heading(section->title);
	for (size_t i = 0; i < shown; i++)
		show_entry(&entries.at[i], i, view->depth);
	for (size_t i = shown; i < entries.count; i++)
		other_bytes += entries.at[i].all.estimated_bytes;
	if (shown < entries.count)
		text_line("%*sNot shown: %s with %s; see --top all.", INDENT, "",
			  as_count(entries.count - shown, "more place").text,
			  as_size(other_bytes).text);
}

static double percent(uint64_t part, uint64_t whole)
{
	return (double)rs_min(part, whole) * 100 / (double)rs_max(whole, 1);
}

static void show_headline(const struct rootscan_summary *watch, const struct sites_view *view)
{
	show_process_name(watch);
	printf("watched for %s", as_duration(watch->watched_us).text);
	text_style(STYLE_PLAIN);
	text_line(", at a cost of %.1f%% of its time (allocator: %s)",
		  percent(watch->cost_us, watch->watched_us), watch->allocator);
	printf("Sampled %s", as_count(watch->sampled_allocations, "allocation").text);
	if (view->sizes.end) {
		put_string(" of ");
		put_sizes(view->sizes.start, view->sizes.end);
	}
	printf(" in %.1f%% of that time; %s of those blocks still exist%s",
	       percent(watch->sampled_us, watch->watched_us), as_number(watch->sampled_blocks).text,
	       watch->sampled_blocks == 1 ? "s" : "");
	if (watch->dropped_samples)
		printf(", and %s could not be followed", as_number(watch->dropped_samples).text);
	put_string(".\n");
}

static void advise_on_nothing(const struct rootscan_summary *watch, const struct sites_view *view)
{
	bool saw_all = percent(watch->sampled_us, watch->watched_us) >= 90;

	put_char('\n');
	if (watch->sampled_allocations > 0)
		put_string("No sampled block is left. ");
	else
		printf("No allocation%s was sampled. ", view->sizes.end ? " of that size" : "");
	if (!saw_all)
		puts("To catch a rare allocation, raise --for or --budget.");
	else
		printf("Watch while it does the work that makes it grow%s.\n",
		       view->sizes.end ? ", or leave out --size" : ", or raise --for");
}

static void advise_on_lines(const struct rootscan_backtrace *stack)
{
	if (stack->blamed >= stack->caller_count)
		return;
	const struct rootscan_caller *caller = &stack->callers[stack->blamed];

	if (caller->line == 0 && stack->names[caller->module] && caller->address)
		text_line("For the first line, run `addr2line -fie FILE 0x%" PRIx64
			  "` on an unstripped copy of %s.",
			  caller->module_offset, basename(stack->names + caller->module));
}

/* The heap's verdicts cover all of its blocks, whenever they were allocated. */
static void show_conclusion(const struct sites *sites)
{
	const struct rootscan_summary *heap = &sites->summary;
	const struct rootscan_site *largest = NULL;
	uint64_t seen_bytes = 0;

	for (const struct rootscan_site *site = sites->at; site < rs_array_end(sites); site++)
		if (site->state == ROOTSCAN_STATE_LEAKED ||
		    site->state == ROOTSCAN_STATE_INDIRECT) {
			largest = largest ? largest : site;
			seen_bytes += site->estimated_bytes;
		}
	if (heap->leaked_blocks && !largest)
		printf("Its leaks are older than this watch, or too rare for its samples: "
		       "`rootscan "
		       "leaks %d` lists them.\n",
		       heap->pid);
	text_style(heap->leaked_blocks || !heap->complete ? STYLE_WARNING : STYLE_HEADING);
	if (!heap->leaked_blocks)
		printf("No leaks %s, new or old",
		       heap->suppressed_blocks ? "but suppressed ones" : "found");
	else
		printf("%s leaked in %s in all, ", as_size(heap->leaked_bytes).text,
		       as_count(heap->leaked_blocks, "block").text);
	if (largest)
		printf("about %s of it at the lines above",
		       as_size(rs_min(seen_bytes, heap->leaked_bytes)).text);
	else if (heap->leaked_blocks)
		put_string("none of them at a known line");
	show_caveats(heap->unchecked_heaps, heap->complete);
	text_style(STYLE_PLAIN);
	put_char('\n');
}

void show_sites(const struct sites *sites, const struct sites_view *view)
{
	show_headline(&sites->summary, view);
	for (size_t i = 0; i < RS_COUNT(sections); i++)
		show_section(sites, &sections[i], view);
	if (sites->summary.sampled_blocks == 0)
		advise_on_nothing(&sites->summary, view);
	else
		put_char('\n');
	for (size_t i = 0; i < sites->notes.count; i++)
		show_note(&sites->notes.at[i]);
	if (sites->count > 0)
		advise_on_lines(&sites->at[0].stack);
	show_capture_cost(&sites->summary);
	show_conclusion(sites);
}
