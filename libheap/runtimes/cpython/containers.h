/* The `visit` of those structures whose references are more than fields. */
#pragma once

#include "libheap/runtimes/cpython/visitor.h"

void rs_py_visit_str(struct rs_py_visit *visit);
void rs_py_visit_tuple(struct rs_py_visit *visit);
void rs_py_visit_list(struct rs_py_visit *visit);
void rs_py_visit_dict(struct rs_py_visit *visit);
void rs_py_visit_ordered_dict(struct rs_py_visit *visit);
void rs_py_visit_set(struct rs_py_visit *visit);
void rs_py_visit_deque(struct rs_py_visit *visit);
void rs_py_visit_bytecode_copies(struct rs_py_visit *visit);
void rs_py_visit_type(struct rs_py_visit *visit);
