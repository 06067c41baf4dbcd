/* Replaying one recording. This takes over standard output, so give it a process of its own. */
#pragma once

#include "cli/arguments/settings.h"
#include "cli/commands/replay/result.h"

/* Sets the result's hash, or its verdict on failure. Close `*client` whatever the outcome. */
bool replay_open(const char *path, struct rootscan_client **client, struct replay_result *result);
/* Asks every question, and compares or stores the answers. */
void replay_ask(struct rootscan_client *client, const char *path, bool update,
		struct replay_result *result);
