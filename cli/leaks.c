/* rootscan leaks */
#include "cli/command.h"
#include "cli/options.h"
#include "cli/session.h"
#include "cli/show_json.h"
#include "cli/show_text.h"

#define STATE(name) ROOTSCAN_STATE_BIT(ROOTSCAN_STATE_##name)

struct hunt {
	const struct settings *settings;
	struct text_view text;
	bool found_leaks;
};

static uint64_t listed_states(const struct settings *settings)
{
	uint64_t lost = STATE(LEAKED) | STATE(INDIRECT) | STATE(POSSIBLE);

	if (!settings->blocks.given)
		return 0;
	return settings->blocks.index == BLOCKS_ALL ? lost | STATE(REACHABLE) | STATE(SUPPRESSED)
						    : lost;
}

static int ask(struct rootscan_client *client, const struct settings *settings)
{
	const struct rootscan_leaks_opts opts = {
		.size = sizeof opts,
		.flags = settings->no_contents ? ROOTSCAN_ASK_NO_CONTENTS : 0,
		.group_states = STATE(LEAKED) | (settings->possible ? STATE(POSSIBLE) : 0),
		.block_states = listed_states(settings),
	};

	return rootscan_ask_leaks(client, &opts);
}

static void show(const struct rootscan_record *record, void *view)
{
	struct hunt *hunt = view;

	if (record->type == ROOTSCAN_RECORD_SUMMARY)
		hunt->found_leaks = record->summary->leaked_blocks > 0;
	if (hunt->settings->json)
		show_json(record, NULL);
	else
		show_text(record, &hunt->text);
}

static enum exit_status run(const struct settings *settings)
{
	struct hunt hunt = { .settings = settings };
	const struct question question = { ask, show, &hunt };
	enum exit_status status = session_run(settings, &question);

	return status == EXIT_DONE && hunt.found_leaks ? EXIT_LEAKS : status;
}

const struct command leaks_command = {
	.name = "leaks",
	.operands = "TARGET",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "the heap blocks that nothing points to",
	.description =
		"Finds the heap blocks that the program can no longer reach, and shows them in\n"
		"groups of one size and shape, largest first. The exit status is 1 if any are "
		"found.\n"
		"TARGET is the id of a process, or of one of its threads.\n",
	.option_groups = OPTIONS_LEAKS | OPTIONS_CAPTURE | OPTIONS_DAEMON,
	.reads_heap = true,
	.examples =
		(const struct example[]){
			{ "4242", "What process 4242 has lost" },
			{ "4242 --blocks --json", "Each lost block, for a program to read" },
			{ NULL, NULL },
		},
	.run = run,
};
