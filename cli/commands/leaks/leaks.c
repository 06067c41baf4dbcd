/* rootscan leaks */
#include "cli/show/leaks.h"
#include "cli/arguments/command.h"
#include "cli/commands/leaks/children.h"
#include "cli/files/rules_file.h"
#include "cli/output/text.h"
#include "cli/service/service.h"
#include "cli/show/json.h"
#include "cli/show/total.h"

enum {
	DEFAULT_TOP = 10,
	DEFAULT_DEPTH = 12
};

enum listed_blocks {
	BLOCKS_LOST,
	BLOCKS_ALL,
};

static struct {
	uint64_t top;
	uint64_t depth;
	bool possible;
	struct choice blocks; /* enum listed_blocks */
	bool no_contents;
	const char *write_suppressions;
} given;

static const struct option_spec option_rows[] = {
	{ "top", KIND_LIMIT, &given.top, "N|all",
	  .help = "show only the largest groups (default: 10)",
	  .details = "The limit is for each verdict, and the report says what is left out. For "
		     "text only; JSON has every group." },
	{ "at-exit", KIND_FLAG, &settings.at_exit,
	  .help = "run the command after --, and check it as it exits",
	  .details = "The command takes the place of TARGET." },
	{ "stacks", KIND_FLAG, &settings.stacks,
	  .help = "with --at-exit: say where each leak was allocated",
	  .details = "A small library is preloaded into the command. Suppressions can then name "
		     "functions." },
	{ "depth", KIND_LIMIT, &given.depth, "N|all",
	  .help = "show so many calls of each stack (default: 12)",
	  .details = "For text only; JSON and suppressions have up to 64, and those inlined in "
		     "them." },
	{ "output", KIND_PATH, &settings.output_path, "FILE", .letter = 'o',
	  .help = "write the report there, not to standard output" },
	{ "possible", KIND_FLAG, &given.possible,
	  .help = "also show the groups of possibly leaked blocks",
	  .details = "They never count as leaks." },
	{ "blocks", KIND_VARIANT, &given.blocks, "lost|all",
	  .help = "list each leaked, indirect and possible block,\nor every block",
	  .details = "Without a value it means `lost`." },
	{ "no-contents", KIND_FLAG, &given.no_contents,
	  .help = "show nothing that the blocks hold" },
	SUPPRESSIONS_OPTION,
	{ "write-suppressions", KIND_PATH, &given.write_suppressions, "FILE",
	  .help = "add a rule for each group to this file" },
};

static const struct option_group options = OPTION_GROUP("Leaks", option_rows);

static struct {
	struct rules generated; /* for --write-suppressions */
	struct new_file rules_file;
	bool rules_take_stdout; /* so the report is left out */
	bool excused;           /* the process whose report is arriving */
	bool found_leaks;
} hunt;

static uint64_t listed_states(void)
{
	uint64_t lost = STATE(LEAKED) | STATE(INDIRECT) | STATE(POSSIBLE);

	if (!given.blocks.given)
		return 0;
	return given.blocks.index == BLOCKS_ALL
		       ? lost | STATE(REACHABLE) | STATE(SUPPRESSED) | STATE(GARBAGE)
		       : lost;
}

static enum exit_status prepare(struct rootscan_client *client)
{
	return given.write_suppressions ? rules_check_destination(client, &hunt.rules_file)
					: EXIT_DONE;
}

static int ask(struct rootscan_client *client)
{
	const struct rootscan_leaks_opts opts = {
		.size = sizeof opts,
		.flags = (given.no_contents ? ROOTSCAN_ASK_NO_CONTENTS : 0) |
			 (settings.stacks ? ROOTSCAN_ASK_STACKS : 0),
		.group_states = STATE(LEAKED) | (given.possible ? STATE(POSSIBLE) : 0),
		.block_states = listed_states(),
		.suppressions = session_rules(),
		.inherited = children_inheritance()->addresses.at,
		.inherited_count = children_inheritance()->addresses.count,
	};

	return rootscan_ask_leaks(client, &opts);
}

static void show(const struct rootscan_record *record, void *view)
{
	if (record->type == ROOTSCAN_RECORD_PROCESS)
		hunt.excused = !process_counts(record->process);
	if (record->type == ROOTSCAN_RECORD_SUMMARY && !hunt.excused)
		hunt.found_leaks |= record->summary->leaked_blocks > 0;
	if (record->type == ROOTSCAN_RECORD_GROUP && given.write_suppressions && !hunt.excused)
		rules_add_group(&hunt.generated, record->group);
	if (settings.json)
		show_json(record, NULL);
	else if (!hunt.rules_take_stdout && !service_is_wanted())
		show_leaks(record, view);
	else if (hunt.rules_take_stdout && record->type == ROOTSCAN_RECORD_NOTE)
		session_warn_of(record->note);
}

