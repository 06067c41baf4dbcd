/* A file being read at any place, by any number of threads: plain, or in small frames of zstd. */
#pragma once

#include <pthread.h>

#include "librecord/frames.h"

struct rs_volume {
	int fd;
	struct rs_zstd_frames frames; /* none if it is plain */
	pthread_mutex_t lock;
	struct rs_unpacker *idle; /* a list */
};

#define RS_NO_VOLUME ((struct rs_volume){ .fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER })

/* `position` counts after decompression. False unless all of it could be read. */
bool rs_volume_read(struct rs_volume *volume, uint64_t position, uint8_t *into, size_t size);
void rs_volume_close(struct rs_volume *volume);
