/* The speed of each kernel that this CPU can run, beside the scalar one and memcpy. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "bench/samples.h"
#include "libscan/area.h"

#define IN_CACHE (256 * RS_KIB)
#define IN_MEMORY (256 * RS_MIB) /* also what each sample covers, in as many passes as it takes */
#define HEAP_START UINT64_C(0x7f0000000000)

enum {
	MOST_KERNELS = 8
};

static const struct load {
	const char *name;
	size_t bytes;
	long percent_references;
	struct rs_tagging tagging;
} loads[] = {
	{ "256 KiB, plain, 0%", IN_CACHE, 0, { RS_SCHEME_PLAIN, 0, 0 } },
	{ "256 KiB, plain, 25%", IN_CACHE, 25, { RS_SCHEME_PLAIN, 0, 0 } },
	{ "256 KiB, tagged, 25%", IN_CACHE, 25, { RS_SCHEME_TAGGED, 7, 1 } },
	{ "256 MiB, plain, 25%", IN_MEMORY, 25, { RS_SCHEME_PLAIN, 0, 0 } },
};

/* Returns how many of the words are references. */
static size_t fill(uint64_t *words, const struct load *load)
{
	unsigned short seed[3] = { 1, 2, 3 };
	size_t references = 0;

	for (size_t i = 0; i < load->bytes / sizeof *words; i++) {
		words[i] = (uint64_t)nrand48(seed);
		if (nrand48(seed) % 100 < load->percent_references) {
			words[i] = HEAP_START + 8 * words[i] + load->tagging.pattern;
			references++;
		}
	}
	return references;
}

static uint64_t time_kernel(const struct rs_kernel *kernel, const struct rs_sieve *sieve,
			    const uint64_t *words, size_t bytes, size_t references)
{
	uint32_t hits[RS_SIEVE_WORDS + RS_SIEVE_SLACK];
	uint64_t begin = rs_now_us();

	for (size_t done = 0; done < IN_MEMORY; done += bytes) {
		size_t found = 0;

		for (size_t i = 0; i < bytes / sizeof *words; i += RS_SIEVE_WORDS)
			found += kernel->sift(sieve, words + i, RS_SIEVE_WORDS, hits);
		if (found != references)
			errx(EXIT_FAILURE, "%s found %zu of %zu references", kernel->name, found,
			     references);
	}
	return rs_now_us() - begin;
}

static uint64_t time_memcpy(void *into, const void *from, size_t bytes)
{
	uint64_t begin = rs_now_us();

	for (size_t done = 0; done < IN_MEMORY; done += bytes)
		__asm__ volatile("" : : "r"(memcpy(into, from, bytes)) : "memory");
	return rs_now_us() - begin;
}

static void print_row(const struct load *load, const char *name, const struct samples *own,
		      const struct samples *scalar, const struct samples *copy)
{
	double us = samples_median(own);

	printf("%-22s %-8s %7.1f %9.2f %9.2f\n", load->name, name, (double)IN_MEMORY / us / 1e3,
	       samples_median(scalar) / us, samples_median(copy) / us);
}

static void measure(const struct load *load, uint64_t *words, void *copy)
{
	const struct rs_ranges heap = { &(struct rs_range){ HEAP_START, HEAP_START + 32 * RS_GIB },
					1, 1 };
	const struct rs_kernel *kernels;
	size_t count = rs_min(rs_kernels(&kernels), MOST_KERNELS);
	size_t references = fill(words, load);
	struct samples sifts[MOST_KERNELS] = { 0 };
	struct samples copies = { 0 };
	struct rs_area_scanner scanner;
	struct rs_error failure;

	if (rs_area_scanner_init(&scanner, load->tagging, &heap, &failure) < 0)
		errx(EXIT_FAILURE, "%s", failure.message);
	for (size_t round = 0; round < MOST_SAMPLES; round++) {
		samples_add(&copies, time_memcpy(copy, words, load->bytes));
		for (size_t i = 0; i < count; i++)
			samples_add(&sifts[i], time_kernel(&kernels[i], &scanner.sieve, words,
							   load->bytes, references));
	}
	print_row(load, "memcpy", &copies, &sifts[0], &copies);
	for (size_t i = 0; i < count; i++)
		print_row(load, kernels[i].name, &sifts[i], &sifts[0], &copies);
}

void bench_kernels(void)
{
	RS_AUTO_FREE uint64_t *words = aligned_alloc(4 * RS_KIB, IN_MEMORY);
	RS_AUTO_FREE void *copy = aligned_alloc(4 * RS_KIB, IN_MEMORY);

	if (!words || !copy)
		errx(EXIT_FAILURE, "out of memory; this section needs 512 MiB");
	memset(copy, 1, IN_MEMORY);
	puts("kernels: one core, by size of area, scanner, and share of words that are references");
	printf("%-22s %-8s %7s %9s %9s\n", "area", "kernel", "GB/s", "x scalar", "x memcpy");
	for (size_t i = 0; i < RS_COUNT(loads); i++)
		measure(&loads[i], words, copy);
}
