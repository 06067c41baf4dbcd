/* rootscan show */
#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/session/session.h"
#include "cli/show/json.h"
#include "cli/show/object.h"

static struct {
	uint64_t top;
	bool no_contents;
} given;

static struct object_view view;

static const struct option_spec option_rows[] = {
	{ "top", KIND_LIMIT, &given.top, "N|all",
	  .help = "the most rows of an array, a container or plain\nwords (default: 32)",
	  .details = "Text is cut after eight times as many bytes." },
	{ "no-contents", KIND_FLAG, &given.no_contents,
	  .help = "show names, types and pointers, but no numbers\nand no text" },
};

static const struct option_group options = OPTION_GROUP("Contents", option_rows);

static int ask(struct rootscan_client *client)
{
	const struct rootscan_show_opts opts = {
		.size = sizeof opts,
		.flags = given.no_contents ? ROOTSCAN_ASK_NO_CONTENTS : 0,
		.address = view.address,
		.limit = given.top,
	};

	return rootscan_ask_show(client, &opts);
}

static enum exit_status run(void)
{
	const struct question question = { .ask = ask,
					   .show = settings.json ? show_json : show_object,
					   .view = &view };

	if (!parse_hex(settings.operands.at[1], &view.address))
		return fail(EXIT_USAGE,
			    "'%s' is not an address; give one in hexadecimal, as `rootscan heap` "
			    "and `rootscan leaks` print them",
			    settings.operands.at[1]);
	return session_run(&question);
}

const struct command show_command = {
	.name = "show",
	.operands = "TARGET ADDRESS",
	.summary = "what one block holds",
	.description =
		"Prints the block or variable that holds ADDRESS: its members where its type is\n"
		"known, and else its words with what they point to, and its text.\n" TARGET_HELP,
	.option_groups = { &options, &capture_options, &daemon_options },
	.reads_heap = true,
	.purpose = ROOTSCAN_FOR_GRAPH,
	.examples = { { "4242 0x55d0c8a4f2a0", "What is in this block?" },
		      { "app.core 0x55d0c8a4f2a0 --top all", "All of it, from a recording" } },
	.run = run,
};
