#include "tests/support/mock_daemon.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "daemon/tracer.h"
#include "protocol/channel.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

static int listen_at(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_true(snprintf(address.sun_path, sizeof address.sun_path, "%s", path) <
		    (int)sizeof address.sun_path);
	assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
	assert_int_equal(listen(listener, 1), 0);
	return listener;
}

const char *mock_analyser_start(rs_analyser_main *analyser)
{
	const char *path = format("%s/socket", temporary_folder());
	RS_AUTO_CLOSE int listener = listen_at(path);
	struct rs_settings settings = RS_DEFAULT_SETTINGS;

	settings.private_daemon = true;
	settings.analyser = analyser;
	if (process_fork()->pid == 0)
		_exit(rs_tracer_serve(accept(listener, NULL, NULL), -1, &settings,
				      (struct rs_account){ 0 }));
	return path;
}

const char *mock_daemon_start(const struct reply *replies)
{
	const char *path = format("%s/socket", temporary_folder());
	RS_AUTO_CLOSE int listener = listen_at(path);

	if (process_fork()->pid == 0) {
		struct rs_channel channel;
		struct rs_message request;
		struct rs_error err;
		bool answered = true;
		int rc = rs_channel_open(&channel, accept(listener, NULL, NULL), &err);

		for (; rc >= 0 && replies->type; replies++) {
			if (answered)
				rs_channel_receive(&channel, RS_WAIT_FOREVER, &request, &err);
			rc = rs_channel_send(&channel, replies->type, replies->body, -1, &err);
			answered = replies->type == RS_MESSAGE_HELLO ||
				   replies->type == ROOTSCAN_RECORD_SUMMARY;
		}
		while (rc >= 0)
			rc = rs_channel_receive(&channel, RS_WAIT_FOREVER, &request, &err);
		_exit(0);
	}
	return path;
}

struct outcome against_mock(const struct reply *replies, const char *arguments)
{
	return shell(
		format("rootscan %s --socket '%s' " NO_PID, arguments, mock_daemon_start(replies)));
}
