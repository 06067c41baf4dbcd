/* Requests about files. The daemon asks for the descriptor when it gets to the request. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "libclient/client.h"

static int offer(struct rootscan_client *client, int fd, int *offered)
{
	if (*offered >= 0 && client->answering)
		return rs_fail(
			&client->error, RS_EINVAL,
			"an earlier file is still waiting to be sent; call rootscan_next() first");
	rs_close(offered);
	*offered = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return *offered < 0 ? rs_fail_os(&client->error, errno, "cannot use descriptor %d", fd) : 0;
}

int rootscan_open(struct rootscan_client *client, int fd, const struct rootscan_open_opts *opts)
{
	struct rootscan_open_opts ours;

	if (!client)
		return RS_EINVAL;
	int rc = rs_copy_options(&ours, sizeof ours, opts, &client->error);

	if (rc == 0 && ours.sysroot && strlen(ours.sysroot) >= sizeof client->sysroot)
		rc = rs_fail(&client->error, RS_EINVAL,
			     "the sysroot is longer than %d bytes; shorten it", PATH_MAX - 1);
	if (rc == 0)
		rc = offer(client, fd, &client->input_fd);
	if (rc < 0)
		return rc;
	(void)snprintf(client->sysroot, sizeof client->sysroot, "%s",
		       ours.sysroot && *ours.sysroot ? ours.sysroot : "/");
	return rs_client_take_image(client, RS_MESSAGE_OPEN, &ours);
}

int rootscan_ask_record(struct rootscan_client *client, int fd,
			const struct rootscan_record_opts *opts)
{
	struct rootscan_record_opts ours;

	if (!client)
		return RS_EINVAL;
	int rc = rs_copy_options(&ours, sizeof ours, opts, &client->error);

	if (rc == 0)
		rc = offer(client, fd, &client->output_fd);
	return rc < 0 ? rc : rs_client_request(client, RS_MESSAGE_RECORD, &ours);
}
