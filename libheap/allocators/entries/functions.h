/* A module's functions and what each refers to, from its code alone. */
#pragma once

#include "arch/arch.h"
#include "libscan/subject.h"

/* An instruction that goes to another function, or that names an address in the module. */
struct rs_reference {
	uint32_t after; /* these two are offsets in the module; this, of the next instruction */
	uint32_t target;
	enum rs_action action;
};

struct rs_function {
	struct rs_range range;
	size_t first_reference;
	size_t reference_count;
	size_t users; /* the references to its start */
	bool never_returns;
};

struct rs_functions {
	RS_ARRAY_OF(struct rs_function); /* by address */
	const struct rs_module *module;
	struct {
		RS_ARRAY_OF(struct rs_reference); /* by place */
	} references;
};

/* A function begins where unwind information says so. In code without any, it begins at an
 * instruction that is called, or jumped to from another function. The subject's unwinder must be
 * open. False if memory ran out. */
bool rs_functions_list(struct rs_functions *functions, struct rs_subject *subject,
		       const struct rs_module *module);
void rs_functions_free(struct rs_functions *functions);

/* The one that begins there, or NULL. */
const struct rs_function *rs_function_at(const struct rs_functions *functions, uint64_t start);

static inline uint64_t rs_reference_target(const struct rs_functions *functions,
					   const struct rs_reference *reference)
{
	return functions->module->range.start + reference->target;
}

static inline bool rs_goes_elsewhere(enum rs_action action)
{
	return action == RS_DO_CALL || action == RS_DO_JUMP || action == RS_DO_BRANCH;
}

bool rs_instruction_at(struct rs_modules *modules, uint64_t address,
		       struct rs_instruction *instruction);

/* Where such an instruction leads, also by the linker's stubs and tables; 0 if that is unknown. */
uint64_t rs_destination_of(struct rs_modules *modules, const struct rs_instruction *instruction);
