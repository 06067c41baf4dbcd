/* The rootscan command. */
#include <locale.h>

#include "cli/arguments/arguments.h"
#include "cli/arguments/help.h"
#include "cli/output/output.h"
#include "cli/output/text.h"

static enum exit_status run(const struct settings *settings)
{
	text_choose_color((enum color_mode)settings->color.index);
	if (settings->version)
		printf("rootscan %s\n", ROOTSCAN_VERSION);
	else if (!settings->command)
		help_overview();
	else if (settings->help)
		help_command(settings->command);
	else
		return settings->command->run(settings);
	return EXIT_DONE;
}

int main(int argc, char **argv)
{
	struct settings settings = { 0 };

	/* It says which characters the terminal can show. */
	setlocale(LC_CTYPE, "");
	output_start();
	enum exit_status status = arguments_parse(argc, argv, &settings);

	if (status == EXIT_DONE)
		status = run(&settings);
	arguments_release(&settings);
	return (int)output_finish(status);
}
