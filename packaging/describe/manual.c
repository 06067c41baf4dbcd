/* The sections of rootscan(1) on commands and options. */
#include <stdio.h>

#include "packaging/describe/describe.h"

static void put_escaped(const char *text)
{
	for (; *text; text++) {
		if (*text == '\\')
			fputs("\\e", stdout);
		else if (*text == '-')
			fputs("\\-", stdout);
		else if (*text == '\'')
			fputs("\\(aq", stdout);
		else if (*text == '`')
			fputs("\\(ga", stdout);
		else if (*text == '\n' && text[1] == '.')
			fputs("\n\\&", stdout);
		else
			putchar(*text);
	}
}

/* `markup` is roff; `text` is not. */
static void put(const char *markup, const char *text)
{
	fputs(markup, stdout);
	put_escaped(text);
}

static void put_command(const struct command *command)
{
	put(".SS rootscan ", command->name);
	put(" [OPTION]... ", command->operands);
	put("\n\\&", command->description);
	for (const struct example *example = command->examples; example->arguments; example++) {
		put(".PP\n.RS 4\n.EX\n# ", example->purpose);
		put("\nrootscan ", command->name);
		put(" ", example->arguments);
		puts("\n.EE\n.RE");
	}
}

static void put_group(const struct option_group *group)
{
	put(".SS ", group->title);
	putchar('\n');
	put_takers(group, "\\fB", "\\fR");
}

static void put_option(const struct option_spec *option)
{
	fputs(".TP\n", stdout);
	if (option->letter)
		printf("\\fB\\-%c\\fR, ", option->letter);
	put("\\fB\\-\\-", option->name);
	if (option->value)
		put(option->kind == KIND_VARIANT ? "\\fR[=\\fI" : " \\fI", option->value);
	put(option->kind == KIND_VARIANT ? "\\fR]\n\\&" : "\\fR\n\\&", option->help);
	putchar('\n');
}

void describe_manual(const struct options *options)
{
	puts(".SH COMMANDS");
	for (const struct command *const *command = all_commands; *command; command++)
		put_command(*command);
	puts(".SH OPTIONS");
	for (size_t i = 0; i < options->count; i++) {
		if (i == 0 || options->at[i - 1].group != options->at[i].group)
			put_group(options->at[i].group);
		put_option(&options->at[i]);
	}
}
