/* The precise roots of a .NET process (docs/guides/dotnet.md). */
#pragma once

#include "libclr/stack.h"
#include "libscan/area.h"

enum rs_clr_source {
	RS_CLR_IN_REGISTER,
	RS_CLR_ON_STACK,
	RS_CLR_IN_THREAD_DATA, /* its array of static fields, or the arguments of a tail call */
	RS_CLR_IN_HANDLE,
	RS_CLR_AWAITS_FINALIZER,
	RS_CLR_DEPENDENT,
	RS_CLR_KEEPS_CODE, /* see keepers.h */
};

struct rs_clr_root {
	const struct rs_thread *thread; /* or NULL */
	enum rs_clr_source source;
	uint64_t value;
	uint64_t primary; /* of a dependent handle: it is a root only while this object lives */
	uint64_t slot;    /* 0 in a register */
	char register_name[8]; /* that holds it, or that was saved in the slot; or "" */
	uint32_t lane;
	bool interior, pinned;
	bool conservative; /* a word that may be no reference at all */
	uint64_t frame_sp; /* of the method whose value it is, or 0 */
	const char *method, *type;
};

/* Slots of a finalizer queue. */
struct rs_clr_due {
	struct rs_range slots;
	bool conservative;
};

struct rs_clr_roots {
	RS_ARRAY_OF(
		struct rs_clr_root); /* in the order of the image's threads, then those of none */
	struct rs_notes notes;
	struct rs_ranges handle_segments; /* the memory of all handles, weak ones too */
	size_t doubted_threads;           /* of which anything was scanned conservatively */
	size_t unlucky_threads;           /* those of them for which another stop may be better */
	bool collecting;
	bool unsettled; /* a table made no sense, perhaps since a thread was changing it */
	struct {
		RS_ARRAY_OF(struct rs_clr_due);
	} backlog; /* copied, but no roots yet */
	bool finished;
};

/* Fills zeroed `roots`, whose names live as long as `clr` is open. What cannot be decoded is
 * scanned conservatively, so this fails only for lack of memory. */
int rs_clr_find_roots(struct rs_clr *clr, struct rs_clr_roots *roots, struct rs_error *err);

/* Completes them, once. This reads nothing more of the process, so a hold may have ended. */
int rs_clr_finish_roots(struct rs_clr *clr, struct rs_clr_roots *roots, struct rs_error *err);

/* Leaves them zeroed. */
void rs_clr_roots_free(struct rs_clr_roots *roots);

/* As rs_clr_find_roots, for a runtime that could not be opened, for the reason given. */
int rs_clr_guess_roots(struct rs_subject *subject, const char *reason, struct rs_clr_roots *roots,
		       struct rs_error *err);

/* ---- For the files that find them ---- */

struct rs_clr_scan {
	struct rs_clr *clr; /* NULL if the runtime is unknown */
	struct rs_subject *subject;
	struct rs_clr_roots *roots;
	struct rs_ranges collectible_code;
	bool collectible_code_whole;
	struct rs_ranges objects;       /* what a conservative root may point to */
	struct rs_area_scanner scanner; /* of those, and of the collectible code */
	struct rs_clr_stack stack;      /* the thread at hand */
	enum rs_clr_doubt doubt;        /* the first about any part of it */
	struct rs_ranges doubted;       /* parts of its stacks, to scan conservatively */
	bool doubts_registers;
	bool keepers_doubted; /* any collectible assembly may be in use */
	bool keepers_unread;
	struct rs_error *err;
};

static inline void rs_clr_note_doubt(struct rs_clr_scan *scan, enum rs_clr_doubt doubt)
{
	if (scan->doubt == RS_CLR_SURE)
		scan->doubt = doubt;
}

/* Leaves out a null reference. A lack of memory is noted in `clr`, as by all that follow. */
static inline void rs_clr_add_root(struct rs_clr_scan *scan, struct rs_clr_root root)
{
	root.conservative |= scan->roots->collecting;
	root.method = root.method ? root.method : "";
	if (root.value != 0 && !rs_array_push(scan->roots, root))
		scan->clr->out_of_memory = true;
}

/* Adds the roots that the walked stack declares, and lists what is doubted. */
void rs_clr_scan_precisely(struct rs_clr_scan *scan);

/* Adds the variables that the runtime's own code protects, which need not lie on the stack. */
void rs_clr_scan_protected(struct rs_clr_scan *scan);

void rs_clr_scan_thread_data(struct rs_clr_scan *scan);

/* These two give false if roots may be missing. */
bool rs_clr_scan_handles(struct rs_clr_scan *scan);
bool rs_clr_scan_finalizers(struct rs_clr_scan *scan);

void rs_clr_add_backlog(struct rs_clr_scan *scan);

/* Whether that is the slot of a handle which lasts until its object is gone. */
bool rs_clr_is_long_weak_handle(struct rs_clr *clr, uint64_t address);

/* Adds what the doubted parts may hold, except for the slots of the roots from index `first` on. */
int rs_clr_scan_doubted(struct rs_clr_scan *scan, size_t first);
