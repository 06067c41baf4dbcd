/* What became of one recording. It holds no pointer, since it passes between processes. */
#pragma once

#include "cli/commands/replay/selection.h"

/* From best to worst: a recording gets the worst of its questions. */
enum replay_verdict {
	REPLAY_UNSELECTED,
	REPLAY_SAME,
	REPLAY_STORED,
	REPLAY_DUPLICATE,
	REPLAY_NEW,
	REPLAY_MISSING,
	REPLAY_DIFFERENT,
	REPLAY_FAILED,
	REPLAY_VERDICTS
};

struct replay_result {
	enum replay_verdict verdict;
	char hash[HASH_DIGITS + 1]; /* "" if the file could not be read */
	char detail[512];
};

/* Takes effect only if `verdict` is worse than the one before. */
void replay_judge(struct replay_result *result, enum replay_verdict verdict, const char *format,
		  ...) __attribute__((format(printf, 3, 4)));

void replay_show(const struct replay_result *result, size_t number, const char *name);
/* Takes the number of recordings with each verdict, and gives the exit status. */
enum exit_status replay_conclude(const size_t counts[REPLAY_VERDICTS]);
