#include "arch/x86_64/kernel_variants.h"

/* A test supplies portable intrinsics and an empty AVX512, to run this source on any CPU. */
#ifndef AVX512
#include <immintrin.h>
#define AVX512 __attribute__((target("avx512f,popcnt")))
#endif

enum {
	LANES = 8,
	STEP = 2 * LANES
};

AVX512 static inline __m512i splat(uint64_t value)
{
	return _mm512_set1_epi64((long long)value);
}

/* One bit for each of eight words, set if it passes. */
AVX512 static inline unsigned passing(struct rs_sieve sieve, const uint64_t *words)
{
	__m512i word = _mm512_loadu_si512(words);
	__m512i tag = _mm512_and_si512(word, splat(sieve.tag_mask));
	__m512i offset = _mm512_sub_epi64(_mm512_xor_si512(word, tag), splat(sieve.low));
	unsigned outside = _mm512_cmpge_epu64_mask(offset, splat(sieve.span));
	unsigned tagged = (1U << LANES) - 1;

	if (!sieve.any_tag)
		tagged = (unsigned)_mm512_cmpeq_epi64_mask(tag, splat(sieve.tag)) |
			 (unsigned)_mm512_cmpeq_epi64_mask(tag, splat(sieve.other_tag));
	return tagged & ~outside;
}

AVX512 size_t rs_sift_avx512(const struct rs_sieve *sieve, const uint64_t *words, size_t count,
			     uint32_t *hits)
{
	/* A vector store may alias anything; a copy lets the constants stay in registers. */
	const struct rs_sieve constants = *sieve;
	__m512i indices = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
	size_t found = 0;
	size_t done = 0;

	for (; done + STEP <= count; done += STEP) {
		unsigned set = passing(constants, words + done) |
			       passing(constants, words + done + LANES) << LANES;

		/* Compressing straight to memory is microcoded, and slow, on AMD's Zen 4. */
		_mm512_storeu_si512(hits + found,
				    _mm512_maskz_compress_epi32((__mmask16)set, indices));
		found += (size_t)__builtin_popcount(set);
		indices = _mm512_add_epi32(indices, _mm512_set1_epi32(STEP));
	}
	return found + rs_sift_from(sieve, words, done, count, hits + found);
}
