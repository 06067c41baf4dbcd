/* rootscan roots */
#include "cli/arguments/command.h"
#include "cli/session/session.h"
#include "cli/show/json.h"
#include "cli/show/text.h"

static struct {
	bool all_sources;
	bool precise;
	bool frames;
	struct ranges targets;
	struct cold_ends cold_ends;
	struct choice scanner; /* enum rootscan_scanner */
	uint64_t tag_mask;
	uint64_t tag_pattern;
} given;

static const struct option_spec option_rows[] = {
	{ "all", KIND_FLAG, &given.all_sources, .help = "also scan TLS, keys, globals and mappings",
	  .details = "This copies all memory." },
	{ "precise", KIND_FLAG, &given.precise,
	  .help = "only what a .NET runtime declares as references",
	  .details = "Of this table's options, it goes with `--frames` and `--range` only." },
	{ "frames", KIND_FLAG, &given.frames,
	  .help = "name each root's frame; the same as --unwind lazy",
	  .details = "The frames are shown too." },
	{ "range", KIND_RANGES, &given.targets, "START-END,...",
	  .help = "report only roots that point here\n(default: all writable mappings)" },
	{ "stack", KIND_RANGES, &settings.ranges, "START-END,...",
	  .help = "scan this memory as a further stack",
	  .details = "It is copied with the stacks." },
	{ "cold-end", KIND_COLD_ENDS, &given.cold_ends, "TID:ADDRESS,...",
	  .help = "scan that thread's stack only up to ADDRESS" },
	{ "scanner", KIND_CHOICE, &given.scanner, "plain|masked|tagged|tagged-or-zero",
	  .help = "which words are references (default: plain)" },
	{ "tag-mask", KIND_HEX, &given.tag_mask, "HEX",
	  .help = "the bits of a word that are its tag",
	  .details = "Every scanner but `plain` needs it." },
	{ "tag-pattern", KIND_HEX, &given.tag_pattern, "HEX",
	  .help = "the tag of a reference (default: 0)",
	  .details = "For the two tagged scanners." },
};

static const struct option_group options =
	OPTION_GROUP("Scanning (addresses and tags are hexadecimal)", option_rows);

static bool unwinds(void)
{
	return given.frames || settings.unwind.index != UNWIND_NONE;
}

static int ask(struct rootscan_client *client)
{
	const struct rootscan_roots_opts opts = {
		.size = sizeof opts,
		.flags = (unwinds() ? ROOTSCAN_ASK_FRAMES : 0) |
			 (given.all_sources ? ROOTSCAN_ASK_ALL_SOURCES : 0) |
			 (given.precise ? ROOTSCAN_ASK_PRECISE : 0),
		.registers = settings.registers,
		.scanner = given.scanner.index,
		.tag_mask = given.tag_mask,
		.tag_pattern = given.tag_pattern,
		.targets = given.targets.at,
		.target_count = given.targets.count,
		.cold_ends = given.cold_ends.at,
		.cold_end_count = given.cold_ends.count,
		.stacks = settings.ranges.at,
		.stack_count = settings.ranges.count,
	};

	return rootscan_ask_roots(client, &opts);
}

/* What is wrong with the options together, or NULL. Known before the target is stopped. */
static const char *contradiction(void)
{
	unsigned scanner = given.scanner.index;

	if (given.frames && settings.unwind.given && settings.unwind.index == UNWIND_NONE)
		return "--frames needs unwinding, which --unwind none forbids; leave one out";
	if (given.precise && (given.all_sources || given.scanner.given || given.tag_mask ||
			      settings.ranges.count || given.cold_ends.count))
		return "with --precise the runtime says what is a root; leave out --all, "
		       "--scanner, --tag-mask, --stack and --cold-end";
	if (given.tag_pattern && scanner < ROOTSCAN_SCAN_TAGGED)
		return "this scanner ignores --tag-pattern; add --scanner tagged or tagged-or-zero";
	if (given.tag_mask && scanner == ROOTSCAN_SCAN_PLAIN)
		return "the plain scanner ignores --tag-mask; add --scanner masked, tagged or "
		       "tagged-or-zero";
	if (!given.tag_mask && scanner != ROOTSCAN_SCAN_PLAIN)
		return "this scanner needs the bits of the tag; add --tag-mask, such as 0x7";
	if (given.tag_pattern & ~given.tag_mask)
		return "--tag-pattern has bits outside --tag-mask, so no word has that tag; "
		       "correct "
		       "one of them";
	return NULL;
}

static enum exit_status run(void)
{
	struct text_view view = { .registers = settings.registers != 0, .frames = unwinds() };
	const struct question question = { .ask = ask,
					   .show = settings.json ? show_json : show_text,
					   .view = &view };
	const char *problem = contradiction();

	settings.capture_flags = (given.all_sources ? ROOTSCAN_CAPTURE_ALL_MEMORY : 0) |
				 (given.precise ? ROOTSCAN_CAPTURE_PRECISE : 0);
	return problem ? fail(EXIT_USAGE, "%s", problem) : session_run(&question);
}

const struct command roots_command = {
	.name = "roots",
	.operands = "TARGET",
	.summary = "the pointers in registers and stacks",
	.description =
		"Shows every word in a register or on a stack that points into writable memory.\n"
		"With --all, thread-local storage, globals and mappings are scanned "
		"too.\n"
		"With --precise, the roots of a .NET process are read from its runtime's "
		"tables.\n" TARGET_HELP,
	.option_groups = { &threads_options, &options, &capture_options, &daemon_options },
	.examples = { { "4242 --frames",
			"The roots of process 4242, and the functions that hold them" },
		      { "4242 --range 0x55d0c8a00000-0x55d0c8c00000 --json",
			"Only those into one heap, for a program to read" },
		      { "4242 --precise",
			"The references of a .NET process, with methods and types" },
		      { "4242 --scanner tagged --tag-mask 0x7 --tag-pattern 0x1",
			"References whose low three bits are 001" } },
	.run = run,
};
