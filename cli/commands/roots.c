/* rootscan roots */
#include "cli/arguments/command.h"
#include "cli/arguments/options.h"
#include "cli/session/session.h"
#include "cli/show/json.h"
#include "cli/show/text.h"

static bool unwinds(const struct settings *settings)
{
	return settings->frames || settings->unwind.index != UNWIND_NONE;
}

static int ask(struct rootscan_client *client, const struct settings *settings, void *view)
{
	const struct rootscan_roots_opts opts = {
		.size = sizeof opts,
		.flags = (unwinds(settings) ? ROOTSCAN_ASK_FRAMES : 0) |
			 (settings->all_sources ? ROOTSCAN_ASK_ALL_SOURCES : 0) |
			 (settings->precise ? ROOTSCAN_ASK_PRECISE : 0),
		.registers = settings->registers,
		.scanner = settings->scanner.index,
		.tag_mask = settings->tag_mask,
		.tag_pattern = settings->tag_pattern,
		.targets = settings->targets.at,
		.target_count = settings->targets.count,
		.cold_ends = settings->cold_ends.at,
		.cold_end_count = settings->cold_ends.count,
		.stacks = settings->stacks.at,
		.stack_count = settings->stacks.count,
	};

	(void)view;
	return rootscan_ask_roots(client, &opts);
}

/* What is wrong with the options together, or NULL. Known before the target is stopped. */
static const char *contradiction(const struct settings *settings)
{
	unsigned scanner = settings->scanner.index;

	if (settings->frames && settings->unwind.given && settings->unwind.index == UNWIND_NONE)
		return "--frames needs unwinding, which --unwind none forbids; leave one out";
	if (settings->precise &&
	    (settings->all_sources || settings->scanner.given || settings->tag_mask ||
	     settings->stacks.count || settings->cold_ends.count))
		return "with --precise the runtime says what is a root; leave out --all, "
		       "--scanner, --tag-mask, --stack and --cold-end";
	if (settings->tag_pattern && scanner < ROOTSCAN_SCAN_TAGGED)
		return "this scanner ignores --tag-pattern; add --scanner tagged or tagged-or-zero";
	if (settings->tag_mask && scanner == ROOTSCAN_SCAN_PLAIN)
		return "the plain scanner ignores --tag-mask; add --scanner masked, tagged or "
		       "tagged-or-zero";
	if (!settings->tag_mask && scanner != ROOTSCAN_SCAN_PLAIN)
		return "this scanner needs the bits of the tag; add --tag-mask, such as 0x7";
	if (settings->tag_pattern & ~settings->tag_mask)
		return "--tag-pattern has bits outside --tag-mask, so no word has that tag; "
		       "correct "
		       "one of them";
	return NULL;
}

static enum exit_status run(const struct settings *settings)
{
	struct text_view view = { .registers = settings->registers != 0,
				  .frames = unwinds(settings) };
	const struct question question = { .ask = ask,
					   .show = settings->json ? show_json : show_text,
					   .view = &view };
	const char *problem = contradiction(settings);

	return problem ? fail(EXIT_USAGE, "%s", problem) : session_run(settings, &question);
}

const struct command roots_command = {
	.name = "roots",
	.operands = "TARGET",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "the pointers in registers and stacks",
	.description =
		"Shows every word in a register or on a stack that points into writable memory.\n"
		"With --all, thread-local storage, globals and mappings are scanned "
		"too.\n"
		"With --precise, the roots of a .NET process are read from its runtime's "
		"tables.\n" TARGET_HELP,
	.option_groups = OPTIONS_THREADS | OPTIONS_SCAN | OPTIONS_CAPTURE | OPTIONS_DAEMON,
	.examples =
		(const struct example[]){
			{ "4242 --frames",
			  "The roots of process 4242, and the functions that hold them" },
			{ "4242 --range 0x55d0c8a00000-0x55d0c8c00000 --json",
			  "Only those into one heap, for a program to read" },
			{ "4242 --precise",
			  "The references of a .NET process, with methods and types" },
			{ "4242 --scanner tagged --tag-mask 0x7 --tag-pattern 0x1",
			  "References whose low three bits are 001" },
			{ NULL, NULL },
		},
	.run = run,
};
