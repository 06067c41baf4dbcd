/* The analyser's source of further pages and files: its tracer, and through that the client. */
#include <string.h>

#include "analyser/analysis.h"

static size_t ask_for_pages(struct rs_image_source *self, enum rs_link_type request,
			    uint64_t address, void *into, size_t length)
{
	struct rs_error err;
	size_t done = 0;

	while (done < length) {
		size_t wanted = rs_min(length - done, RS_LINK_MOST_BYTES);
		struct rs_range range = { address + done, address + done + wanted };
		struct rs_link_pages pages;
		struct rs_message reply;

		if (rs_link_send(self->context, request, &range, &err) < 0 ||
		    rs_channel_receive(self->context, RS_WAIT_FOREVER, &reply, &err) < 0 ||
		    rs_link_decode(&reply, RS_LINK_PAGES, &pages, &err) < 0)
			break;
		self->ended = pages.hold_ended;
		if (pages.size == 0)
			break;
		memcpy((uint8_t *)into + done, pages.bytes, pages.size);
		done += pages.size;
	}
	return done;
}

static size_t read_pages(struct rs_image_source *self, uint64_t address, void *into, size_t length)
{
	return ask_for_pages(self, RS_LINK_FETCH, address, into, length);
}

static size_t peek_at_pages(struct rs_image_source *self, uint64_t address, void *into,
			    size_t length)
{
	return ask_for_pages(self, RS_LINK_PEEK, address, into, length);
}

static int open_file(struct rs_image_source *self, const struct rs_need_file *need,
		     struct rs_found_file *found)
{
	struct rs_channel *link = self->context;
	struct rs_message reply;
	struct rs_error err;

	*found = (struct rs_found_file){ .path = "" };
	if (rs_channel_send(link, RS_MESSAGE_NEED_FILE, need, -1, &err) < 0 ||
	    rs_channel_receive(link, RS_WAIT_FOREVER, &reply, &err) < 0 ||
	    rs_message_decode(&reply, RS_MESSAGE_FILE, found, &err) < 0)
		return -1;
	return rs_channel_take_fd(link);
}

struct rs_image_source rs_remote_source(struct rs_channel *link)
{
	return (struct rs_image_source){
		.read = read_pages, .peek = peek_at_pages, .open = open_file, .context = link
	};
}
