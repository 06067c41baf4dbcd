/* The kernels behind kernel.h. Each vector one is compiled for its own instruction set by a
 * target attribute, so the rest of the program runs on any x86-64. */
#pragma once

#include "arch/x86_64/kernel.h"

size_t rs_sift_avx2(const struct rs_sieve *sieve, const uint64_t *words, size_t count,
		    uint32_t *hits);
size_t rs_sift_avx512(const struct rs_sieve *sieve, const uint64_t *words, size_t count,
		      uint32_t *hits);
size_t rs_sift_bytes_avx2(uint32_t low, uint32_t span, const uint8_t *bytes, size_t count,
			  uint32_t *hits);
bool rs_any_veiled_avx2(const struct rs_veil *veil, const uint64_t *words, size_t count);
bool rs_any_veiled_scalar(const struct rs_veil *veil, const uint64_t *words, size_t count);

/* Sifts words[first, count) one at a time: all of the scalar kernel, and the others' tail. */
size_t rs_sift_from(const struct rs_sieve *sieve, const uint64_t *words, size_t first, size_t count,
		    uint32_t *hits);
size_t rs_sift_bytes_from(uint32_t low, uint32_t span, const uint8_t *bytes, size_t first,
			  size_t count, uint32_t *hits);
