/* The requests of the public interface, and their options. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "libclient/client.h"
#include "protocol/suppressions.h"

enum {
	MAX_OPTIONS_SIZE = 4096 /* more is taken for a size that was never set */
};

int rs_copy_options(struct rootscan_client *client, void *ours, size_t size, const void *theirs)
{
	const uint8_t *bytes = theirs;
	size_t their_size;

	memset(ours, 0, size);
	if (!client)
		return RS_EINVAL;
	if (!theirs)
		return 0;
	memcpy(&their_size, theirs, sizeof their_size);
	if (their_size == 0 || their_size > MAX_OPTIONS_SIZE || their_size % RS_WIRE_WORD != 0)
		return rs_fail(&client->error, RS_EINVAL,
			       "the options have a size of %zu; set `size` to sizeof the struct",
			       their_size);
	for (size_t at = size; at < their_size; at++)
		if (bytes[at] != 0)
			return rs_fail(&client->error, RS_EINVAL,
				       "an option is set that librootscan " ROOTSCAN_VERSION
				       " does not know; leave it zero, or upgrade the library");
	memcpy(ours, theirs, rs_min(size, their_size));
	return 0;
}

/* A blocking client waits for a request that makes a new image. */
static int take_image(struct rootscan_client *client, uint32_t type, const void *body)
{
	int rc = rs_client_request(client, type, body);

	return rc < 0 || client->nonblocking ? rc : rs_client_await(client, NULL, NULL);
}

int rootscan_capture(struct rootscan_client *client, pid_t pid,
		     const struct rootscan_capture_opts *opts)
{
	struct rs_capture_request request = { .pid = pid };
	int rc = rs_copy_options(client, &request.opts, sizeof request.opts, opts);

	return rc < 0 ? rc : take_image(client, RS_MESSAGE_CAPTURE, &request);
}

/* A question is a request that consists of its options. */
static int ask(struct rootscan_client *client, uint32_t type, const void *opts)
{
	_Alignas(max_align_t) uint8_t body[RS_MAX_BODY];
	int rc = rs_copy_options(client, body, rs_wire_table(type)->size, opts);

	return rc < 0 ? rc : rs_client_request(client, type, body);
}

int rootscan_ask_threads(struct rootscan_client *client, const struct rootscan_threads_opts *opts)
{
	return ask(client, RS_MESSAGE_THREADS, opts);
}

int rootscan_ask_roots(struct rootscan_client *client, const struct rootscan_roots_opts *opts)
{
	return ask(client, RS_MESSAGE_ROOTS, opts);
}

int rootscan_ask_leaks(struct rootscan_client *client, const struct rootscan_leaks_opts *opts)
{
	struct rootscan_leaks_opts ours;
	int rc = rs_copy_options(client, &ours, sizeof ours, opts);

	if (rc < 0)
		return rc;
	/* A stack may lead through a library that was unloaded, whose file only we can open. */
	if ((ours.flags & ROOTSCAN_ASK_STACKS) && !client->places.sysroot[0])
		memcpy(client->places.sysroot, "/", sizeof "/");
	return rs_client_request(client, RS_MESSAGE_LEAKS, &ours);
}

int rootscan_ask_heap(struct rootscan_client *client, const struct rootscan_heap_opts *opts)
{
	return ask(client, RS_MESSAGE_HEAP, opts);
}

int rootscan_ask_why(struct rootscan_client *client, const struct rootscan_why_opts *opts)
{
	return ask(client, RS_MESSAGE_WHY, opts);
}

int rootscan_ask_show(struct rootscan_client *client, const struct rootscan_show_opts *opts)
{
	return ask(client, RS_MESSAGE_SHOW, opts);
}

int rootscan_ask_sites(struct rootscan_client *client, const struct rootscan_sites_opts *opts)
{
	return ask(client, RS_MESSAGE_SITES, opts);
}

int rootscan_ask_gcinfo(struct rootscan_client *client, const struct rootscan_gcinfo_opts *opts)
{
	return ask(client, RS_MESSAGE_GCINFO, opts);
}

/* The daemon asks for the descriptor when it gets to the request. */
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
	int rc = rs_copy_options(client, &ours, sizeof ours, opts);

	if (rc == 0 && ours.sysroot && strlen(ours.sysroot) >= sizeof client->places.sysroot)
		rc = rs_fail(&client->error, RS_EINVAL,
			     "the sysroot is longer than %d bytes; shorten it", PATH_MAX - 1);
	if (rc == 0)
		rc = offer(client, fd, &client->input_fd);
	if (rc < 0)
		return rc;
	(void)snprintf(client->places.sysroot, sizeof client->places.sysroot, "%s",
		       ours.sysroot && *ours.sysroot ? ours.sysroot : "/");
	return take_image(client, RS_MESSAGE_OPEN, &ours);
}

int rootscan_ask_record(struct rootscan_client *client, int fd,
			const struct rootscan_record_opts *opts)
{
	struct rootscan_record_opts ours;
	int rc = rs_copy_options(client, &ours, sizeof ours, opts);

	if (rc == 0)
		rc = offer(client, fd, &client->output_fd);
	return rc < 0 ? rc : rs_client_request(client, RS_MESSAGE_RECORD, &ours);
}

int rootscan_check_suppressions(struct rootscan_client *client, const char *text)
{
	RS_CLEANUP(rs_suppressions_free) struct rs_suppressions rules = { 0 };

	return client ? rs_suppressions_parse(&rules, text ? text : "", &client->error) : RS_EINVAL;
}

const struct rootscan_register *rootscan_thread_register(const struct rootscan_thread *thread,
							 const char *name)
{
	for (size_t i = 0; thread && name && i < thread->register_count; i++)
		if (strcmp(thread->registers[i].name, name) == 0)
			return &thread->registers[i];
	return NULL;
}
