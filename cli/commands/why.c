/* rootscan why */
#include "cli/show/why.h"
#include "cli/arguments/command.h"
#include "cli/arguments/options.h"
#include "cli/arguments/values.h"
#include "cli/session/session.h"
#include "cli/show/json.h"

struct view {
	struct why_view shown; /* first, for the functions that show records */
	uint64_t address;
};

static int ask(struct rootscan_client *client, const struct settings *settings, void *context)
{
	const struct view *view = context;
	const struct rootscan_why_opts opts = {
		.size = sizeof opts,
		.flags = (settings->referrers ? ROOTSCAN_ASK_REFERRERS : 0) |
			 (settings->variables_first ? ROOTSCAN_ASK_VARIABLES_FIRST : 0),
		.address = view->address,
		.type = settings->block_type,
	};

	return rootscan_ask_why(client, &opts);
}

static enum exit_status run(const struct settings *settings)
{
	const struct words *operands = &settings->operands;
	struct view view = { .shown = { .referrers = settings->referrers,
					.dot = settings->dot,
					.top = settings->top } };
	const struct question question = { .ask = ask,
					   .show = settings->json ? show_json : show_why,
					   .view = &view };

	if ((operands->count == 2) == (settings->block_type != NULL))
		return fail(EXIT_USAGE,
			    "one block must be named; give either its ADDRESS or --type");
	if (operands->count == 2 && (!parse_hex(operands->at[1], &view.address) || !view.address))
		return fail(EXIT_USAGE,
			    "'%s' is not the address of a block; give it in hexadecimal, or name a "
			    "type with --type",
			    operands->at[1]);
	if (settings->json && (settings->dot || settings->top))
		return fail(EXIT_USAGE, "%s does not go with --json; leave one out",
			    settings->dot ? "--dot" : "--top");
	enum exit_status status = session_run(settings, &question);

	why_view_free(&view.shown);
	return status;
}

const struct command why_command = {
	.name = "why",
	.operands = "TARGET [ADDRESS]",
	.min_operands = 1,
	.max_operands = 2,
	.summary = "the pointers that keep a block alive",
	.description =
		"Shows the shortest path from a root to the block that holds ADDRESS, or to the\n"
		"nearest block of a type.\n" TARGET_HELP,
	.option_groups = OPTIONS_WHY | OPTIONS_CAPTURE | OPTIONS_DAEMON,
	.reads_heap = true,
	.examples =
		(const struct example[]){
			{ "4242 0x55d0c8a4f2a0", "Who keeps this block?" },
			{ "4242 --type Order", "Who keeps an Order?" },
			{ "4242 0x55d0c8a4f2a0 --referrers", "All that points at it" },
			{ "4242 --type Order --dot | dot -Tsvg >why.svg", "The path as a picture" },
			{ NULL, NULL },
		},
	.run = run,
};
