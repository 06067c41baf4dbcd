/* Completion for three shells. The scripts for bash and zsh have their logic in packaging/. */
#include <stdio.h>
#include <string.h>

#include "packaging/describe/describe.h"

static bool has_choices(const struct option_spec *option)
{
	return option->value && (option->kind == KIND_CHOICE || option->kind == KIND_VARIANT);
}

static bool takes_path(const struct option_spec *option)
{
	return option->kind == KIND_PATH || option->kind == KIND_PATHS ||
	       option->kind == KIND_FOLDER || option->kind == KIND_FOLDERS;
}

static void put_choices(const struct option_spec *option)
{
	for (const char *at = option->value; *at; at++)
		putchar(*at == '|' ? ' ' : *at);
}

/* On one line, between single quotes, with a backslash before each of `special`. */
static void put_quoted(const char *text, const char *special)
{
	for (; *text; text++) {
		if (strchr(special, *text))
			putchar('\\');
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*text == '\n' ? ' ' : *text);
	}
}

static void put_bash_options(const struct options *options, const struct command *command)
{
	printf("\t\t[%s]='", command ? command->name : "-");
	for (size_t i = 0; i < options->count; i++)
		if (command_takes(command, options->at[i].group))
			printf("--%s ", options->at[i].name);
	puts("'");
}

static void put_bash_value(const char *dashes, const char *name, const struct option_spec *option)
{
	printf("\t\t[%s%s]='", dashes, name);
	if (has_choices(option))
		put_choices(option);
	puts(takes_path(option) ? "FILE'" : "'");
}

void describe_bash(const struct options *options)
{
	fputs("\tlocal commands='", stdout);
	for (const struct command *const *command = all_commands; *command; command++)
		printf("%s ", (*command)->name);
	puts("'\n\tlocal -A options=(");
	put_bash_options(options, NULL);
	for (const struct command *const *command = all_commands; *command; command++)
		put_bash_options(options, *command);
	puts("\t)\n\tlocal -A values=(");
	for (const struct option_spec *option = options->at; option < rs_array_end(options);
	     option++) {
		if (option->value)
			put_bash_value("--", option->name, option);
		if (option->value && option->letter)
			put_bash_value("-", (const char[]){ option->letter, '\0' }, option);
	}
	puts("\t)");
}

static void put_zsh_option(const struct option_spec *option)
{
	const char *joint = option->kind == KIND_VARIANT ? "=-" : "=";

	printf("\t'*--%s%s[", option->name, option->value ? joint : "");
	put_quoted(option->help, "\\[]");
	putchar(']');
	if (option->value)
		fputs(option->kind == KIND_VARIANT ? "::value:" : ":value:", stdout);
	if (has_choices(option)) {
		putchar('(');
		put_choices(option);
		putchar(')');
	}
	puts(takes_path(option) ? "_files'" : "'");
}

void describe_zsh(const struct options *options)
{
	for (const struct command *const *command = all_commands; *command; command++) {
		printf("subcommands+=('%s:", (*command)->name);
		put_quoted((*command)->summary, "\\");
		printf("')\n[[ $words[2] == %s ]] && specs=(\n", (*command)->name);
		for (size_t i = 0; i < options->count; i++)
			if (command_takes(*command, options->at[i].group))
				put_zsh_option(&options->at[i]);
		puts(")");
	}
}

static void put_fish_option(const struct command *command, const struct option_spec *option)
{
	printf("complete -c rootscan -n '__fish_seen_subcommand_from %s' -l %s", command->name,
	       option->name);
	if (option->letter)
		printf(" -s %c", option->letter);
	if (option->value && option->kind != KIND_VARIANT)
		fputs(takes_path(option) ? " -r -F" : " -x", stdout);
	if (has_choices(option)) {
		fputs(" -f -a '", stdout);
		put_choices(option);
		putchar('\'');
	}
	fputs(" -d '", stdout);
	put_quoted(option->help, "\\");
	puts("'");
}

void describe_fish(const struct options *options)
{
	puts("complete -c rootscan -n 'not __fish_use_subcommand' -a '(__fish_complete_pids)'");
	for (const struct command *const *command = all_commands; *command; command++) {
		printf("complete -c rootscan -n __fish_use_subcommand -f -a %s -d '",
		       (*command)->name);
		put_quoted((*command)->summary, "\\");
		puts("'");
		for (size_t i = 0; i < options->count; i++)
			if (command_takes(*command, options->at[i].group))
				put_fish_option(*command, &options->at[i]);
	}
}
