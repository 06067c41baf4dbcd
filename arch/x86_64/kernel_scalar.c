#include <stdbool.h>
#include <string.h>

#include "arch/x86_64/kernel_variants.h"

/* Nothing branches on the data, in which references and other words mix unpredictably. */
size_t rs_sift_from(const struct rs_sieve *sieve, const uint64_t *words, size_t first, size_t count,
		    uint32_t *hits)
{
	size_t found = 0;

	for (size_t i = first; i < count; i++) {
		uint64_t tag = words[i] & sieve->tag_mask;
		bool passes = (words[i] ^ tag) - sieve->low < sieve->span;

		if (!sieve->any_tag)
			passes &= (tag == sieve->tag) | (tag == sieve->other_tag);
		hits[found] = (uint32_t)i;
		found += passes;
	}
	return found;
}

size_t rs_sift_bytes_from(uint32_t low, uint32_t span, const uint8_t *bytes, size_t first,
			  size_t count, uint32_t *hits)
{
	size_t found = 0;

	for (size_t i = first; i < count; i++) {
		uint32_t number;

		memcpy(&number, bytes + i, sizeof number);
		if ((number & INT32_MAX) - low <= span)
			hits[found++] = (uint32_t)i;
	}
	return found;
}

bool rs_any_veiled_scalar(const struct rs_veil *veil, const uint64_t *words, size_t count)
{
	bool any = false;

	for (size_t i = 0; i < count; i++) {
		any |= (words[i] & veil->tag_mask) == veil->tag;
		for (size_t at = words[i] >> RS_PLAIN_BITS == 0; at < sizeof *words; at++) {
			uint32_t key;

			memcpy(&key, (const uint8_t *)&words[i] + at + RS_KEY_AT, sizeof key);
			any |= (key & INT32_MAX) - veil->low <= veil->span;
		}
	}
	return any;
}
