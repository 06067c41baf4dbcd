/* docs/reference/options.md */
#include <ctype.h>

#include "packaging/describe/describe.h"
#include "packaging/describe/markdown.h"

static size_t count_takers(const struct option_group *group)
{
	size_t count = 0;

	for (const struct command *const *command = all_commands; *command; command++)
		count += command_takes(*command, group);
	return count;
}

static void put_table(const struct option_group *group)
{
	puts("\n| Option | Meaning |\n| --- | --- |");
	for (const struct option_spec *row = group->rows; row < group->rows + group->count; row++) {
		fputs("| ", stdout);
		if (row->letter)
			printf("`-%c`, ", row->letter);
		printf("`--%s%s", row->name,
		       row->kind == KIND_VARIANT ? "[="
		       : row->value              ? " "
						 : "");
		put_cell(row->value ? row->value : "");
		printf("%s` | %c", row->kind == KIND_VARIANT ? "]" : "", toupper(*row->help));
		put_cell(row->help + 1);
		printf(".%s%s |\n", row->details ? " " : "", row->details ? row->details : "");
	}
}

static void put_command(const struct command *command)
{
	printf("\n## %s\n\n    rootscan %s [OPTION]... %s\n\n", command->name, command->name,
	       command->operands);
	puts(command->description);
	for (const struct example *example = command->examples; example->arguments; example++)
		printf("    # %s\n    rootscan %s %s\n", example->purpose, command->name,
		       example->arguments);
	for (size_t i = 0; i < MAX_OPTION_GROUPS && command->option_groups[i]; i++)
		if (count_takers(command->option_groups[i]) == 1)
			put_table(command->option_groups[i]);
}

static void put_shared(const struct option_group *group)
{
	printf("\n## %s options\n\n", group->title);
	put_takers(group, "`", "`");
	put_table(group);
}

void describe_options(const struct options *options)
{
	put_title("Commands and options", "the tables in cli/",
		  "Each command stands with its own options. Those that several share come last.\n"
		  "[Commands](commands.md) has the rules that apply to all.\n");
	for (const struct command *const *command = all_commands; *command; command++)
		put_command(*command);
	for (const struct option_spec *row = options->at; row < rs_array_end(options);
	     row += row->group->count)
		if (count_takers(row->group) > 1)
			put_shared(row->group);
}
