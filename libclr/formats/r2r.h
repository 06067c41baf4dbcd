/* The precompiled code of a ReadyToRun image for Linux on x86-64. */
#pragma once

#include "base/array.h"
#include "libclr/formats/pe.h"

/* The JIT describes its code in the same form, so this needs no image. */
struct rs_function_table {
	struct rs_input input;
	uint64_t address; /* of entries that are sorted */
	uint32_t count;
};

struct rs_r2r {
	struct rs_pe pe;
	uint16_t major, minor; /* 16.0 in .NET 10 */
	uint32_t flags;
	uint32_t gcinfo_version;        /* 0 if we do not know it */
	struct rs_function_table table; /* in the section `functions` */
	uint32_t import_section_count;
	/* Sections; one that the image lacks is empty. */
	struct rs_pe_span imports, functions, method_entries, instance_entries, hot_cold_map;
};

/* Keeps a copy of `pe`. RS_DECODE_ABSENT: the image has no code of its own. */
enum rs_decoded rs_r2r_open(struct rs_r2r *r2r, const struct rs_pe *pe);

/* A method's body, one of its funclets, which follow it in the table, or a cold part. */
struct rs_r2r_function {
	uint32_t begin, end, unwind_info; /* RVAs */
};

enum rs_decoded rs_function_table_get(const struct rs_function_table *table, uint32_t index,
				      struct rs_r2r_function *function);
/* RS_DECODE_ABSENT: between functions, or in a stub. */
enum rs_decoded rs_function_table_find(const struct rs_function_table *table, uint32_t rva,
				       uint32_t *index, struct rs_r2r_function *function);
/* The address of the GC info that follows a precompiled method's unwind information. */
enum rs_decoded rs_gcinfo_after(struct rs_bits unwind_info, uint64_t *address);

/* The input's address for rs_gcinfo_open. `function` is a method's body: a funclet has none. */
enum rs_decoded rs_r2r_gcinfo(const struct rs_r2r *r2r, const struct rs_r2r_function *function,
			      uint64_t *address);

struct rs_r2r_method {
	uint32_t function; /* the index of its body */
	/* A MethodDef of this image. 0 for an instantiation of another assembly's method. */
	uint32_t token;
	uint32_t signature; /* the RVA of an instantiation's signature, or 0 */
};

struct rs_r2r_methods {
	RS_ARRAY_OF(struct rs_r2r_method); /* sorted by function */
};

/* Lists every entry point; free the list with rs_array_free. It reads both tables of entry points
 * whole, some hundred pages of System.Private.CoreLib. In a running process the runtime's own map
 * from entry points to methods is the cheaper way. */
enum rs_decoded rs_r2r_methods(const struct rs_r2r *r2r, struct rs_r2r_methods *methods);
/* The method that a runtime function is the body, a funclet or a cold part of. */
enum rs_decoded rs_r2r_method_of(const struct rs_r2r *r2r, const struct rs_r2r_methods *methods,
				 uint32_t function, struct rs_r2r_method *method);

/* Cells through which the code reaches what is bound at run time. */
struct rs_r2r_imports {
	struct rs_pe_span cells;
	uint16_t flags;
	uint8_t type, cell_size;
	uint32_t signatures; /* the RVA of one RVA for each cell, or 0 */
	uint32_t gcrefmaps;  /* an RVA, or 0; see gcrefmap.h */
};

enum rs_decoded rs_r2r_imports(const struct rs_r2r *r2r, uint32_t index,
			       struct rs_r2r_imports *imports);
