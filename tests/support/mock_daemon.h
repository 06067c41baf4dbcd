/* A daemon that sends prepared replies, whatever it is asked. */
#pragma once

#include "protocol/analyser_link.h"
#include "protocol/wire.h"
#include "tests/support/process.h"

/* A list of them ends with an empty one. */
struct reply {
	uint32_t type;
	const void *body;
};

/* Serves one client, and stays connected after the last reply. Gives the socket's path. */
const char *mock_daemon_start(const struct reply *replies);

/* Runs rootscan against one. */
struct outcome against_mock(const struct reply *replies, const char *arguments);

/* The same for a real tracer with this analyser. */
const char *mock_analyser_start(rs_analyser_main *analyser);
