/* rootscan gcinfo */
#include <ctype.h>
#include <string.h>

#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/session/session.h"
#include "cli/show/gcinfo.h"

static struct rootscan_gcinfo_opts opts = { .size = sizeof opts };
static struct gcinfo_view view;

static const struct option_spec option_rows[] = {
	{ "bytes", KIND_FLAG, &view.bytes, .help = "show the encoding beside what it means" },
	{ "top", KIND_LIMIT, &opts.limit, "N|all",
	  .help = "the most methods to show (default: 20)" },
};

static const struct option_group options = OPTION_GROUP("Tables", option_rows);

static int ask(struct rootscan_client *client)
{
	return rootscan_ask_gcinfo(client, &opts);
}

static enum exit_status run(void)
{
	const char *wanted = settings.operands.at[1] + strspn(settings.operands.at[1], " \t");
	const struct question question = { .ask = ask,
					   .show = settings.json ? show_gcinfo_json : show_gcinfo,
					   .view = &view };

	/* "Add" is hexadecimal too, but no method's name begins with a digit. */
	if (!isdigit((unsigned char)*wanted))
		opts.name = wanted;
	else if (!parse_hex(wanted, &opts.address) || !opts.address)
		return fail(EXIT_USAGE,
			    "'%s' is not an address of code; give one in hexadecimal, or a "
			    "method's name",
			    wanted);
	if (!*wanted)
		return fail(EXIT_USAGE,
			    "the method's name is empty; give one such as Monitor.Wait");
	return session_run(&question);
}

const struct command gcinfo_command = {
	.name = "gcinfo",
	.operands = "TARGET ADDRESS|NAME",
	.summary = "the GC table of a .NET method",
	.description =
		"Shows which registers and stack slots of a .NET method hold references at which\n"
		"offset. ADDRESS is anywhere in its code. NAME is the end of its name, in which\n"
		"* matches any text.\n" TARGET_HELP,
	.option_groups = { &options, &capture_options, &daemon_options },
	.examples = { { "4242 0x7f3a1c2d41b7", "What is live at this frame's pc?" },
		      { "4242 Program.Main", "Every compilation of a method" },
		      { "4242 'Dictionary.Try*' --top all", "Several methods" },
		      { "4242 Monitor.Wait --bytes", "With the bits that encode each line" } },
	.run = run,
};
