/* The image: a process at one instant. Every analysis is a function of one, and cannot tell a
 * live capture from a file or a test's byte array. A zeroed image is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/arch.h"
#include "base/error.h"
#include "libimage/births.h"
#include "libimage/mapping.h"
#include "libimage/memory.h"
#include "libimage/mirror.h"
#include "libimage/needs.h"
#include "libimage/notes.h"
#include "libimage/store.h"

enum {
	RS_NAME_SIZE = 64
};

struct rs_thread {
	pid_t tid;
	char name[RS_NAME_SIZE];
	bool main; /* the thread that the process began with */
	struct rs_context context;
};

struct rs_threads {
	RS_ARRAY_OF(struct rs_thread);
};

/* An open file of which the process maps code. */
struct rs_mapped_file {
	uint64_t device;
	uint64_t inode;
	int fd;
};

struct rs_mapped_files {
	RS_ARRAY_OF(struct rs_mapped_file);
	bool borrowed; /* from another list, which outlives this one */
};

/* The open file behind a mapping, or -1. It remains the list's. */
int rs_mapped_files_find(const struct rs_mapped_files *files, const struct rs_mapping *mapping);
void rs_mapped_files_free(struct rs_mapped_files *files);

struct rs_found_file;
struct rs_need_file;

/* Where an image gets what it was not captured with. Any function may be NULL. */
struct rs_image_source {
	/* Copies the readable prefix of whole pages and returns its length. During a hold any page
	 * can be had; after it, only those that cannot change: read-only pages of files. */
	size_t (*read)(struct rs_image_source *self, uint64_t address, void *into, size_t length);
	/* Likewise, but any page, as it is now. What this gives is no part of the image. */
	size_t (*peek)(struct rs_image_source *self, uint64_t address, void *into, size_t length);
	/* A file that only the client may open, and that must be checked against what was asked: a
	 * descriptor that the caller closes, or -1 once there are no more candidates. `found` lasts
	 * until the next call of any of these. */
	int (*open)(struct rs_image_source *self, const struct rs_need_file *need,
		    struct rs_found_file *found);
	void *context;
	bool may_download; /* no target waits for us */
	bool ended;        /* the last read found that there is no hold any more */
};

struct rs_storage {
	void *base;
	size_t size;
};

struct rs_storages {
	RS_ARRAY_OF(struct rs_storage);
};

/* What a recording keeps in place of a module's files. The values are stored. */
enum rs_attachment_kind {
	RS_ATTACHED_SYMBOLS = 1,
	RS_ATTACHED_SECTIONS = 2,
	RS_ATTACHED_DWARF = 3,
	RS_ATTACHED_SHARED_DWARF = 4,
};

struct rs_attachment {
	uint64_t module; /* where it starts */
	uint32_t kind;
	const uint8_t *bytes;
	size_t size;
};

struct rs_attachments {
	RS_ARRAY_OF(struct rs_attachment);
};

/* The kernel's count of a process's pages, in bytes; all zero if unknown. */
struct rs_residence {
	uint64_t anonymous;
	uint64_t files;
	uint64_t shared;
	uint64_t swapped;
};

/* The values are stored. */
enum rs_facility {
	RS_FACILITY_EPOLL,
	RS_FACILITY_IO_URING,
	RS_FACILITY_TIMER,
	RS_FACILITIES
};

/* A word that the process has given to the kernel, and will get back. */
struct rs_deposit {
	uint64_t value;
	uint32_t facility;
	uint32_t id; /* the descriptor, or the timer */
};

struct rs_deposits {
	RS_ARRAY_OF(struct rs_deposit);
	bool listed; /* a core file, for one, does not have them */
};

struct rs_image {
	pid_t pid;
	char name[RS_NAME_SIZE];
	uint64_t auxv[128];      /* type and value in turn, ending in AT_NULL */
	bool all_memory;         /* not just the stacks */
	uint64_t captured_at_us; /* since 1970; 0 if unknown */
	struct rs_residence residence;
	struct rs_threads threads;
	struct rs_vector_layout vector_layout;
	struct rs_mappings mappings;
	struct rs_memory memory;
	struct rs_mirror mirror;    /* holds that memory, in an image of all of it */
	struct rs_memory uncopied;  /* all memory, without bytes, while the source can give those */
	struct rs_ranges consulted; /* normal: the pages of modules that have been read */
	struct rs_mapped_files files;
	struct rs_attachments attachments;
	struct rs_deposits deposits;
	struct rs_births births;
	struct rs_notes notes;
	struct rs_image_source *source;
	struct rs_store *store; /* has the present pages that have no bytes here; or NULL */
	uint64_t room;          /* the most that the image and its analysis may take; 0 if any */
	enum rs_purpose purpose;
	struct rs_load guess;       /* on the high side; zero if none was made */
	struct rs_storages storage; /* what the names, registers and extents point into */
};

void rs_image_free(struct rs_image *image);
/* As `*to = *from` and as zeroing it, but quicker. Neither frees anything. */
void rs_image_assign(struct rs_image *to, const struct rs_image *from);
void rs_image_forget(struct rs_image *image);

/* Whether the room is sure to suffice with `bytes` of pages held whole. If not, stream them. */
bool rs_image_fits_whole(const struct rs_image *image, uint64_t bytes);

/* Zeroed pages that live as long as the image, and cost nothing until written. NULL on failure. */
void *rs_image_allocate(struct rs_image *image, size_t size);

/* Makes the image a streamed one. It gains the pages of `outline` that its memory lacks, and the
 * present ones of those stay in `store`, which becomes the image's. Call it once, after setting
 * `room`, and when the pages that are held have their bytes: those stay as they are. It reads
 * nothing. False if memory ran out.
 *
 * Reading then takes rs_stream_cache_size() and about 1 MiB for each thread. The analysis needs its
 * tables beside that: for `leaks`, at least a tenth of the heap's size and 2 bytes a block. It
 * stores the edges, at 4 bytes a block and 4 a pointer, only if `room` has space for them, and is
 * slower without. An audit takes what it takes of a whole image, less the pages. */
bool rs_image_stream(struct rs_image *image, const struct rs_memory *outline,
		     struct rs_store *store);

static inline uint64_t rs_stream_cache_size(uint64_t room)
{
	return room == 0 ? 64 * RS_MIB : room / 16;
}

/* The memory that its pages take: those that are held, and the cache of the others. */
uint64_t rs_image_held_size(const struct rs_image *image);

/* About how much debug information its own files have: what is attached, or in them but not mapped.
 * Nothing is parsed, so the tracer may ask. */
uint64_t rs_image_debug_size(const struct rs_image *image);

/* Fails once a read from the store has. Ask after the last read, before giving any result. */
int rs_image_check_store(const struct rs_image *image, struct rs_error *err);

/* Asks the source for the pages of `range` that are not captured, and keeps those that it gives.
 * True if the whole range is captured now. Views stay valid. */
bool rs_image_fetch(struct rs_image *image, struct rs_range range);

/* The value of an entry of the auxiliary vector, or 0. */
uint64_t rs_image_auxv(const struct rs_image *image, uint64_t type);
const struct rs_thread *rs_image_thread(const struct rs_image *image, pid_t tid);
/* Empty if there is none. */
struct rs_cursor rs_image_attachment(const struct rs_image *image, uint64_t module,
				     enum rs_attachment_kind kind);
