#include "libthread/deposits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "arch/arch.h"
#include "libthread/proc.h"

#define EPOLL_LINK "anon_inode:[eventpoll]"
#define RING_LINK "anon_inode:[io_uring]"

/* On a line, the number that follows `label`. */
static bool number_after(struct rs_cursor line, const char *label, unsigned base, uint64_t *number)
{
	const uint8_t *found = line.left ? memmem(line.at, line.left, label, strlen(label)) : NULL;

	return found && rs_cursor_skip(&line, (size_t)(found - line.at) + strlen(label)) &&
	       rs_cursor_number(&line, base, number);
}

/* As ep_show_fdinfo, io_uring_show_fdinfo and show_timer print them. */
static const struct {
	const char *label;
	enum rs_facility facility;
	unsigned base;
} labels[] = {
	{ " data:", RS_FACILITY_EPOLL, 16 },
	{ "user_data=", RS_FACILITY_IO_URING, 10 }, /* a result that has overflowed */
	{ ": 0x", RS_FACILITY_IO_URING, 16 },       /* a registered buffer */
	{ "/", RS_FACILITY_TIMER, 16 },
};

struct ring_counts {
	uint64_t taken;
	uint64_t answered;
	uint64_t polling;
};

static void count_requests(struct ring_counts *counts, struct rs_cursor line)
{
	if (rs_cursor_literal(&line, "SqHead:"))
		rs_cursor_number(&line, 10, &counts->taken);
	else if (rs_cursor_literal(&line, "CqTail:"))
		rs_cursor_number(&line, 10, &counts->answered);
	else
		counts->polling += rs_cursor_literal(&line, "  op=");
}

int rs_deposits_parse(struct rs_deposits *deposits, enum rs_facility facility, uint32_t id,
		      struct rs_cursor text, struct rs_error *err)
{
	struct ring_counts counts = { 0 };
	uint64_t owner = id;
	uint64_t value;

	for (struct rs_cursor line; rs_cursor_until(&text, '\n', &line);) {
		if (facility == RS_FACILITY_IO_URING)
			count_requests(&counts, line);
		if (facility == RS_FACILITY_TIMER && !number_after(line, "signal:", 10, &value)) {
			if (rs_cursor_literal(&line, "ID:"))
				rs_cursor_number(&line, 10, &owner);
			continue;
		}
		for (size_t i = 0; i < RS_COUNT(labels); i++)
			if (labels[i].facility == facility &&
			    number_after(line, labels[i].label, labels[i].base, &value) &&
			    value >= RS_PAGE &&
			    !rs_array_push(deposits,
					   (struct rs_deposit){ value, facility, (uint32_t)owner }))
				return rs_fail_memory(err);
	}
	/* The counters wrap, and one request may have many results. */
	int32_t unanswered = (int32_t)(uint32_t)(counts.taken - counts.answered);

	return (int)rs_min(rs_max(unanswered > 0 ? (uint64_t)unanswered : 0, counts.polling),
			   INT32_MAX);
}

struct reader {
	const struct rs_space *space;
	struct rs_image *image;
	struct rs_maps_text text;
	struct rs_error *err;
};

static struct rs_cursor text_of(const struct reader *reader)
{
	return rs_cursor_over(reader->text.at, reader->text.count);
}

/* The kernel does not show a request that it has taken. But the request's slot in the queue, which
 * is scanned as any mapping is, still has it until the queue comes round. */
static void check_requests(const struct reader *reader, uint32_t fd, int in_flight)
{
	const struct rs_mappings *mappings = &reader->image->mappings;
	uint64_t submitted = UINT64_MAX;
	uint64_t mask = 0;
	uint64_t word;
	bool readable = false;

	number_after(text_of(reader), "\nSqTail:", 10, &submitted);
	number_after(text_of(reader), "\nSqMask:\t0x", 16, &mask);
	for (size_t i = 0; !readable && i < mappings->count; i++)
		readable = strcmp(mappings->at[i].name, RING_LINK) == 0 &&
			   rs_space_read(reader->space, mappings->at[i].range.start, &word,
					 sizeof word) == sizeof word;
	if (!readable || submitted > mask + 1)
		rs_notes_gap(
			&reader->image->notes, "kernel-data-unread", 0, 0,
			"the io_uring at descriptor %u has %d requests in flight whose user_data "
			"the kernel does not show, so a block that only such a request holds "
			"looks leaked",
			fd, in_flight);
}

static int read_descriptor(struct reader *reader, int folder, uint32_t fd)
{
	char link[sizeof EPOLL_LINK + 1] = "";
	char path[32];

	snprintf(path, sizeof path, "%u", fd);
	if (readlinkat(folder, path, link, sizeof link - 1) < 0)
		return RS_OK; /* closed by a process that shares the table */
	bool ring = strcmp(link, RING_LINK) == 0;

	if (!ring && strcmp(link, EPOLL_LINK) != 0)
		return RS_OK;
	snprintf(path, sizeof path, "fdinfo/%u", fd);
	int in_flight = rs_space_read_text(reader->space, path, &reader->text, reader->err);

	if (in_flight == RS_OK)
		in_flight = rs_deposits_parse(&reader->image->deposits,
					      ring ? RS_FACILITY_IO_URING : RS_FACILITY_EPOLL, fd,
					      text_of(reader), reader->err);
	if (in_flight > 0)
		check_requests(reader, fd, in_flight);
	return in_flight < 0 ? in_flight : RS_OK;
}

int rs_deposits_read(const struct rs_space *space, struct rs_image *image, struct rs_error *err)
{
	struct reader reader = { .space = space, .image = image, .err = err };
	RS_AUTO_CLOSE int folder = rs_proc_open(space->dir, O_DIRECTORY, "fd");
	RS_AUTO_FREE struct rs_tids fds = { 0 };
	int listing = folder < 0 ? folder : rs_proc_list_threads(folder, &fds);
	int status = rs_space_read_text(space, "timers", &reader.text, err);

	if (status == RS_OK)
		status = rs_deposits_parse(&image->deposits, RS_FACILITY_TIMER, 0, text_of(&reader),
					   err);
	/* The listing leaves out 0, which is no thread's id. */
	for (size_t i = 0; status == RS_OK && listing == 0 && i <= fds.count; i++)
		status = read_descriptor(&reader, folder, i == 0 ? 0 : (uint32_t)fds.at[i - 1]);
	if (listing < 0)
		rs_notes_gap(
			&image->notes, "kernel-data-unread", 0, 0,
			"the descriptors of the process cannot be listed (%s), so a block that "
			"only epoll holds looks leaked",
			strerror(-listing));
	image->deposits.listed = true;
	rs_array_free(&reader.text);
	return status;
}
