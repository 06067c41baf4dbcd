/* rootscan threads */
#include "cli/arguments/command.h"
#include "cli/session/session.h"
#include "cli/show/json.h"
#include "cli/show/text.h"

static bool unwinds(void)
{
	return !settings.unwind.given || settings.unwind.index != UNWIND_NONE;
}

static int ask(struct rootscan_client *client)
{
	struct rootscan_threads_opts opts = {
		.size = sizeof opts,
		.flags = unwinds() ? ROOTSCAN_ASK_FRAMES : 0,
		.registers = settings.registers,
	};

	/* Vector registers would fill a screen for each thread. */
	if (!opts.registers && !settings.json)
		opts.registers = ROOTSCAN_REGISTERS_CONTROL | ROOTSCAN_REGISTERS_INTEGER |
				 ROOTSCAN_REGISTERS_SEGMENT;
	return rootscan_ask_threads(client, &opts);
}

static enum exit_status run(void)
{
	struct text_view view = { .registers = true };
	const struct question question = { .ask = ask,
					   .show = settings.json ? show_json : show_text,
					   .view = &view };

	settings.capture_flags = unwinds() ? ROOTSCAN_CAPTURE_CALLS : 0;
	return session_run(&question);
}

const struct command threads_command = {
	.name = "threads",
	.operands = "TARGET",
	.summary = "the registers and frames of every thread",
	.description =
		"Shows the registers, stacks and frames of every thread. The stacks are walked\n"
		"after the process has resumed. Python's calls stand below the frames that run "
		"them.\n" TARGET_HELP,
	.option_groups = { &threads_options, &capture_options, &daemon_options },
	.examples = { { "4242", "Where is each thread of process 4242?" },
		      { "4242 --thread 4250 --registers all",
			"One thread, with its vector registers" },
		      { "4242 --json | jq -r 'select(.index == 0).function'",
			"The innermost function of each thread" } },
	.run = run,
};
