/* A library to preload, which replaces malloc: by one of its own, or with FORWARD_MALLOC in the
 * environment by calls to glibc's. As a program, it has that malloc built in. */
#include <stdlib.h>
#include <string.h>

/* Weak, since musl has none. */
void *__libc_malloc(size_t size) __attribute__((weak));
void *__libc_realloc(void *block, size_t size) __attribute__((weak));
void __libc_free(void *block) __attribute__((weak));

static _Alignas(16) char pool[16 << 20];
static size_t used; /* its programs have one thread */

static int in_pool(const void *block)
{
	return (size_t)((const char *)block - pool) < sizeof pool;
}

__attribute__((noinline)) static void *take(size_t size)
{
	if (getenv("FORWARD_MALLOC"))
		return __libc_malloc(size);
	size_t rounded = (size + 16) & ~(size_t)15;
	size_t end = used += rounded;
	return end <= sizeof pool / 2 ? pool + end - rounded : NULL;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's are reserved */
void *malloc(size_t size)
{
	return take(size);
}

void *calloc(size_t count, size_t size)
{
	void *block = take(count * size);
	return block ? memset(block, 0, count * size) : NULL;
}

void *realloc(void *block, size_t size)
{
	if (block && !in_pool(block))
		return __libc_realloc(block, size);
	void *moved = take(size);
	return moved && block ? memmove(moved, block, size) : moved;
}

void free(void *block)
{
	if (!in_pool(block))
		__libc_free(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#ifndef PLUGIN
#include "target.h"

int main(void)
{
#ifdef HIDDEN
	static slot from_libc __attribute__((used));

	from_libc = strdup("libc still has its own");
#endif
	leak(48);
	ready();
	return verdict();
}
#endif
