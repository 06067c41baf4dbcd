#include "cli/run.h"

#include <locale.h>

#include "cli/arguments/arguments.h"
#include "cli/arguments/help.h"
#include "cli/commands/table.h"
#include "cli/output/output.h"
#include "cli/output/text.h"

static enum exit_status run(void)
{
	text_choose_color((enum color_mode)settings.color.index);
	if (settings.version)
		printf("rootscan %s\n", ROOTSCAN_VERSION);
	else if (!settings.command)
		help_overview(all_commands);
	else if (settings.help)
		help_command(settings.command);
	else
		return settings.command->run();
	return EXIT_DONE;
}

int run_command_line(int argc, char **argv)
{
	/* It says which characters the terminal can show. */
	setlocale(LC_CTYPE, "");
	output_start();
	enum exit_status status = arguments_parse(argc, argv, all_commands);

	if (status == EXIT_DONE)
		status = run();
	return (int)output_finish(status);
}
