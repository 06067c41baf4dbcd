/* Blocks that only a disguised pointer keeps, each declared with the reason that it must get: held
 * by a global, by a block, by another such block, by code and by the kernel. The same disguises in
 * a lost or a freed block keep nothing. */
#include "target.h"

#include <malloc.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>

#define TAG (UINT64_C(0xbeef) << 48)

static volatile uint64_t tagged_list;
static slot holder, end_of_object;

/* Each has a live one after it, so that no stray pointer to a free slot lies past its end. */
STEP void *make(const char *fact, size_t size)
{
	static slot fences[64] __attribute__((used));
	static int count;
	void *block = declare(fact, calloc(1, size), size);

	fences[count++] = calloc(1, size);
	return block;
}

STEP void store(void *at, const void *pointer)
{
	memcpy(at, &pointer, sizeof pointer);
}

STEP void hide_in_memory(void)
{
	char *plain = holder = make("live", 64);
	uint64_t *first = make("tagged", 48);
	char *second = make("tagged", 48);
	char *lost = make("leak", 64);

	tagged_list = (uintptr_t)first | TAG;
	first[0] = (uintptr_t)second | TAG;
	first[1] = (uintptr_t)make("tagged", 80);
	first[2] = ((uintptr_t)make("tagged", 700) + 513) | UINT64_C(0x1fff5) << 47;
	store(second + 3, (char *)make("unaligned", 96) + 3);
	for (int offset = 1; offset < 8; offset += 3)
		store(plain + 9 * offset - 8, make("unaligned", 40));
	store(lost + 5, make("leak", 96));
	*(volatile uint64_t *)(lost + 32) = (uintptr_t)make("leak", 96) | TAG;

	char *object = declare("past-the-end", calloc(1, 3000), 3000);

	end_of_object = object + malloc_usable_size(object);
}

/* The pointer lies across the border of two tiles. */
STEP void hide_across_pages(void)
{
	char *area = map(4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE);

	store(area + (2 << 20) - (uintptr_t)area % (2 << 20) - 3, make("unaligned", 56));
}

STEP void hide_in_code(void)
{
	char *code = map(4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_32BIT);

	code[0] = 0x48; /* movabs to rax */
	code[1] = (char)0xb8;
	store(code + 2, (char *)make("code", 144) + 24);
#ifndef __PIE__ /* the heap is then within reach of four bytes, unless it is mapped */
	if ((uintptr_t)holder >> 31 == 0) {
		int32_t operands[] = { (int32_t)(uintptr_t)make("code", 152),
				       (int32_t)((char *)make("code", 168) - (code + 22)) };

		code[10] = (char)0xbf; /* mov to edi */
		memcpy(code + 11, &operands[0], sizeof *operands);
		memcpy(code + 15, (const char[]){ 0x48, (char)0x8d, 0x05 }, 3); /* lea */
		memcpy(code + 18, &operands[1], sizeof *operands);
		code[22] = (char)0xc3;
	}
#endif
	CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
}

STEP void hide_in_kernel(void)
{
	char *connection = make("kernel", 160);
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = connection + 1 };
	struct sigevent alarm = { .sigev_notify = SIGEV_SIGNAL,
				  .sigev_signo = SIGUSR1,
				  .sigev_value.sival_ptr = make("kernel", 176) };
	static timer_t timer;

	store(connection, make("kernel", 192));
	CHECK(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0), &event) == 0);
	CHECK(timer_create(CLOCK_MONOTONIC, &alarm, &timer) == 0);
}

STEP void hide_in_freed(void)
{
	char *freed = calloc(1, 400);

	store(freed + 41, make("leak", 208));
	__asm__ volatile("" : : "r"(freed) : "memory");
	free(freed);
}

int main(void)
{
	hide_in_memory();
	hide_across_pages();
	hide_in_code();
	hide_in_kernel();
	hide_in_freed();
	ready();
	return verdict();
}
