#include "cli/session/progress.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/util.h"

#define ERASE_LINE "\r\033[K"

enum {
	BAR_WIDTH = 30,
	LINE_SIZE = 80
};

static const int ending_signals[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };
static bool shown;

bool progress_wanted(void)
{
	const char *terminal = getenv("TERM");

	return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

/* Replaces the cursor's line, unless that is another job's. Safe in a signal handler. */
static void write_line(const char *line)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	if (foreground > 0 && foreground != getpgrp())
		return;
	/* The report does not depend on the bar. */
	ssize_t ignored = write(STDERR_FILENO, line, strlen(line));

	(void)ignored;
}

static void erase_and_end(int number)
{
	write_line(ERASE_LINE);
	signal(number, SIG_DFL);
	raise(number);
}

/* A signal that is ignored, or has another handler, stays so. */
static void swap_handlers(sighandler_t from, sighandler_t to)
{
	for (size_t i = 0; i < RS_COUNT(ending_signals); i++) {
		struct sigaction action;

		if (sigaction(ending_signals[i], NULL, &action) == 0 && action.sa_handler == from)
			signal(ending_signals[i], to);
	}
}

/* A line that wrapped could not be erased. */
static size_t usable_columns(void)
{
	struct winsize window;

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0)
		return LINE_SIZE - 1;
	return rs_min(window.ws_col, LINE_SIZE) - 1;
}

static void describe(const struct rootscan_progress *progress, char *text, size_t size)
{
	char bar[BAR_WIDTH + 1] = "";

	if (progress->total == 0) {
		snprintf(text, size, "%s...", progress->phase);
		return;
	}
	double share = (double)rs_min(progress->done, progress->total) / (double)progress->total;

	memset(bar, '#', (size_t)(share * BAR_WIDTH));
	snprintf(text, size, "%-14s %3d%% [%-*s]", progress->phase, (int)(share * 100), BAR_WIDTH,
		 bar);
}

void progress_draw(const struct rootscan_progress *progress)
{
	char line[sizeof ERASE_LINE + LINE_SIZE];
	char *text = stpcpy(line, ERASE_LINE);

	describe(progress, text, usable_columns() + 1);
	for (; *text; text++)
		if (*text < ' ' || *text > '~')
			*text = '?';
	if (!shown)
		swap_handlers(SIG_DFL, erase_and_end);
	shown = true;
	write_line(line);
}

void progress_erase(void)
{
	if (!shown)
		return;
	write_line(ERASE_LINE);
	swap_handlers(erase_and_end, SIG_DFL);
	shown = false;
}
