#include "protocol/analyser_link.h"

/* In the order of enum rs_link_type. */
static const struct rs_table tables[] = {
	{ .type = RS_LINK_DONE,
	  .name = "DONE",
	  RS_LAYOUT(struct rs_link_done, RS_NUMBER(struct rs_link_done, status)) },
	{ .type = RS_LINK_RECAPTURE,
	  .name = "RECAPTURE",
	  RS_LAYOUT(struct rs_link_recapture,
		    RS_ITEMS(struct rs_link_recapture, ranges, range_count),
		    RS_ITEMS(struct rs_link_recapture, memo, memo_count),
		    RS_NUMBER(struct rs_link_recapture, hold)) },
	{ .type = RS_LINK_FETCH,
	  .name = "FETCH",
	  RS_LAYOUT(struct rs_range, RS_NUMBER(struct rs_range, start),
		    RS_NUMBER(struct rs_range, end)) },
	{ .type = RS_LINK_PAGES,
	  .name = "PAGES",
	  RS_LAYOUT(struct rs_link_pages, RS_ITEMS(struct rs_link_pages, bytes, size),
		    RS_NUMBER(struct rs_link_pages, hold_ended)) },
	{ .type = RS_LINK_PEEK,
	  .name = "PEEK",
	  RS_LAYOUT(struct rs_range, RS_NUMBER(struct rs_range, start),
		    RS_NUMBER(struct rs_range, end)) },
	{ .type = RS_LINK_RELEASE,
	  .name = "RELEASE",
	  RS_LAYOUT(struct rs_link_release, RS_NUMBER(struct rs_link_release, pause_us),
		    RS_NUMBER(struct rs_link_release, pause_left_us)) },
	{ .type = RS_LINK_LOST,
	  .name = "LOST",
	  RS_LAYOUT(struct rs_link_done, RS_NUMBER(struct rs_link_done, status)) },
	{ .type = RS_LINK_RENEW,
	  .name = "RENEW",
	  RS_LAYOUT(struct rs_link_renew, RS_NUMBER(struct rs_link_renew, handover),
		    RS_NUMBER(struct rs_link_renew, same_modules)) },
	{ .type = RS_LINK_PROBES,
	  .name = "PROBES",
	  RS_LAYOUT(struct rs_link_probes, RS_ITEMS(struct rs_link_probes, points, point_count),
		    RS_ITEMS(struct rs_link_probes, memo, memo_count)) },
};

int rs_link_send(struct rs_channel *link, enum rs_link_type type, const void *body,
		 struct rs_error *err)
{
	return rs_channel_send_table(link, &tables[type - RS_LINK_DONE], body, -1, err);
}

int rs_link_decode(const struct rs_message *message, enum rs_link_type type, void *body,
		   struct rs_error *err)
{
	return rs_decode(&tables[type - RS_LINK_DONE], message->bytes, message->length, body, err);
}
