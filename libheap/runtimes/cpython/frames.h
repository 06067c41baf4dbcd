/* What frames hold: those of threads, of frame objects and of generators. */
#pragma once

#include "libheap/runtimes/cpython/visitor.h"

/* Its slots are its variables, with cells and free ones, and then its stack of values. */
struct rs_py_frame {
	uint64_t address;
	uint64_t code;
	uint64_t slots;     /* the address of the first */
	uint64_t variables; /* the number of those slots */
	uint64_t sure;      /* the number that are known to be in use */
	uint64_t possible;  /* that may be: a frame keeps its top in a register while it runs */
	uint64_t end;       /* the address after the last that it has room for */
};

/* `at_rest` says that it is suspended, has ended, or waits for a callee in the same loop. It takes
 * no slot beyond `end`. False if it has no code. */
bool rs_py_frame_at(const struct rs_py *py, uint64_t address, uint64_t end, bool at_rest,
		    struct rs_py_frame *frame);

/* The frame of a generator, coroutine or asynchronous generator that has begun, and now waits. */
bool rs_py_suspended_frame(const struct rs_py *py, const struct rs_py_object *generator,
			   struct rs_py_frame *frame);
bool rs_py_is_cleared(const struct rs_py *py, const struct rs_py_object *generator);

/* The str that names a slot before `variables`. */
uint64_t rs_py_variable_name(const struct rs_py *py, const struct rs_py_frame *frame,
			     uint64_t index);
/* Whether that slot is to have a cell, which has the value. */
bool rs_py_variable_is_cell(const struct rs_py *py, const struct rs_py_frame *frame,
			    uint64_t index);

/* Writes the function of a frame with its module, as "app.Server.run". */
void rs_py_name_frame(const struct rs_py *py, uint64_t frame, char *name, size_t size);

/* The `visit` of these structures. */
void rs_py_visit_frame(struct rs_py_visit *visit);
void rs_py_visit_generator(struct rs_py_visit *visit);
