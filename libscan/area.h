/* Area scanners: find the references among a run of words. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/arch.h"
#include "base/error.h"
#include "base/range.h"

/* As in the Memory Pool System. The values are those of enum rootscan_scanner. */
enum rs_scheme {
	RS_SCHEME_PLAIN,          /* every word is a reference */
	RS_SCHEME_MASKED,         /* every word is, once its tag bits are cleared */
	RS_SCHEME_TAGGED,         /* only words whose tag is the pattern */
	RS_SCHEME_TAGGED_OR_ZERO, /* only words whose tag is the pattern or zero */
};

struct rs_tagging {
	enum rs_scheme scheme;
	uint64_t mask;
	uint64_t pattern;
};

struct rs_area_scanner {
	struct rs_sieve sieve;
	const struct rs_kernel *kernel;
	const struct rs_ranges *targets;
};

/* Called for each reference, in order. A negative result ends the scan and is its result. */
typedef int rs_area_visit(void *context, size_t index, uint64_t reference);

/* `targets` is normal and outlives the scanner. Fails on a tagging that makes no sense. */
int rs_area_scanner_init(struct rs_area_scanner *scanner, struct rs_tagging tagging,
			 const struct rs_ranges *targets, struct rs_error *err);

/* Visits the words that refer into the scanner's targets, with their tags cleared. */
int rs_area_scan(const struct rs_area_scanner *scanner, const uint64_t *words, size_t count,
		 rs_area_visit *visit, void *context);