static enum exit_status conclude(struct rootscan_client *client)
{
	const char *path = given.write_suppressions;
	size_t added = 0;

	if (!path)
		return EXIT_DONE;
	enum exit_status status = rules_write(client, &hunt.rules_file, &hunt.generated, &added);

	if (status == EXIT_DONE && !settings.json && !hunt.rules_take_stdout)
		text_line("Added %s to %s.", as_count(added, "rule").text, path);
	return status;
}

static bool output_would_erase_rules(void)
{
	for (size_t i = 0; i < settings.suppressions.count; i++)
		if (is_same_file(settings.output_path, settings.suppressions.at[i]))
			return true;
	return is_same_file(settings.output_path, given.write_suppressions);
}

static enum exit_status open_rules_file(void)
{
	const char *name = given.write_suppressions;

	if (!name)
		return EXIT_DONE;
	hunt.rules_take_stdout =
		is_standard_output(name) &&
		(!settings.output_path || is_standard_output(settings.output_path));
	if (hunt.rules_take_stdout && (settings.json || settings.output_path))
		return fail(EXIT_USAGE,
			    "%s and --write-suppressions both write to standard output; give one a "
			    "file",
			    settings.json ? "--json" : "--output");
	int reason = new_file_open(&hunt.rules_file, name, FILE_PRIVATE);

	return new_file_outcome(&hunt.rules_file, reason) == EXIT_DONE ? EXIT_DONE : EXIT_USAGE;
}

static enum exit_status run(void)
{
	struct leaks_view view = { .top = given.top ? given.top : DEFAULT_TOP,
				   .depth = given.depth ? given.depth : DEFAULT_DEPTH,
				   .runs_on = !settings.at_exit };
	const struct question question = { ask, show, &view, prepare, conclude };

	if (service_check_options() != EXIT_DONE)
		return EXIT_USAGE;
	if (service_is_wanted() && given.blocks.given && !settings.json)
		return fail(EXIT_USAGE,
			    "--blocks lists one process's blocks; give its id alone, or "
			    "add --json");
	if (given.top && settings.json)
		return fail(EXIT_USAGE,
			    "--top shortens the text, and --json has every group; leave one out");
	if (settings.stacks && !settings.at_exit)
		return fail(EXIT_USAGE, "--stacks needs --at-exit, as they are recorded from the "
					"start; for a running process, use `rootscan blame PID`");
	if (given.depth && (!settings.stacks || settings.json))
		return fail(EXIT_USAGE, "--depth shortens the stacks in the text; %s",
			    settings.json ? "leave it out, as --json has every call"
					  : "add --at-exit --stacks");
	if (output_would_erase_rules())
		return fail(EXIT_USAGE,
			    "--output would overwrite the suppressions in %s; give it another file",
			    settings.output_path);
	enum exit_status status = open_rules_file();

	if (status == EXIT_DONE && service_is_wanted())
		status = service_run(&question,
				     (struct service_view){ .silent = hunt.rules_take_stdout,
							    .top = given.top });
	else if (status == EXIT_DONE)
		status = settings.children
				 ? children_run(&question, view.top, hunt.rules_take_stdout)
				 : session_run(&question);
	new_file_close(&hunt.rules_file);
	return status == EXIT_DONE && hunt.found_leaks ? EXIT_LEAKS : status;
}

const struct command leaks_command = {
	.name = "leaks",
	.operands = "TARGET",
	.summary = "the heap blocks that nothing points to",
	.description =
		"Finds the heap blocks that the program can no longer reach, and shows them in\n"
		"groups of one size and shape, largest first. The exit status is 1 if any are "
		"found.\n" TARGET_HELP,
	.option_groups = { &options, &service_options, &capture_options, &daemon_options },
	.reads_heap = true,
	.examples = { { "4242", "What process 4242 has lost" },
		      { "4242 --write-suppressions known.supp",
			"Accept the leaks that it has now" },
		      { "4242 --suppressions known.supp", "Report only new ones" },
		      { "--unit nginx", "What all processes of a service have lost" },
		      { "--at-exit -- ./test -v", "What ./test has lost when it exits" },
		      { "--at-exit --stacks -- ./test", "And the lines that allocated it" },
		      { "--at-exit --children -- make check", "Which of its processes leak" } },
	.run = run,
};
