#include "arch/x86_64/kernel_variants.h"

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))

enum {
	LANES = 4,
	STEP = 4 * LANES
};

/* AVX2 compares only signed numbers. Adding this to both sides gives the unsigned order. */
static const uint64_t sign_bit = UINT64_C(1) << 63;

/* For each set of lanes, its members in order: the stand-in for a compress instruction. */
static const _Alignas(64) uint32_t members[1 << LANES][LANES] = {
	{ 0 }, { 0 },    { 1 },    { 0, 1 },    { 2 },    { 0, 2 },    { 1, 2 },    { 0, 1, 2 },
	{ 3 }, { 0, 3 }, { 1, 3 }, { 0, 1, 3 }, { 2, 3 }, { 0, 2, 3 }, { 1, 2, 3 }, { 0, 1, 2, 3 },
};

AVX2 static inline __m256i splat(uint64_t value)
{
	return _mm256_set1_epi64x((long long)value);
}

/* One bit for each of four words, set if it passes. */
AVX2 static inline unsigned passing(struct rs_sieve sieve, const uint64_t *words)
{
	__m256i word = _mm256_loadu_si256((const __m256i_u *)words);
	__m256i reference = _mm256_andnot_si256(splat(sieve.tag_mask), word);
	__m256i offset = _mm256_sub_epi64(reference, splat(sieve.low + sign_bit));
	__m256i passes = _mm256_cmpgt_epi64(splat(sieve.span + sign_bit), offset);

	if (!sieve.any_tag) {
		__m256i tag = _mm256_xor_si256(word, reference);
		__m256i first = _mm256_cmpeq_epi64(tag, splat(sieve.tag));
		__m256i other = _mm256_cmpeq_epi64(tag, splat(sieve.other_tag));

		passes = _mm256_and_si256(passes, _mm256_or_si256(first, other));
	}
	return (unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(passes));
}

AVX2 size_t rs_sift_avx2(const struct rs_sieve *sieve, const uint64_t *words, size_t count,
			 uint32_t *hits)
{
	/* A vector store may alias anything; a copy lets the constants stay in registers. */
	const struct rs_sieve constants = *sieve;
	__m128i base = _mm_setzero_si128();
	size_t found = 0;
	size_t done = 0;

	for (; done + STEP <= count; done += STEP) {
#pragma GCC unroll 4
		for (size_t lane = 0; lane < STEP; lane += LANES) {
			unsigned set = passing(constants, words + done + lane);
			__m128i lanes = _mm_load_si128((const __m128i *)members[set]);

			_mm_storeu_si128((__m128i_u *)(hits + found), _mm_add_epi32(base, lanes));
			found += (size_t)__builtin_popcount(set);
			base = _mm_add_epi32(base, _mm_set1_epi32(LANES));
		}
	}
	return found + rs_sift_from(sieve, words, done, count, hits + found);
}

/* One bit for each of 32 offsets. Four loads, a byte apart, have a lane at each of them. */
AVX2 static inline uint32_t passing_bytes(__m256i low, __m256i span, const uint8_t *bytes)
{
	__m256i fails = _mm256_setzero_si256();

#pragma GCC unroll 4
	for (int shift = 0; shift < 4; shift++) {
		__m256i numbers =
			_mm256_and_si256(_mm256_loadu_si256((const __m256i_u *)(bytes + shift)),
					 _mm256_set1_epi32(INT32_MAX));
		__m256i beyond = _mm256_cmpgt_epi32(_mm256_sub_epi32(numbers, low), span);

		fails = _mm256_or_si256(
			fails,
			_mm256_and_si256(beyond, _mm256_set1_epi32((int)(0xffU << 8 * shift))));
	}
	return ~(uint32_t)_mm256_movemask_epi8(fails);
}

AVX2 size_t rs_sift_bytes_avx2(uint32_t low, uint32_t span, const uint8_t *bytes, size_t count,
			       uint32_t *hits)
{
	const __m256i lows = _mm256_set1_epi32((int)(low + (uint32_t)(sign_bit >> 32)));
	const __m256i spans = _mm256_set1_epi32((int)(span + (uint32_t)(sign_bit >> 32)));
	size_t found = 0;
	size_t done = 0;

	for (; done + 64 <= count; done += 64)
		for (uint64_t set = passing_bytes(lows, spans, bytes + done) |
				    (uint64_t)passing_bytes(lows, spans, bytes + done + 32) << 32;
		     set != 0; set &= set - 1)
			hits[found++] = (uint32_t)done + (uint32_t)__builtin_ctzll(set);
	return found + rs_sift_bytes_from(low, span, bytes, done, count, hits + found);
}

/* How far each of eight keys lies above `low`. */
AVX2 static inline __m256i distances(__m256i low, const uint8_t *keys)
{
	return _mm256_sub_epi32(_mm256_and_si256(_mm256_loadu_si256((const __m256i_u *)keys),
						 _mm256_set1_epi32(INT32_MAX)),
				low);
}

AVX2 bool rs_any_veiled_avx2(const struct rs_veil *veil, const uint64_t *words, size_t count)
{
	const __m256i low = _mm256_set1_epi32((int)veil->low);
	const __m256i span = _mm256_set1_epi32((int)veil->span);
	const __m256i tag_mask = splat(veil->tag_mask);
	const __m256i tag = splat(veil->tag);
	__m256i least = splat(UINT64_MAX);
	__m256i any = _mm256_setzero_si256();
	size_t done = 0;

	for (; done + LANES <= count; done += LANES) {
		const uint8_t *keys = (const uint8_t *)(words + done) + RS_KEY_AT;
		__m256i word = _mm256_loadu_si256((const __m256i_u *)(words + done));
		/* The upper half of each lane is compared with a 1 that it never equals. */
		__m256i plain = _mm256_cmpeq_epi32(_mm256_srli_epi64(word, RS_PLAIN_BITS),
						   splat(UINT64_C(1) << 32));
		__m256i even = _mm256_min_epu32(_mm256_or_si256(distances(low, keys), plain),
						distances(low, keys + 2));
		__m256i odd = _mm256_min_epu32(distances(low, keys + 1), distances(low, keys + 3));

		least = _mm256_min_epu32(least, _mm256_min_epu32(even, odd));
		any = _mm256_or_si256(any,
				      _mm256_cmpeq_epi64(_mm256_and_si256(word, tag_mask), tag));
	}
	any = _mm256_or_si256(any, _mm256_cmpeq_epi32(_mm256_min_epu32(least, span), least));
	return (done > 0 && !_mm256_testz_si256(any, any)) ||
	       rs_any_veiled_scalar(veil, words + done, count - done);
}
