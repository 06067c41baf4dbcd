/* Code that can be unloaded stays for as long as one object lives, its keeper: the LoaderAllocator
 * of a collectible assembly, or the resolver of a DynamicMethod. The runtime has only a weak handle
 * to it. The collector makes it a root while that code runs, or other code runs with its types. */
#pragma once

#include "libclr/formats/arguments.h"
#include "libclr/roots.h"

/* The keeper of a type, which each of its objects keeps; 0 if it cannot be unloaded, or is being.
 */
uint64_t rs_clr_keeper_of_type(struct rs_clr *clr, uint64_t type);

bool rs_clr_is_collectible(struct rs_clr *clr, uint64_t type);

/* These add a root of the thread at hand, if there is a keeper. Where they cannot tell, they set
 * `keepers_doubted` or `keepers_unread`. */

void rs_clr_keep_method(struct rs_clr_scan *scan, const struct rs_clr_step *step);

/* For the hidden argument of shared generic code, or the target of a pending call. `user` is the
 * name of the method that has it, and `sp` that of its frame or 0. */
void rs_clr_keep_context(struct rs_clr_scan *scan, enum rs_argument_kind kind, uint64_t context,
			 const char *user, uint64_t sp);

/* For a word that may be a return address in a frame that the walk has not found. */
void rs_clr_keep_emitted_at(struct rs_clr_scan *scan, uint64_t address);

/* After the threads: if `keepers_doubted`, adds those of all collectible assemblies. */
void rs_clr_keep_doubted_assemblies(struct rs_clr_scan *scan);
