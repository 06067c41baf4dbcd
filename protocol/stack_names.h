/* What a suppression calls the functions of a stack: names that stay the same from one build or
 * machine to the next. */
#pragma once

#include <stdbool.h>

#include "protocol/rootscan.h"

enum {
	RS_PLAIN_NAME_SIZE = 256,
	RS_CHAIN_SIZE = 8192
};

/* Without return type, template arguments, parameters, or the suffix of a compiler's copy. */
void rs_plain_name(const char *function, char plain[RS_PLAIN_NAME_SIZE]);

/* Joins with ";" the plain names of at most `most` calls, from the innermost to main, that are no
 * standard library's; and ends with a ";" if there are more. A function without a name has its
 * module's. True if there is a call, and each has a name. */
bool rs_stack_chain(const struct rootscan_backtrace *stack, size_t most, char chain[RS_CHAIN_SIZE]);
