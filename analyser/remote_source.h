/* The analyser's source of further pages and files: its tracer, and through that the client. */
#pragma once

#include "libimage/image.h"
#include "protocol/channel.h"

struct rs_remote_source {
	struct rs_image_source source;
	struct rs_channel *link;
};

void rs_remote_source_init(struct rs_remote_source *remote, struct rs_channel *link);
