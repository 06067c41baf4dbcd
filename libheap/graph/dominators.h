/* The dominator tree of a graph, in O(m log n) and without recursion. */
#pragma once

#include "libheap/graph/preorder.h"

/* Replaces each parent by the immediate dominator, which also comes before what it dominates, and
 * frees the back edges. False if memory ran out. */
bool rs_dominators_find(struct rs_preorder *order);
