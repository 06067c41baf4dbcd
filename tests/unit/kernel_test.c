/* Every kernel agrees with the definition of a sieve, and stays inside its buffers. */
#include "tests/unit/unit.h"

#include <stdbool.h>
#include <sys/mman.h>

#include "arch/x86_64/kernel.h"

/* The AVX-512 kernel's own source over SIMDe's intrinsics, for CPUs that lack the real ones. */
#define SIMDE_FLOAT32_TYPE float /* else it pastes literals that clang-tidy blames on this file */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#define HAS_EMULATION (SIMDE_VERSION >= HEDLEY_VERSION_ENCODE(0, 7, 4))
#if HAS_EMULATION
#define AVX512
#define __mmask16 simde__mmask16
#define rs_sift_avx512 sift_emulated_avx512
#include "arch/x86_64/kernel_avx512.c" // NOLINT(bugprone-suspicious-include)
#endif

enum {
	ROUNDS = 3000,
	PAGE = 4096,
	ROOM = 2 * PAGE
};

_Static_assert(RS_SIEVE_WORDS * sizeof(uint64_t) <= ROOM, "the largest call fits");

#define SIGN_BIT (UINT64_C(1) << 63)

/* The end of ROOM bytes, where any access faults. */
static void *map_before_guard(void)
{
	uint8_t *bytes =
		mmap(NULL, ROOM + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(bytes, MAP_FAILED);
	assert_int_equal(mprotect(bytes + ROOM, PAGE, PROT_NONE), 0);
	return bytes + ROOM;
}

static bool passes_by_definition(const struct rs_sieve *sieve, uint64_t word)
{
	uint64_t tag = word & sieve->tag_mask;
	uint64_t reference = word & ~sieve->tag_mask;

	if (!sieve->any_tag && tag != sieve->tag && tag != sieve->other_tag)
		return false;
	return reference >= sieve->low && reference < sieve->low + sieve->span;
}

/* Spans that cross the sign bit or end at the top are where signed comparisons go wrong. */
static struct rs_sieve random_sieve(void)
{
	uint64_t mask = random_of(0, 1, 7, UINT64_C(0xffff) << 48, SIGN_BIT | 3, random_word());
	uint64_t low = random_of(0, 0x7f0000000000, SIGN_BIT - 64, UINT64_MAX - 64, random_word());
	uint64_t span = random_of(0, 1, 128, SIGN_BIT, UINT64_MAX, random_word());

	return (struct rs_sieve){ .tag_mask = mask,
				  .tag = random_word() & mask,
				  .other_tag = random_of(0, random_word() & mask),
				  .any_tag = random_of(0, 0, 1, SIGN_BIT),
				  .low = low,
				  .span = rs_min(span, UINT64_MAX - low) };
}

static uint64_t random_word_for(const struct rs_sieve *sieve)
{
	uint64_t edge = random_of(0, sieve->low, sieve->low + sieve->span / 2,
				  sieve->low + sieve->span, random_word());
	uint64_t tag = random_of(0, sieve->tag, sieve->other_tag, random_word());

	return ((edge + random_below(5) - 2) & ~sieve->tag_mask) | (tag & sieve->tag_mask);
}

/* Returns how many words passed. */
static size_t check_call(const struct rs_kernel *kernel, const struct rs_sieve *sieve,
			 const uint64_t *words, size_t count, uint32_t *hits)
{
	const struct rs_kernel *kernels;
	uint32_t scalar_hits[RS_SIEVE_WORDS + RS_SIEVE_SLACK];
	size_t found = kernel->sift(sieve, words, count, hits);
	size_t expected = 0;

	for (size_t i = 0; i < count; i++)
		if (passes_by_definition(sieve, words[i]))
			assert_int_equal(hits[expected++], i);
	assert_int_equal(found, expected);
	rs_kernels(&kernels);
	assert_int_equal(kernels[0].sift(sieve, words, count, scalar_hits), found);
	assert_memory_equal(hits, scalar_hits, found * sizeof *hits);
	return found;
}

static void check_kernel(const struct rs_kernel *kernel)
{
	uint64_t *words_end = map_before_guard();
	uint32_t *hits_end = map_before_guard();
	size_t passed = 0;
	size_t total = 0;

	for (size_t round = 0; round < ROUNDS; round++) {
		struct rs_sieve sieve = random_sieve();
		size_t count = random_of(round % 70, random_below(RS_SIEVE_WORDS), RS_SIEVE_WORDS);
		uint64_t *words = words_end - count;

		for (size_t i = 0; i < count; i++)
			words[i] = random_word_for(&sieve);
		passed +=
			check_call(kernel, &sieve, words, count, hits_end - count - RS_SIEVE_SLACK);
		total += count;
	}
	assert_in_range(passed, total / 10, total - total / 10);

	const struct rs_sieve all = { .any_tag = 1, .span = 1 };
	uint64_t *zeroes = memset(words_end - RS_SIEVE_WORDS, 0, RS_SIEVE_WORDS * sizeof *zeroes);

	assert_int_equal(check_call(kernel, &all, zeroes, RS_SIEVE_WORDS,
				    hits_end - RS_SIEVE_WORDS - RS_SIEVE_SLACK),
			 RS_SIEVE_WORDS);
}

static void check_bytes(const struct rs_kernel *kernel)
{
	uint8_t *bytes_end = map_before_guard();
	uint32_t *hits_end = map_before_guard();
	size_t passed = 0;

	for (size_t round = 0; round < ROUNDS; round++) {
		uint32_t low = (uint32_t)random_of(0, INT32_MAX - 2, UINT32_MAX - 2, random_word());
		uint32_t span = (uint32_t)random_of(0, 5, INT32_MAX, UINT32_MAX, random_word());
		size_t count = random_of(round % 140, random_below(ROOM / sizeof *hits_end));
		uint8_t *bytes = bytes_end - count - 3;
		uint32_t *hits = hits_end - count;
		uint32_t number;
		size_t expected = 0;

		for (size_t i = 0; i < count; i += 1 + random_below(6)) {
			number = low +
				 (uint32_t)(random_of(0, span, random_word()) + random_below(3)) -
				 1;
			memcpy(bytes + i, &number, sizeof number);
		}
		size_t found = kernel->sift_bytes(low, span, bytes, count, hits);

		for (size_t i = 0; i < count; i++) {
			memcpy(&number, bytes + i, sizeof number);
			if ((number & INT32_MAX) - low <= span)
				assert_int_equal(hits[expected++], i);
		}
		assert_int_equal(found, expected);
		passed += found;
	}
	assert_true(passed > ROUNDS);
}

static void check_veils(const struct rs_kernel *kernel)
{
	const uint64_t address = UINT64_C(0x55d0c3a41230);
	const struct rs_veil veil = { (uint32_t)(address >> 16) - 5, 5, 0x1ffff, 0x1beef };
	uint64_t *end = map_before_guard();

	for (size_t count = 1; count < 14; count++) {
		uint64_t *words = end - count - 1;

		for (size_t at = 0; at <= count * sizeof *words; at++) {
			const uint64_t forms[] = { address, address | UINT64_C(1) << 47,
						   address + 0x10000, UINT64_C(0x777701beef) };
			bool aligned = at % sizeof *words == 0;
			const bool veiled[] = { !aligned, true, false, aligned };

			for (size_t i = 0; i < RS_COUNT(forms); i++) {
				memset(words, 0, (count + 1) * sizeof *words);
				memcpy((uint8_t *)words + at, &forms[i], sizeof *forms);
				assert_int_equal(kernel->any_veiled(&veil, words, count),
						 veiled[i] && at < count * sizeof *words);
			}
		}
	}
}

static void check_native(const char *name)
{
	const struct rs_kernel *kernels;

	for (size_t i = rs_kernels(&kernels); i-- > 0;)
		if (strcmp(kernels[i].name, name) == 0) {
			check_kernel(&kernels[i]);
			check_bytes(&kernels[i]);
			check_veils(&kernels[i]);
			return;
		}
	print_message("this CPU cannot run the %s kernel\n", name);
	skip();
}

static void scalar_kernel_sifts(void **state)
{
	(void)state;
	check_native("scalar");
}

static void avx2_kernel_sifts(void **state)
{
	(void)state;
	check_native("avx2");
}

static void avx512_kernel_sifts(void **state)
{
	(void)state;
	check_native("avx512");
}

static void emulated_avx512_kernel_sifts(void **state)
{
	(void)state;
#if HAS_EMULATION
	check_kernel(&(struct rs_kernel){ "emulated", sift_emulated_avx512, NULL, NULL });
#else
	skip();
#endif
}

static void the_widest_kernel_is_chosen(void **state)
{
	const char *narrower = __builtin_cpu_supports("avx2") ? "avx2" : "scalar";

	(void)state;
	assert_string_equal(rs_kernel_best()->name,
			    __builtin_cpu_supports("avx512f") ? "avx512" : narrower);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scalar_kernel_sifts),
		cmocka_unit_test(avx2_kernel_sifts),
		cmocka_unit_test(avx512_kernel_sifts),
		cmocka_unit_test(emulated_avx512_kernel_sifts),
		cmocka_unit_test(the_widest_kernel_is_chosen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
