/* Blocks that only memory keeps alive which a child would lack or share, beside 64 MiB that it
 * inherits. It replies "done" to each byte on stdin: f forgets those blocks, w writes to all the
 * rest, and s comes under seccomp. For x it becomes another program. */
#include <sys/syscall.h>

#include "target.h"

enum {
	BULK = 64 << 20
};

static slot *holders[5];
static char *bulk;

STEP slot *holder(int flags, int advice, int fd)
{
	slot *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, fd, 0);

	CHECK(page != MAP_FAILED && madvise((void *)page, 4096, advice) == 0);
	page[9] = live(72);
	return page;
}

static void allow_all_by_seccomp(void)
{
	uint64_t allow = 0x7fff000000000006;
	struct {
		unsigned short length;
		uint64_t *code;
	} filter = { 1, &allow };

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	      prctl(PR_SET_SECCOMP, 2, &filter) == 0);
}

int main(void)
{
	int file = (int)syscall(SYS_memfd_create, "held", 0);

	CHECK(ftruncate(file, 4096) == 0);
	holders[0] = holder(MAP_PRIVATE | MAP_ANONYMOUS, MADV_DONTFORK, -1);
	holders[1] = holder(MAP_PRIVATE | MAP_ANONYMOUS, 18 /* MADV_WIPEONFORK */, -1);
	holders[2] = holder(MAP_SHARED | MAP_ANONYMOUS, MADV_NORMAL, -1);
	holders[3] = holder(MAP_PRIVATE | MAP_ANONYMOUS, MADV_NORMAL, -1);
	holders[4] = holder(MAP_PRIVATE, MADV_DONTFORK, file);
	bulk = memset(map(BULK, PROT_READ | PROT_WRITE, MAP_PRIVATE), 1, BULK);
	control();
	scrub();
	SAY("ready\n");
	while (read(0, &sink, 1) == 1) {
		for (size_t i = 0; sink == 'f' && i < 5; i++)
			holders[i][9] = NULL;
		if (sink == 'w')
			memset(bulk, 2, BULK);
		if (sink == 's')
			allow_all_by_seccomp();
		if (sink == 'x')
			execl("/bin/sh", "sh", "-c", "echo done; exec cat", NULL);
		SAY("done\n");
	}
	return 0;
}
