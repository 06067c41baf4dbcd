/* A file as the store of a streamed image. It is filled in the one pass that checks the file. */
#pragma once

#include "libimage/store.h"
#include "librecord/intake.h"
#include "librecord/read.h"

struct rs_file_store;

/* NULL if memory ran out. */
struct rs_file_store *rs_file_store_new(struct rs_intake *input, const struct rs_file_plan *plan);
struct rs_store *rs_file_store_base(struct rs_file_store *store);

/* Enters the whole pages among `bytes`, which the input had at `position`, and gives the CRC-32 of
 * all of them. Those that it cannot give again go to a scratch file. */
int rs_file_store_add(struct rs_file_store *store, uint64_t address, uint64_t position,
		      const uint8_t *bytes, size_t size, uint32_t *checksum);

/* From here on it can be read, and needs the input no more. */
int rs_file_store_finish(struct rs_file_store *store);

/* The memory that its tables take. */
uint64_t rs_file_store_size(const struct rs_file_store *store);
