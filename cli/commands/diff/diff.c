/* rootscan diff */
#include <string.h>

#include "base/util.h"
#include "cli/arguments/command.h"
#include "cli/commands/diff/report.h"

enum {
	DEFAULT_TOP = 10
};

static struct {
	uint64_t top;
} given;

static const struct option_spec option_rows[] = {
	{ "top", KIND_LIMIT, &given.top, "N|all",
	  .help = "show only the rows that grew most (default: 10)" },
	SUPPRESSIONS_OPTION,
};

static const struct option_group options = OPTION_GROUP("Comparing", option_rows);

static void warn(struct notes *warnings, const char *code, const char *message)
{
	need_memory(rs_array_push(warnings,
				  (struct rootscan_note){ .code = code, .message = message }));
}

static struct notes find_warnings(const struct side *old, const struct side *new)
{
	struct notes warnings = { 0 };

	/* A process may rename itself. */
	if (!sides_are_one_run(old, new) && strcmp(old->summary.name, new->summary.name) != 0)
		warn(&warnings, "different-programs",
		     "these seem to be different programs, whose groups may match only by chance; "
		     "check OLD and NEW");
	if (new->summary.captured_at_us != 0 &&
	    new->summary.captured_at_us < old->summary.captured_at_us)
		warn(&warnings, "reversed",
		     "NEW was captured before OLD; swap them to see what grew");
	return warnings;
}

/* Between two runs, the time that has passed says nothing. */
static struct causes find_causes(const struct side *old, const struct side *new)
{
	return causes_find((const struct census[]){ old->census, new->census }, 2,
			   sides_are_one_run(old, new) && old->census.at_us != 0 &&
				   new->census.at_us > old->census.at_us);
}

static enum exit_status compare(struct side *old, struct side *new)
{
	struct ranking rankings[] = {
		{ "verdict", rank_changes(&old->verdicts, &new->verdicts), true },
		{ "owner", rank_changes(&old->owners, &new->owners), false },
		{ "group", rank_changes(&old->groups, &new->groups), false },
	};
	struct diff_report report = { .old = old,
				      .new = new,
				      .warnings = find_warnings(old, new),
				      .causes = find_causes(old, new),
				      .rankings = rankings,
				      .ranking_count = RS_COUNT(rankings),
				      .leaks = new_leaks_find(old, new),
				      .complete = old->summary.complete &&new->summary.complete };
	enum exit_status status = report.leaks.total_blocks ? EXIT_LEAKS : EXIT_DONE;

	if (settings.json)
		diff_show_json(&report);
	else
		diff_show_text(&report, given.top ? given.top : DEFAULT_TOP);
	for (size_t i = 0; i < RS_COUNT(rankings); i++)
		rs_array_free(&rankings[i].changes);
	rs_array_free(&report.warnings);
	causes_free(&report.causes);
	new_leaks_free(&report.leaks);
	return report.complete ? status : EXIT_INCOMPLETE;
}

static enum exit_status run(void)
{
	RS_CLEANUP(side_free)
	struct side old = { .label = "old", .target = settings.operands.at[0] };
	RS_CLEANUP(side_free)
	struct side new = { .label = "new", .target = settings.operands.at[1] };

	if (given.top && settings.json)
		return fail(EXIT_USAGE,
			    "--top shortens the text, and --json has every row; leave one out");
	struct target targets[2];
	enum exit_status status = target_parse(old.target, &targets[0]);

	if (status == EXIT_DONE)
		status = target_parse(new.target, &targets[1]);
	if (status == EXIT_DONE)
		status = target_check_options(targets, RS_COUNT(targets));
	if (status == EXIT_DONE)
		status = side_read(&old, &targets[0]);
	if (status == EXIT_DONE)
		status = side_read(&new, &targets[1]);
	return status == EXIT_DONE ? compare(&old, &new) : status;
}

const struct command diff_command = {
	.name = "diff",
	.operands = "OLD NEW",
	.summary = "what grew between two moments",
	.description =
		"Says which owner paths grew and how fast, ranks the change by verdict, owner and\n"
		"group, and lists the leaks that are new. The exit status is 1 if there are any.\n"
		"OLD and NEW are each a recording, a core file or the id of a process.\n",
	.option_groups = { &options, &capture_options, &daemon_options },
	.reads_heap = true,
	.purpose = ROOTSCAN_FOR_GRAPH,
	.examples = { { "monday.core 4242", "What process 4242 has gained since a recording" },
		      { "v1.core v2.core --json", "Compare two runs, for a program to read" } },
	.run = run,
};
