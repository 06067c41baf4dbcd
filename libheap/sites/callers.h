/* What is known of one place in the code from which a call was made. */
#pragma once

#include "libheap/runtimes/calls.h"
#include "libheap/types/types.h"

/* Its texts are from rs_types_text(), and "" if unknown. */
struct rs_source_line {
	const char *function;
	const char *file;
	uint32_t line;
	uint32_t column;
	/* What DWARF says of the function. */
	bool gives_no_memory; /* but nothing, or an object that it makes itself */
	bool gives_memory;    /* it takes a size, and gives a pointer to void */
	uint8_t part;         /* enum rs_part, once that is worked out */
};

struct rs_caller {
	uint64_t pc;      /* 0 in an interpreted function */
	bool interrupted; /* `pc` is no return address */
	bool stale;       /* no call ends there, so other code was there then */
	const struct rs_module *module;
	uint64_t callee; /* see rs_call_before() */
	bool followed;
	struct rs_result_use fate; /* once that is set */
	size_t line_count;
	struct rs_source_line lines[]; /* the inlined functions, innermost first; then its own */
};

/* Begins as zeroes but for the first. */
struct rs_callers {
	struct rs_types *types;
	struct rs_map known;
	bool recorded; /* as the calls were made, and with what was unloaded since: none is stale */
};

/* These give one lasting object for each place, or NULL if memory ran out. */
struct rs_caller *rs_caller_at(struct rs_callers *callers, uint64_t pc, bool interrupted);
struct rs_caller *rs_caller_interpreted(struct rs_callers *callers, const struct rs_call *call);

static inline uint64_t rs_caller_site(const struct rs_caller *caller)
{
	return caller->pc - !caller->interrupted;
}
