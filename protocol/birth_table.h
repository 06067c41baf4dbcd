/* What the preloaded library keeps in a process, and the analyser reads from its image: for each
 * live block, the calls that allocated it. It holds no block's address. Records never change or
 * move once they can be found, so a thread that stops anywhere leaves the table whole. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The file's name begins so, and its data has the table. */
#define RS_PRELOAD_NAME "rootscan-stacks-"
#define RS_BIRTH_TABLE_MAGIC UINT64_C(0x3168747269627372)

/* Records lie in chunks. One is named by its distance, in units, from the start of the first. */
#define RS_TABLE_UNIT UINT64_C(8)
#define RS_TABLE_CHUNK (UINT64_C(4) << 20)
#define RS_TABLE_CHUNK_UNITS (RS_TABLE_CHUNK / RS_TABLE_UNIT)

enum {
	RS_TABLE_CHUNKS = 8192,
	RS_TABLE_LEVELS = 3,
	RS_TABLE_FANOUT = 1 << 15,
	RS_TABLE_DEPTH = 64,      /* the most calls in a trace */
	RS_TABLE_NAMES_MODULE = 1 /* in a leaf: the block is the name of this module */
};

struct rs_birth_table {
	uint64_t magic;
	uint64_t full; /* the process had no more memory for it */
	uint64_t chunks[RS_TABLE_CHUNKS];
	/* The root of a tree of such arrays, whose leaves name traces. 0 names nothing. */
	uint32_t root[RS_TABLE_FANOUT];
};

/* Blocks at odd multiples of 8 have their own leaves, since most heaps have none. */
static inline uint32_t rs_table_index(uint64_t block, unsigned level)
{
	uint64_t key = (block >> 4) | (block & 8) << 41;

	return (uint32_t)(key >> 15 * (RS_TABLE_LEVELS - 1 - level)) % RS_TABLE_FANOUT;
}

/* One that dlopen has loaded. */
struct rs_table_module {
	uint64_t bias;
	uint32_t unloaded;
	uint32_t build_id_size;
	uint8_t build_id[32];
	char path[];
};

/* The beginning of the record of a call. */
struct rs_table_call {
	uint64_t returns_to;
	uint32_t module; /* 0 if that is there for good, or unknown */
	uint32_t next;   /* with the same hash */
};

struct rs_table_trace {
	uint32_t next; /* with the same hash */
	uint16_t count;
	uint16_t cut;     /* there were more calls */
	uint32_t calls[]; /* innermost first */
};
