#include "cli/arguments/arguments.h"

#include <getopt.h>
#include <string.h>

#include "base/util.h"
#include "cli/arguments/values.h"

enum {
	OPERAND = 1,      /* getopt's code for one */
	FIRST_CODE = 256, /* that of options[0], if it has no letter */
};

/* An option as it was given. Its kind may depend on the command, which may come later. */
struct mention {
	const struct option_spec *first; /* of the rows with its name */
	const char *value;
};

struct mentions {
	RS_ARRAY_OF(struct mention);
};

struct parser {
	const struct command *const *commands;
	const struct option_spec *options;
	size_t option_count;
	struct option *long_options;
	char *letters;
	struct mentions *mentions;
};

static int code_of(const struct parser *parser, size_t index)
{
	const struct option_spec *options = parser->options;
	size_t first = 0;

	/* Groups may share an option, each with its own help. To getopt they are one. */
	while (strcmp(options[first].name, options[index].name) != 0)
		first++;
	return options[first].letter ? options[first].letter : FIRST_CODE + (int)first;
}

static const struct option_spec *option_with_code(const struct parser *parser, int code)
{
	for (size_t i = 0; i < parser->option_count; i++)
		if (code_of(parser, i) == code)
			return &parser->options[i];
	return NULL;
}

static int argument_of(const struct option_spec *option)
{
	if (option->kind == KIND_VARIANT)
		return optional_argument;
	return option->value ? required_argument : no_argument;
}

static void describe_options(const struct parser *parser)
{
	/* Operands come in their order, and a missing value differs from an unknown option. */
	char *letter = stpcpy(parser->letters, "-:");

	for (size_t i = 0; i < parser->option_count; i++) {
		parser->long_options[i] = (struct option){
			.name = parser->options[i].name,
			.has_arg = argument_of(&parser->options[i]),
			.val = code_of(parser, i),
		};
		if (parser->options[i].letter)
			*letter++ = parser->options[i].letter;
		if (parser->options[i].letter && parser->options[i].value)
			*letter++ = ':';
	}
}

static const struct command *command_named(const struct command *const *commands, const char *name)
{
	while (*commands && strcasecmp((*commands)->name, name) != 0)
		commands++;
	return *commands;
}

static enum exit_status take_operand(const struct parser *parser, const char *word)
{
	if (settings.command)
		need_memory(rs_array_push(&settings.operands, word));
	else if (strcmp(word, "help") == 0)
		settings.help = true;
	else if ((settings.command = command_named(parser->commands, word)) == NULL)
		return fail(EXIT_USAGE, "there is no command '%s'; `rootscan --help` lists them",
			    word);
	return EXIT_DONE;
}

/* getopt would take the value in "--blocks all" for an operand. */
static bool value_stands_apart(const struct option_spec *option, const char *next)
{
	unsigned index;

	return option && option->kind == KIND_VARIANT && !optarg && next &&
	       parse_choice(next, option->value, &index);
}

static enum exit_status store(const struct parser *parser, const struct mention *mention)
{
	const struct command *command = settings.command;
	const char *name = mention->first->name;

	for (size_t i = 0; command && i < parser->option_count; i++)
		if (strcmp(parser->options[i].name, name) == 0 &&
		    command_takes(command, parser->options[i].group))
			return option_store(&parser->options[i], mention->value);
	if (!command || settings.help || settings.version)
		return option_store(mention->first, mention->value);
	return fail(EXIT_USAGE, "%s does not take --%s; see `rootscan %s --help`", command->name,
		    name, command->name);
}

/* `word` is the argument from which getopt made `code`. */
static enum exit_status take(const struct parser *parser, int code, const char *word)
{
	const struct command *command = settings.command;
	const struct option_spec *option = option_with_code(parser, code);

	if (code == OPERAND)
		return take_operand(parser, word);
	if (option) {
		need_memory(rs_array_push(parser->mentions, (struct mention){ option, optarg }));
		return EXIT_DONE;
	}
	option = option_with_code(parser, optopt);
	if (!option)
		return fail(EXIT_USAGE, "there is no option '%s'; `rootscan %s --help` lists them",
			    word, command ? command->name : "COMMAND");
	if (!option->value)
		return fail(EXIT_USAGE, "--%s takes no value; leave it out", option->name);
	return fail(EXIT_USAGE, "--%s needs a value; write --%s %s", option->name, option->name,
		    option->value);
}

static enum exit_status check_operands(const struct command *command, const struct words *operands)
{
	size_t count = 0;

	for (const char *name = command->operands; *name && *name != '-'; count++) {
		if (count >= operands->count && *name != '[')
			return fail(EXIT_USAGE, "an argument is missing; write `rootscan %s %s`",
				    command->name, command->operands);
		name = strchrnul(name, ' ');
		name += *name == ' ';
	}
	if (operands->count > count)
		return fail(EXIT_USAGE, "'%s' is one argument too many; write `rootscan %s %s`",
			    operands->at[count], command->name, command->operands);
	return EXIT_DONE;
}

static enum exit_status check_command(void)
{
	const struct command *command = settings.command;

	if (!command)
		return fail(EXIT_USAGE, "no command was given; try `rootscan leaks PID`, or "
					"`rootscan --help`");
	if (settings_choose_processes() && !settings.at_exit)
		return settings.operands.count == 0
			       ? EXIT_DONE
			       : fail(EXIT_USAGE,
				      "the options choose the processes already; leave out '%s'",
				      settings.operands.at[0]);
	if (!settings.at_exit)
		return check_operands(command, &settings.operands);
	if (settings.operands.count == 0)
		return fail(EXIT_USAGE,
			    "the command is missing; write `rootscan %s --at-exit -- COMMAND...`",
			    command->name);
	return EXIT_DONE;
}

enum exit_status arguments_parse(int argc, char **argv, const struct command *const *commands)
{
	RS_CLEANUP(options_free) struct options options = options_of(commands);
	RS_AUTO_FREE struct option *long_options = calloc(options.count + 1, sizeof *long_options);
	RS_AUTO_FREE char *letters = calloc(options.count + 2, 2);
	RS_AUTO_FREE struct mentions mentions = { 0 };
	const struct parser parser = { commands,     options.at, options.count,
				       long_options, letters,    &mentions };
	enum exit_status status = EXIT_DONE;

	need_memory(long_options && letters);
	describe_options(&parser);
	while (status == EXIT_DONE && optind < argc) {
		const char *word = argv[optind];
		int code = getopt_long(argc, argv, letters, long_options, NULL);

		if (code == -1)
			break;
		if (value_stands_apart(option_with_code(&parser, code), argv[optind]))
			optarg = argv[optind++];
		status = take(&parser, code, word);
	}
	for (int i = optind; status == EXIT_DONE && i < argc; i++)
		status = take_operand(&parser, argv[i]);
	for (size_t i = 0; status == EXIT_DONE && i < mentions.count; i++)
		status = store(&parser, &mentions.at[i]);
	if (status != EXIT_DONE || settings.help || settings.version)
		return status;
	return check_command();
}
