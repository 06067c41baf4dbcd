/* Finding CPython's interpreters and their threads. This reads none of a heap's blocks. */
#pragma once

#include "libheap/runtimes/cpython/python.h"

/* `module` has the interpreter, and the subject's modules are open. Gives RS_OK, RS_ENOMEM, or
 * RS_EUNSUPPORTED with the cause in `heap->err`. Where Python is not running yet, or no longer,
 * there is no interpreter and nothing else may be used. Close `py` after a failure too. */
int rs_py_open(struct rs_py *py, struct rs_heap *heap, const struct rs_module *module);
/* Likewise, through a probe. Without a module it goes by what an earlier call found, needs no
 * symbol and checks nothing. */
int rs_py_probe(struct rs_py *py, struct rs_probe *probe, const struct rs_module *module,
		uint64_t runtime, unsigned minor, struct rs_error *err);
void rs_py_close(struct rs_py *py);
