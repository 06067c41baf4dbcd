/* Shares its heap, stack and data with a child, as the workers of a server do. Single pages of the
 * heap are its own again. */
#include "target.h"
#include <sys/wait.h>

enum {
	PAGE = 4096,
	HUGE = 2 << 20,
	HUGE_PAGES = 3,
	BLOCKS = 256,
	SIZE = 64 << 10,
	DEPTH = 1 << 20
};
static char *volatile table[BLOCKS];

STEP void share_by_fork(void)
{
	char *huge = map(HUGE_PAGES * HUGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);

	madvise(huge, HUGE_PAGES * HUGE, MADV_HUGEPAGE);
	memset(huge, 'x', HUGE_PAGES * HUGE);
	pid_t child = fork();

	if (child == 0) {
		CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
		/* The page map then calls each whole huge page the parent's own. */
		for (size_t at = -(uintptr_t)huge % HUGE; at < HUGE_PAGES * HUGE; at += HUGE)
			huge[at] = 'y';
		raise(SIGSTOP);
	}
	CHECK(waitpid(child, NULL, WUNTRACED) == child);
	for (int i = 0; i < BLOCKS; i += 3)
		*(slot *)(table[i] + i % 16 * PAGE) = live(48);
}

/* Reads of untouched memory all map the one zero page. */
STEP void share_zeroes(void)
{
	const volatile char *zeroes = map(BLOCKS * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);

	for (int i = 0; i < BLOCKS; i++)
		CHECK(zeroes[i * PAGE] == 0);
}

int main(void)
{
	char frame[DEPTH];

	memset(frame, 'x', sizeof frame);
	for (int i = 0; i < BLOCKS; i++)
		table[i] = memset(malloc(SIZE), 'x', SIZE);
	fact("range", (uintptr_t)table[1], SIZE);
	share_zeroes();
	share_by_fork();
	control();
	ready();
	__asm__ volatile("" ::"r"(frame) : "memory");
	return verdict();
}
