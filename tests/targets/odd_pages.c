/* Roots in and around pages that cannot simply be read, of the kind that the argument names. */
#include "target.h"
#include <linux/io_uring.h>
#include <sys/syscall.h>

enum {
	PAGE = 4096,
	WORDS = PAGE / sizeof(slot),
	MEMFD_SECRET = 447, /* a system call, from Linux 5.14 */
	GUARD_INSTALL = 102 /* madvise, from Linux 6.13 */
};

STEP void protect(void)
{
	static slot *volatile block;
	slot *pages = map(3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	pages[WORDS] = live(48);
	CHECK(mprotect((void *)pages, 3 * PAGE, PROT_NONE) == 0);
	block = declare("live", aligned_alloc(PAGE, PAGE), PAGE);
	block[1] = live(64);
	CHECK(mprotect((void *)block, PAGE, PROT_NONE) == 0);
}

STEP void guard(void)
{
	slot *pages = map(3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	pages[WORDS - 1] = live(48);
	pages[WORDS] = leak(64);
	pages[2 * WORDS] = live(80);
	skip_unless(madvise((void *)(pages + WORDS), PAGE, GUARD_INSTALL) == 0);
}

/* Reading past the end of a mapped file raises SIGBUS. */
STEP void truncate_file(int sharing)
{
	int fd = memfd_create("short", 0);
	CHECK(ftruncate(fd, 3 * PAGE) == 0);
	slot *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, sharing, fd, 0);
	CHECK(pages != MAP_FAILED);
	pages[WORDS - 1] = live(48);
	pages[WORDS] = leak(64);
	CHECK(ftruncate(fd, PAGE) == 0);
}

STEP void map_queue(void)
{
	struct io_uring_params parameters = { 0 };
	int fd = (int)syscall(SYS_io_uring_setup, 8, &parameters);
	skip_unless(fd >= 0);
	slot *entries = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
	CHECK(entries != MAP_FAILED);
	entries[4] = live(48);
}

STEP void map_secret(void)
{
	int fd = (int)syscall(MEMFD_SECRET, 0);
	skip_unless(fd >= 0);
	CHECK(ftruncate(fd, PAGE) == 0);
	slot *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(page != MAP_FAILED);
	*page = live(48);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	control();
	if (strcmp(argv[1], "protected") == 0) {
		protect();
	} else if (strcmp(argv[1], "guard") == 0) {
		guard();
	} else if (strcmp(argv[1], "truncated") == 0) {
		truncate_file(MAP_PRIVATE);
		truncate_file(MAP_SHARED);
	} else if (strcmp(argv[1], "secret") == 0) {
		map_secret();
	} else {
		map_queue();
	}
	ready();
	return verdict();
}
