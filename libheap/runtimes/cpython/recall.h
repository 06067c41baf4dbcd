/* The line that a thread ran at a moment of which only registers and a stack are left. */
#pragma once

#include "libheap/runtimes/calls.h"

#define RS_PY_LOOP "_PyEval_EvalFrameDefault"

bool rs_py_recall(const struct rs_heap *heap, const struct rs_trace *trace,
		  const struct rs_frames *frames, struct rs_map *memory, struct rs_call *call);
