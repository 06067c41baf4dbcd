/* A cause of resident memory, and what the finders of each kind have to go by. */
#pragma once

#include "base/phrase.h"
#include "libheap/findings/retention.h"
#include "libheap/findings/usage.h"

/* The values are those of enum rootscan_finding_kind. */
enum rs_finding_kind {
	RS_FINDING_LEAK,
	RS_FINDING_RETAINED,
	RS_FINDING_RETURNABLE,
	RS_FINDING_PINNED,
	RS_FINDING_UNJOINED_THREADS,
	RS_FINDING_MAPPINGS,
	RS_FINDING_GARBAGE,
};

/* As struct rootscan_finding. Its texts are NULL until rs_say() writes them. */
struct rs_finding {
	enum rs_finding_kind kind;
	uint64_t bytes;
	uint64_t count;
	uint64_t address;
	uint32_t path;
	bool shared;
	bool nameless;                  /* debug information would say more */
	const struct rs_module *module; /* whose that would be; NULL for the program */
	/* Usable sizes of those of its blocks that `blame` could see being allocated; or 0. */
	uint64_t least_size;
	uint64_t greatest_size;
	char *owner;
	char *type;
	char *message;
	char *evidence;
	char *advice;
};

struct rs_inquiry {
	const struct rs_heap *heap;
	const struct rs_sources *sources;
	const struct rs_verdicts *verdicts;
	struct rs_types *types;
	const struct rs_owners *owners;
	const struct rs_digraph *graph;
	const struct rs_retention *retention;
	const uint64_t *usage; /* by enum rs_use */
	bool contents;         /* what memory holds may be quoted */
	uint64_t least_bytes;  /* a finding of less is trivial; 0 for the usual */

	struct {
		RS_ARRAY_OF(struct rs_finding);
	} findings;
	bool failed; /* for lack of memory */
};

/* A runtime and its libraries have tables of some size from the start. */
static inline uint64_t rs_least_retained(const struct rs_inquiry *inquiry)
{
	return rs_max(inquiry->least_bytes, inquiry->heap->runtime ? RS_MIB : 0);
}

/* What it may need for itself, before that is worth a finding. */
static inline uint64_t rs_runtimes_due(const struct rs_inquiry *inquiry)
{
	return 10 * inquiry->least_bytes;
}

/* Widens the finding's sizes to take in this block, if it is an allocator's. */
void rs_finding_add_size(const struct rs_inquiry *inquiry, struct rs_finding *finding,
			 uint64_t start);

/* Takes over the finding's texts. */
void rs_inquiry_add(struct rs_inquiry *inquiry, struct rs_finding finding);
void rs_inquiry_free(struct rs_inquiry *inquiry);

/* Appends to one of a finding's texts. Control characters become spaces, since a name or a quote
 * must not begin a line of its own. */
void rs_say(struct rs_inquiry *inquiry, char **text, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Appends the symbol at an address in a module, or else its place there. */
void rs_say_address(struct rs_inquiry *inquiry, char **text, uint64_t address);
/* Begins a line of evidence, for rs_say() to go on with. */
char **rs_evidence(struct rs_inquiry *inquiry, struct rs_finding *finding);
