/* Runs during the build, so that no manual or completion repeats the code's tables. */
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "packaging/describe/describe.h"

static const struct {
	const char *name;
	void (*write)(const struct options *options);
} formats[] = {
	{ "manual", describe_manual },     { "bash", describe_bash },
	{ "zsh", describe_zsh },           { "fish", describe_fish },
	{ "options", describe_options },   { "records", describe_records },
	{ "messages", describe_messages },
};

int main(int argc, char **argv)
{
	RS_CLEANUP(options_free) struct options options = options_of(all_commands);

	for (size_t i = 0; argc == 2 && i < RS_COUNT(formats); i++) {
		if (strcmp(argv[1], formats[i].name) == 0) {
			formats[i].write(&options);
			return fclose(stdout) == 0 ? EXIT_DONE : EXIT_FAILED;
		}
	}
	fputs("Usage: describe manual|bash|zsh|fish|options|records|messages\n", stderr);
	return EXIT_USAGE;
}
