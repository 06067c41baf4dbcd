#include "cli/arguments/help.h"

#include "cli/output/output.h"
#include "cli/output/text.h"

enum {
	HELP_COLUMN = 29
};

/* Ends a line of which `used` columns are filled. */
static void put_explanation(int used, const char *text)
{
	if (used > HELP_COLUMN - 2) {
		put_char('\n');
		used = 0;
	}
	text_pad((size_t)(used > 0 ? used : 0), HELP_COLUMN);
	for (; *text; text++) {
		put_char(*text);
		if (*text == '\n')
			text_pad(0, HELP_COLUMN);
	}
	put_char('\n');
}

/* With `command` NULL, those of every command. */
static void put_options(const struct command *command)
{
	RS_CLEANUP(options_free)
	struct options options = options_of((const struct command *const[]){ command, NULL });

	for (size_t i = 0; i < options.count; i++) {
		const struct option_spec *option = &options.at[i];

		if (i == 0 || option[-1].group != option->group)
			text_heading(option->group->title);
		int used = option->letter ? printf("  -%c, ", option->letter) : printf("  ");

		used += printf("--%s", option->name);
		if (option->value)
			used += printf(option->kind == KIND_VARIANT ? "[=%s]" : " %s",
				       option->value);
		put_explanation(used, option->help);
	}
}

static void put_example(const struct command *command, const struct example *example)
{
	text_style(STYLE_FAINT);
	printf("  # %s", example->purpose);
	text_style(STYLE_PLAIN);
	printf("\n  rootscan %s %s\n", command->name, example->arguments);
}

void help_overview(const struct command *const *commands)
{
	put_string("Usage: rootscan COMMAND [OPTION]... TARGET\n\n"
		   "Looks into a running process, which is stopped only while it is copied.\n"
		   "`rootscan COMMAND --help` shows a command's options.\n");
	text_heading("Commands");
	for (const struct command *const *command = commands; *command; command++)
		put_explanation(printf("  %s %s", (*command)->name, (*command)->operands),
				(*command)->summary);
	put_options(NULL);
	text_heading("Examples");
	for (const struct command *const *command = commands; *command; command++)
		put_example(*command, (*command)->examples);
	text_heading("Exit status");
	put_string("  0 done, 1 leaks found, 2 wrong usage, 3 failed,\n"
		   "  4 done but incomplete (the report says why)\n");
}

void help_command(const struct command *command)
{
	printf("Usage: rootscan %s [OPTION]... %s\n\n%s", command->name, command->operands,
	       command->description);
	put_options(command);
	text_heading("Examples");
	for (const struct example *example = command->examples; example->arguments; example++)
		put_example(command, example);
}
