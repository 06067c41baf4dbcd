#include "arch/x86_64/kernel.h"

#include "arch/x86_64/kernel_variants.h"

static size_t sift_scalar(const struct rs_sieve *sieve, const uint64_t *words, size_t count,
			  uint32_t *hits)
{
	return rs_sift_from(sieve, words, 0, count, hits);
}

static size_t sift_bytes_scalar(uint32_t low, uint32_t span, const uint8_t *bytes, size_t count,
				uint32_t *hits)
{
	return rs_sift_bytes_from(low, span, bytes, 0, count, hits);
}

size_t rs_kernels(const struct rs_kernel **kernels)
{
	static const struct rs_kernel all[] = {
		{ "scalar", sift_scalar, sift_bytes_scalar, rs_any_veiled_scalar },
		{ "avx2", rs_sift_avx2, rs_sift_bytes_avx2, rs_any_veiled_avx2 },
		{ "avx512", rs_sift_avx512, rs_sift_bytes_avx2, rs_any_veiled_avx2 },
	};

	*kernels = all;
	/* The builtin also checks that the operating system saves the registers in question. */
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("popcnt"))
		return 1;
	return __builtin_cpu_supports("avx512f") ? 3 : 2;
}

const struct rs_kernel *rs_kernel_best(void)
{
	const struct rs_kernel *kernels;
	size_t count = rs_kernels(&kernels);

	return &kernels[count - 1];
}
