/* rootscan why */
#include "cli/show/why.h"
#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/session/session.h"
#include "cli/show/json.h"

static struct {
	uint64_t address;
	const char *block_type;
	bool variables_first;
	bool no_contents;
} given;

static struct why_view view;

static const struct option_spec option_rows[] = {
	{ "type", KIND_TEXT, &given.block_type, "NAME",
	  .help = "the nearest block of this type; * matches any text",
	  .details = "It takes the place of ADDRESS." },
	{ "referrers", KIND_FLAG, &view.referrers,
	  .help = "list all that points at the block, not a path" },
	{ "variables-first", KIND_FLAG, &given.variables_first,
	  .help = "prefer a path from a variable to a shorter one\nfrom a stack or mapping, as "
		  "--type does" },
	{ "no-contents", KIND_FLAG, &given.no_contents, .help = "give no keys of dictionaries" },
	{ "dot", KIND_FLAG, &view.dot, .help = "write a graph for Graphviz" },
	{ "top", KIND_LIMIT, &view.top, "N|all",
	  .help = "the most referrers to show (default: 20); all\nalso unfolds a path through a "
		  "list" },
};

static const struct option_group options = OPTION_GROUP("Paths", option_rows);

static int ask(struct rootscan_client *client)
{
	const struct rootscan_why_opts opts = {
		.size = sizeof opts,
		.flags = (view.referrers ? ROOTSCAN_ASK_REFERRERS : 0) |
			 (given.variables_first ? ROOTSCAN_ASK_VARIABLES_FIRST : 0) |
			 (given.no_contents ? ROOTSCAN_ASK_NO_CONTENTS : 0),
		.address = given.address,
		.type = given.block_type,
	};

	return rootscan_ask_why(client, &opts);
}

static enum exit_status run(void)
{
	const struct words *operands = &settings.operands;
	const struct question question = { .ask = ask,
					   .show = settings.json ? show_json : show_why,
					   .view = &view };

	if ((operands->count == 2) == (given.block_type != NULL))
		return fail(EXIT_USAGE,
			    "one block must be named; give either its ADDRESS or --type");
	if (operands->count == 2 && (!parse_hex(operands->at[1], &given.address) || !given.address))
		return fail(EXIT_USAGE,
			    "'%s' is not the address of a block; give it in hexadecimal, or name a "
			    "type with --type",
			    operands->at[1]);
	if (settings.json && (view.dot || view.top))
		return fail(EXIT_USAGE, "%s does not go with --json; leave one out",
			    view.dot ? "--dot" : "--top");
	return session_run(&question);
}

const struct command why_command = {
	.name = "why",
	.operands = "TARGET [ADDRESS]",
	.summary = "the pointers that keep a block alive",
	.description =
		"Shows the shortest path from a root to the block that holds ADDRESS, or to the\n"
		"nearest block of a type.\n" TARGET_HELP,
	.option_groups = { &options, &capture_options, &daemon_options },
	.reads_heap = true,
	.purpose = ROOTSCAN_FOR_GRAPH,
	.examples = { { "4242 0x55d0c8a4f2a0", "Who keeps this block?" },
		      { "4242 --type Order", "Who keeps an Order?" },
		      { "4242 0x55d0c8a4f2a0 --referrers", "All that points at it" },
		      { "4242 --type Order --dot | dot -Tsvg >why.svg", "The path as a picture" } },
	.run = run,
};
