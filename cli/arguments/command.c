#include "cli/arguments/command.h"

bool command_takes(const struct command *command, const struct option_group *group)
{
	for (size_t i = 0; command && i < MAX_OPTION_GROUPS; i++)
		if (command->option_groups[i] == group)
			return true;
	return group == &general_options;
}

static bool any_takes(const struct command *const *commands, const struct option_group *group)
{
	while (*commands && !command_takes(*commands, group))
		commands++;
	return *commands != NULL;
}

static void add_group(struct options *options, const struct option_group *group)
{
	for (size_t i = 0; i < group->count; i++) {
		need_memory(rs_array_push(options, group->rows[i]));
		options->at[options->count - 1].group = group;
	}
}

struct options options_of(const struct command *const *commands)
{
	struct options options = { 0 };

	for (; *commands; commands++) {
		const struct option_group *const *groups = (*commands)->option_groups;

		for (size_t i = 0; i < MAX_OPTION_GROUPS && groups[i]; i++)
			if (!any_takes(commands + 1, groups[i]))
				add_group(&options, groups[i]);
	}
	add_group(&options, &general_options);
	return options;
}

void options_free(struct options *options)
{
	rs_array_free(options);
}
