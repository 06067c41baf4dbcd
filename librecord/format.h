/* What a recording adds to an ELF core file (docs/reference/format.md). Rows are only appended. */
#pragma once

#include "base/codec.h"
#include "libimage/image.h"

#define RS_NOTE_OWNER "ROOTSCAN"

enum {
	RS_FORMAT_VERSION = 1,
	RS_NOTE_CONTENTS = 0x52530001, /* a run of the entries below */
	RS_NOTE_SEAL = 0x52530002,     /* struct rs_seal, then the checksums */
	RS_MOST_UNREADABLE = 256,
};

enum rs_entry_type {
	RS_ENTRY_PROCESS = 1,
	RS_ENTRY_THREAD,
	RS_ENTRY_STACK,
	RS_ENTRY_MAPPING,
	RS_ENTRY_MODULE,
	RS_ENTRY_NOTE,
	RS_ENTRY_EXTENT,
	RS_ENTRY_ATTACHMENT,
	RS_ENTRY_DEPOSITS,
	RS_ENTRY_TYPES
};

/* What a capture cost, as its summary said. */
struct rs_provenance {
	const char *snapshot;
	uint64_t pause_us;
	uint64_t stops;
	uint64_t copied_bytes;
	uint64_t restarted_waits;
	uint64_t interrupted_waits;
};

struct rs_process_entry {
	uint64_t version;
	uint64_t oldest_reader; /* a reader of an earlier version would give wrong answers */
	const char *release;
	pid_t pid;
	const char *name;
	uint64_t all_memory;
	uint64_t incomplete;
	uint64_t dropped_notes;
	uint64_t captured_at_us;
	struct rs_residence residence;
	struct rs_provenance provenance;
};

struct rs_thread_entry {
	pid_t tid;
	const char *name;
	uint32_t main;
	uint32_t groups;
	uint32_t partial;
	const uint64_t *debug;
	size_t debug_count;
};

struct rs_stack_entry {
	pid_t tid;
	uint32_t kind;
	struct rs_range live;
};

struct rs_module_entry {
	struct rs_range range;
	uint64_t bias;
	const char *path;
	const uint8_t *build_id;
	size_t build_id_size;
};

struct rs_note_entry {
	const char *code;
	const char *message;
	uint32_t gap;
	pid_t tid;
	uint64_t address;
};

struct rs_extent_entry {
	struct rs_range range;
	uint64_t offset; /* in the file; 0 for zeroes */
};

struct rs_attachment_entry {
	uint64_t module;
	uint32_t kind;
	uint64_t offset;
	uint64_t size;
};

struct rs_deposits_entry {
	const struct rs_deposit *at;
	size_t count;
};

union rs_entry {
	struct rs_process_entry process;
	struct rs_thread_entry thread;
	struct rs_stack_entry stack;
	struct rs_mapping mapping;
	struct rs_module_entry module;
	struct rs_note_entry note;
	struct rs_extent_entry extent;
	struct rs_attachment_entry attachment;
	struct rs_deposits_entry deposits;
};

/* It comes last, since it is known last. A CRC-32 follows for each tile's part of each extent that
 * has an offset, and then one for each attachment. */
struct rs_seal {
	uint32_t head_checksum; /* of the file up to the end of its first notes */
	uint32_t unreadable_count;
	struct rs_range unreadable[RS_MOST_UNREADABLE]; /* written as zeroes, but not captured */
};

/* NULL for a type that this build does not know, which a reader skips. */
const struct rs_table *rs_entry_table(uint32_t type);
