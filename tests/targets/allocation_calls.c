/* Calls each function of its allocator, and tells where they begin, as in "malloc 0xADDRESS". An
 * "idle" one neither allocates nor frees. */
#include <malloc.h>

#include "target.h"

#define OPTIONAL __attribute__((weak))
#define TELL(kind, function) SAY(kind " 0x%lx\n", (uintptr_t)(function))

OPTIONAL void *new (size_t size) __asm__("_Znwm");
OPTIONAL void delete (void *block) __asm__("_ZdlPv");
OPTIONAL void delete_array(void *block) __asm__("_ZdaPv");
OPTIONAL void delete_sized(void *block, size_t size) __asm__("_ZdlPvm");
OPTIONAL void *mallocx(size_t size, int flags);
OPTIONAL void *rallocx(void *block, size_t size, int flags);
OPTIONAL void dallocx(void *block, int flags);
OPTIONAL void sdallocx(void *block, size_t size, int flags);

static slot block;
static volatile size_t size = 48;

/* See mk/allocator-jemalloc.mk. */
int two_cpus(void);
int two_cpus(void)
{
	return 2;
}

STEP void call_c(void)
{
	void *aligned;

	block = malloc(size);
	block = realloc(block, 2 * size);
	CHECK(malloc_usable_size(block) >= 2 * size);
	free(block);
	free(block = calloc(size, size + 1));
	free(block = memalign(64, size));
	CHECK(posix_memalign(&aligned, 64, size) == 0);
	free(block = aligned);
	TELL("malloc", malloc);
	TELL("calloc", calloc);
	TELL("realloc", realloc);
	TELL("free", free);
	TELL("idle", malloc_usable_size);
	TELL("idle", call_c);
}

STEP void call_operators(void)
{
	delete (new (size));
	delete_array(new (size));
	delete_sized(new (size), size);
	TELL("malloc", new);
	TELL("free", delete);
	TELL("free", delete_array);
	TELL("free", delete_sized);
}

STEP void call_jemalloc(void)
{
	dallocx(rallocx(mallocx(size, 0), 2 * size, 0), 0);
	sdallocx(mallocx(size, 0), size, 0);
	TELL("malloc", mallocx);
	TELL("realloc", rallocx);
	TELL("free", dallocx);
	TELL("free", sdallocx);
}

int main(void)
{
	call_c();
	if (new)
		call_operators();
	if (mallocx)
		call_jemalloc();
	ready();
	return verdict();
}
