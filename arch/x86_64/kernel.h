/* The inner loop of every scan: which words, under a tagging scheme, fall within one span. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A word passes if its tag, `word & tag_mask`, is `tag` or `other_tag`, and its reference,
 * `word & ~tag_mask`, lies in [low, low + span). With `any_tag` set, the tag is not compared. */
struct rs_sieve {
	uint64_t tag_mask;
	uint64_t tag;
	uint64_t other_tag;
	uint64_t any_tag;
	uint64_t low;
	uint64_t span;
};

/* The most words in one call of a kernel, and the spare entries that `hits` needs past `count`. */
enum {
	RS_SIEVE_WORDS = 1024,
	RS_SIEVE_SLACK = 16
};

/* What gives away an address in disguise. Its key is the 32-bit number at RS_KEY_AT. */
struct rs_veil {
	uint32_t low; /* of keys, as for sift_bytes */
	uint32_t span;
	uint32_t tag_mask; /* or, in an aligned word, these bits equal `tag` */
	uint32_t tag;
};

enum {
	RS_KEY_AT = 2,
	RS_PLAIN_BITS = 47
};

struct rs_kernel {
	const char *name;
	/* Writes the indices of the words that pass, ascending, and returns how many. */
	size_t (*sift)(const struct rs_sieve *sieve, const uint64_t *words, size_t count,
		       uint32_t *hits);
	/* Likewise the first `count` offsets at which a 32-bit number begins that, without its top
	 * bit, lies in [low, low + span]. It reads three bytes past `count`. */
	size_t (*sift_bytes)(uint32_t low, uint32_t span, const uint8_t *bytes, size_t count,
			     uint32_t *hits);
	/* Whether such an address begins at any byte of the words. The key of an aligned word that
	 * has only RS_PLAIN_BITS does not count. It reads one word past `count`. */
	bool (*any_veiled)(const struct rs_veil *veil, const uint64_t *words, size_t count);
};

/* The kernels that this CPU can run: the scalar one first, the fastest last. */
size_t rs_kernels(const struct rs_kernel **kernels);
const struct rs_kernel *rs_kernel_best(void);
