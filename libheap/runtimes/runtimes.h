/* Runtimes that keep their objects in heaps of their own, beside or in place of malloc's. */
#pragma once

#include "libheap/heap.h"

bool rs_program_needs_no_malloc(const struct rs_heap *heap);
/* The first in the process that has a reader, and the module that has it; or NULL. */
const struct rs_runtime *rs_find_readable_runtime(const struct rs_heap *heap,
						  const struct rs_module **module);
/* The module of the first that has an interpreter, and its row; or NULL. */
const struct rs_module *rs_find_interpreter(struct rs_modules *modules, uint32_t *row);
const struct rs_interpreter *rs_interpreter_at(size_t row);

/* Adds a note if any was not read. Their objects are among the `unsplit_bytes`. */
void rs_heap_note_runtimes(struct rs_heap *heap, uint64_t unsplit_bytes);
/* Says what sampling malloc does not see of them. */
void rs_runtimes_note_unwatched(struct rs_modules *modules, struct rs_notes *notes);
