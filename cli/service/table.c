#include "cli/service/table.h"

#include "base/util.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/service/visit.h"
#include "cli/show/total.h"

enum {
	PID_WIDTH = 8,
	WIDTH = 11,
	COMMAND_WIDTH = 60
};

static void add_figures(struct rootscan_summary *sum, const struct rootscan_summary *one)
{
	static const size_t summed[] = {
#define AT(name) offsetof(struct rootscan_summary, name)
#define BOTH(verdict) AT(verdict##blocks), AT(verdict##bytes)
		BOTH(),           BOTH(leaked_),     BOTH(indirect_), BOTH(possible_),
		BOTH(reachable_), BOTH(suppressed_), BOTH(garbage_),  AT(interrupted_waits)
	};

	for (size_t i = 0; i < RS_COUNT(summed); i++)
		*(uint64_t *)(void *)((char *)sum + summed[i]) +=
			*(const uint64_t *)(const void *)((const char *)one + summed[i]);
	sum->pause_us = rs_max(sum->pause_us, one->pause_us);
	sum->captured_at_us = rs_max(sum->captured_at_us, one->captured_at_us);
	sum->snapshot = one->snapshot;
	if (*one->unchecked_heaps)
		sum->unchecked_heaps = one->unchecked_heaps;
}

struct service_sums service_sum(const struct members *members)
{
	struct service_sums sums = {
		.figures = { .complete = true, .snapshot = "", .unchecked_heaps = "" }
	};

	for (size_t i = 0; i < members->count; i++) {
		const struct member *member = &members->at[i];

		sums.checked += member->fate == MEMBER_CHECKED;
		sums.leaking += member->figures.leaked_blocks > 0;
		sums.ended += member->fate == MEMBER_ENDED;
		sums.unchecked += member->fate > MEMBER_ENDED;
		sums.unknown_pss += member->fate != MEMBER_ENDED && member->pss_bytes == 0;
		sums.rss_bytes += member->figures.resident_bytes;
		/* Also of one that has ended since, or a part of what it shared would be missing.
		 */
		sums.figures.resident_bytes +=
			member->pss_bytes ? member->pss_bytes : member->figures.resident_bytes;
		sums.figures.complete &= !member_is_gap(member);
		if (member->fate == MEMBER_CHECKED)
			add_figures(&sums.figures, &member->figures);
	}
	return sums;
}

static void put_size(uint64_t bytes, bool known)
{
	printf("%*s", WIDTH, known ? as_size(bytes).text : "-");
}

static void put_figures(uint64_t rss_bytes, const struct rootscan_summary *figures)
{
	put_size(rss_bytes, true);
	put_size(figures->bytes, true);
	text_style(figures->leaked_bytes ? STYLE_WARNING : STYLE_PLAIN);
	put_size(figures->leaked_bytes, true);
	text_style(STYLE_PLAIN);
}

static void show_row(const struct member *member)
{
	printf("%*d", PID_WIDTH, member->listed.pid);
	put_size(member->pss_bytes, member->pss_bytes > 0);
	if (member->fate == MEMBER_CHECKED) {
		put_figures(member->figures.resident_bytes, &member->figures);
	} else {
		text_style(member_is_gap(member) ? STYLE_WARNING : STYLE_FAINT);
		printf("%*s", 3 * WIDTH, member_fate_words(member));
		text_style(STYLE_PLAIN);
	}
	text_print("  %.*s%s", COMMAND_WIDTH, member->command,
		   strlen(member->command) > COMMAND_WIDTH ? "..." : "");
	if (member->fate == MEMBER_CHECKED && member_is_gap(member))
		text_styled(STYLE_WARNING, "  (incomplete)");
	put_char('\n');
}

static int largest_first(const void *left, const void *right)
{
	const struct member *one = left, *other = right;
	int order = rs_compare(other->pss_bytes, one->pss_bytes);

	return order ? order : one->listed.pid - other->listed.pid;
}

static void show_headline(const char *name, const struct members *members,
			  const struct service_sums *sums)
{
	text_style(STYLE_HEADING);
	text_print("Service \"%s\": %s", name, as_processes(members->count).text);
	if (sums->figures.resident_bytes)
		printf(", %s resident", as_size(sums->figures.resident_bytes).text);
	text_style(STYLE_PLAIN);
	if (sums->unknown_pss)
		printf("; the shares of %s are unknown, so run as root for a true total",
		       as_number(sums->unknown_pss).text);
	else
		put_string(" with shared pages counted once");
	put_string("\n\n");
}

void show_service_table(const char *name, const struct members *members, uint64_t most_rows)
{
	const struct service_sums sums = service_sum(members);
	RS_AUTO_FREE struct members sorted = { 0 }; /* they borrow their texts */

	for (size_t i = 0; i < members->count; i++)
		need_memory(rs_array_push(&sorted, members->at[i]));
	rs_array_sort(&sorted, largest_first);
	show_headline(name, members, &sums);
	text_style(STYLE_FAINT);
	printf("%*s%*s%*s%*s%*s  COMMAND", PID_WIDTH, "PID", WIDTH, "PSS", WIDTH, "RSS", WIDTH,
	       "HEAP", WIDTH, "LEAKED");
	text_style(STYLE_PLAIN);
	put_char('\n');
	for (size_t i = 0; i < rs_min(sorted.count, most_rows); i++)
		show_row(&sorted.at[i]);
	if (sorted.count > most_rows)
		printf("%*s  and %s smaller ones\n", PID_WIDTH, "...",
		       as_number(sorted.count - most_rows).text);
	printf("%*s", PID_WIDTH, "total");
	put_size(sums.figures.resident_bytes, true);
	if (sums.checked > 0)
		put_figures(sums.rss_bytes, &sums.figures);
	put_char('\n');
}
