/* The messages of library and daemon (docs/reference/protocol.md). wire.c has their tables. */
#pragma once

#include "base/codec.h"
#include "protocol/rootscan.h"

#define RS_WIRE_MAGIC UINT64_C(0x6e616373746f6f72) /* "rootscan" */

enum {
	RS_WIRE_OLDEST_VERSION = 1,
	RS_WIRE_VERSION = 1,
	RS_MAX_BODY = 512, /* no table's struct is larger */
};

/* Types below RS_MESSAGE_HELLO are records: enum rootscan_record_type, with the public structs. */
enum rs_message_type {
	RS_MESSAGE_HELLO = 0x100,     /* struct rs_hello */
	RS_MESSAGE_ERROR = 0x101,     /* struct rs_wire_error */
	RS_MESSAGE_NEED_FILE = 0x102, /* struct rs_need_file */
	RS_MESSAGE_FILE = 0x103,      /* struct rs_found_file; one descriptor or none */
	RS_MESSAGE_FETCHING = 0x104,  /* no fields (a NULL body) */
	RS_MESSAGE_ENOUGH = 0x105,    /* likewise */

	/* Requests. The `size` of their options does not travel, and is decoded as zero. */
	RS_MESSAGE_CAPTURE = 0x200, /* struct rs_capture_request */
	RS_MESSAGE_THREADS = 0x201, /* struct rootscan_threads_opts */
	RS_MESSAGE_ROOTS = 0x202,   /* struct rootscan_roots_opts */
	RS_MESSAGE_LEAKS = 0x203,   /* struct rootscan_leaks_opts */
	RS_MESSAGE_RESUME = 0x204,  /* no fields */
	RS_MESSAGE_READ = 0x205,    /* struct rs_read_request */
	RS_MESSAGE_OPEN = 0x206,    /* struct rootscan_open_opts */
	RS_MESSAGE_RECORD = 0x207,  /* struct rootscan_record_opts */
	RS_MESSAGE_HEAP = 0x208,    /* struct rootscan_heap_opts */
	RS_MESSAGE_WHY = 0x209,     /* struct rootscan_why_opts */
	RS_MESSAGE_GCINFO = 0x20a,  /* struct rootscan_gcinfo_opts */
	RS_MESSAGE_SHOW = 0x20b,    /* struct rootscan_show_opts */
	RS_MESSAGE_SITES = 0x20c,   /* struct rootscan_sites_opts */

	/* From here on, types are the daemon's own and never reach a client. */
	RS_MESSAGE_INTERNAL = 0x10000,
};

struct rs_hello {
	uint64_t magic;
	uint32_t oldest_version;
	uint32_t newest_version;
	const char *release; /* ROOTSCAN_VERSION, for people */
};

struct rs_wire_error {
	int32_t code; /* enum rs_status */
	const char *message;
};

enum rs_need_kind {
	RS_NEED_DEBUG = 1,
	RS_NEED_BINARY = 2,
	RS_NEED_INPUT = 3,  /* the file of OPEN */
	RS_NEED_OUTPUT = 4, /* the file of RECORD */
	RS_NEED_SCRATCH = 5 /* for OPEN: an empty file without a name, on a disk */
};

struct rs_need_file {
	uint32_t kind; /* enum rs_need_kind */
	const uint8_t *build_id;
	size_t build_id_size;
	const char *path; /* of the module, as the process knew it */
	const char *link; /* its .gnu_debuglink or .gnu_debugaltlink, or "" */
	uint32_t attempt; /* 0 for the first candidate; one more after each that did not match */
	uint64_t remote;  /* 1: none did, and there is time to download one */
};

struct rs_found_file {
	const char *path; /* of the descriptor's file; without one, of a file of no use, or "" */
	uint32_t error;   /* the errno value that says why it is of no use */
};

struct rs_capture_request {
	pid_t pid;
	struct rootscan_capture_opts opts;
	uint64_t hold;                    /* 1 for rootscan_suspend() */
	pid_t caller_tid;                 /* of a process that holds itself, or 0 */
	const uint64_t *caller_registers; /* rip, rsp, rbx, rbp, r12 to r15, fs_base */
	size_t caller_register_count;
};

struct rs_read_request {
	uint64_t address;
	uint64_t size;
};

/* What this build says first. */
extern const struct rs_hello rs_own_hello;

/* NULL for a type that this build does not know. */
const struct rs_table *rs_wire_table(uint32_t type);

static inline bool rs_wire_is_record(uint32_t type)
{
	return type < RS_MESSAGE_HELLO;
}

/* The newest version that both speak, or RS_EPROTOCOL with both sides' versions and the fix. */
int rs_wire_agree(const struct rs_hello *client, const struct rs_hello *daemon,
		  struct rs_error *err);
