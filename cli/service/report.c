#include "cli/service/report.h"

#include <inttypes.h>

#include "base/util.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/service/table.h"
#include "cli/show/findings.h"
#include "cli/show/group.h"
#include "cli/show/text.h"
#include "cli/show/total.h"

#define INHERITED "Parent and workers have it at one address, so it is likely from before the fork."

enum {
	DEFAULT_ROWS = 12,
	DEFAULT_FINDINGS = 5,
	DEFAULT_GROUPS = 10
};

static void show_remarks(const struct service_report *report, bool gaps)
{
	for (size_t i = 0; i < report->remarks.count; i++) {
		const struct remark *remark = &report->remarks.at[i];
		struct rootscan_note note = remark->note;
		RS_AUTO_FREE char *message =
			!remark->member ? formatted("%s", note.message)
			: remark->processes > 1
				? formatted("process %d and %s more: %s",
					    remark->member->listed.pid,
					    as_number(remark->processes - 1).text, note.message)
				: formatted("process %d: %s", remark->member->listed.pid,
					    note.message);

		note.message = message;
		if ((note.incomplete != 0) == gaps)
			show_note(&note);
	}
}

static void show_merged_finding(const struct merged *merged, size_t place)
{
	struct rootscan_finding finding = *merged->largest.finding;
	const struct member *member = merged->member;
	RS_AUTO_FREE char *target = formatted("%d", member->listed.pid);
	RS_AUTO_FREE char *sentence = merged_sentence(merged);
	RS_AUTO_FREE char *evidence = formatted(
		"%s%sIn process %s: %s\n%s", merged_is_inherited(merged) ? INHERITED : "",
		merged_is_inherited(merged) ? "\n" : "", target, finding.message, finding.evidence);
	RS_AUTO_FREE char *alone = formatted("%s: %s", sentence, finding.message);

	finding.message = merged->processes > 1 ? sentence : alone;
	if (merged->processes > 1)
		finding.evidence = evidence;
	show_finding(&finding, place, target);
}

static void show_merged_group(const struct merged *merged, size_t place)
{
	struct rootscan_group group = *merged->largest.group;
	RS_AUTO_FREE char *sentence = merged_sentence(merged);
	pid_t pid = merged->member->listed.pid;

	put_char('\n');
	text_styled(STYLE_HEADING, sentence);
	if (merged->processes > 1)
		printf(". %s%sIn process %d", merged_is_inherited(merged) ? INHERITED : "",
		       merged_is_inherited(merged) ? " " : "", pid);
	put_string(":\n");
	group.id = (uint32_t)place + 1;
	show_group_text(&group);
}

static void show_merged(const struct service_report *report)
{
	const struct merger *merger = &report->merger;
	uint64_t usual = report->is_audit ? DEFAULT_FINDINGS : DEFAULT_GROUPS;
	size_t shown = rs_min(merger->count, report->top ? report->top : usual);

	if (report->is_audit)
		text_heading("Findings");
	for (size_t i = 0; i < shown; i++)
		(report->is_audit ? show_merged_finding : show_merged_group)(&merger->at[i], i);
	if (report->is_audit && shown == 0)
		put_string("     None: no one cause has a notable part of any process's memory.\n");
	if (shown < merger->count)
		printf("\nNot shown: %s; see --top all.\n",
		       as_count(merger->count - shown,
				report->is_audit ? "smaller finding" : "more group")
			       .text);
	put_char('\n');
}

static void show_next_step(const struct service_report *report)
{
	const struct merged *first = report->merger.at;
	const struct member *largest = NULL;

	for (size_t i = 0; i < report->members.count; i++) {
		const struct member *member = &report->members.at[i];

		if (member->fate == MEMBER_CHECKED &&
		    (!largest || member->figures.bytes > largest->figures.bytes))
			largest = member;
	}
	if (report->is_audit && largest)
		printf("For the owners and types of one process: rootscan heap %d\n",
		       largest->listed.pid);
	else if (report->merger.count > 0 && first->largest.group->state == ROOTSCAN_STATE_LEAKED &&
		 !first->largest.group->pooled && !merged_is_inherited(first))
		printf("To find the line behind #1: rootscan blame %d --size %" PRIu64 "\n",
		       first->member->listed.pid, first->largest.group->size);
}

static void show_conclusion(const struct service_report *report)
{
	const struct service_sums sums = service_sum(&report->members);
	const struct rootscan_summary *all = &sums.figures;

	if (sums.checked)
		printf("Paused one process at a time, for at most %s.\n",
		       as_duration(all->pause_us).text);
	show_interrupted_waits(all);
	text_style(sums.leaking || !all->complete ? STYLE_WARNING : STYLE_HEADING);
	if (sums.leaking)
		printf("%s leaked in %s by %s of %s", as_size(all->leaked_bytes).text,
		       as_count(all->leaked_blocks, "block").text, as_number(sums.leaking).text,
		       as_processes(sums.checked).text);
	else if (sums.checked)
		printf("No leaks %s in %s",
		       all->suppressed_blocks ? "but suppressed ones" : "found",
		       as_processes(sums.checked).text);
	else
		put_string("No process was checked");
	if (sums.ended)
		printf("; %s ended meanwhile", as_number(sums.ended).text);
	if (sums.unchecked)
		printf("; %s went unchecked", as_number(sums.unchecked).text);
	show_caveats(all->unchecked_heaps, all->complete);
	text_style(STYLE_PLAIN);
	put_char('\n');
}

void show_service(const struct service_report *report)
{
	show_service_table(report->name, &report->members, rs_max(report->top, DEFAULT_ROWS));
	show_remarks(report, true);
	if (service_sum(&report->members).checked > 0)
		show_merged(report);
	show_remarks(report, false);
	show_next_step(report);
	show_conclusion(report);
}
