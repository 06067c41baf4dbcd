/* A child has filled half of some shared memory, of the kind that the first argument names, and
 * put there the only pointer to a block. The process itself has touched at most the first page.
 * It runs as the user that a second argument gives. Each byte on stdin moves another block's only
 * pointer, from private memory to an untouched shared page and back; 'u' unmaps the memory. */
#include "target.h"
#include <sys/shm.h>
#include <sys/wait.h>

enum {
	PAGE = 4096,
	USUAL = 16 << 20,
	VAST = 272 << 20 /* more than a scan takes from a disk */
};
static const char *kind;
static size_t size = USUAL;
static char *shared;
static slot moving;

static int is(const char *word)
{
	return strstr(kind, word) != NULL;
}

static void *attach(void)
{
	int id = shmget(IPC_PRIVATE, size, 0600 | (is("huge") ? SHM_HUGETLB : 0));

	skip_unless(id >= 0);
	void *at = shmat(id, NULL, 0);

	CHECK(shmctl(id, IPC_RMID, NULL) == 0);
	return at;
}

static void *map_kind(void)
{
	if (is("sysv"))
		return attach();
	if (!is("memfd") && !is("file"))
		return mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | (is("huge") ? MAP_HUGETLB : 0), -1, 0);
	int fd = is("file") ? open("table", O_RDWR | O_CREAT, 0600)
			    : memfd_create("table", is("huge") ? MFD_HUGETLB : 0);

	skip_unless(fd >= 0);
	CHECK(ftruncate(fd, (off_t)size) == 0);
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

STEP void populate(void)
{
	volatile uintptr_t hidden = hide(live(48));
	pid_t child = fork();

	if (child == 0) {
		memset(shared, 1, is("vast") ? size : size / 2);
		*(slot *)(shared + size / 2 - sizeof(slot)) = (void *)(hidden ^ mask);
		_exit(0);
	}
	CHECK(waitpid(child, NULL, 0) == child);
	if (size > PAGE)
		*(slot *)shared = live(64);
	moving = live(80);
	fact("moving", (uintptr_t)moving, (uintptr_t)shared + size / 4);
}

STEP void move(void)
{
	slot *there = (slot *)(shared + size / 4);
	slot *from = moving ? &moving : there;

	*(moving ? there : &moving) = *from;
	*from = NULL;
}

int main(int argc, char **argv)
{
	kind = argv[1];
	if (argc > 2) {
		uid_t user = (uid_t)strtoul(argv[2], NULL, 10);

		CHECK(setgid(user) == 0 && setuid(user) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
		allow_tracing();
	}
	size = is("tiny") ? PAGE : is("vast") ? VAST : size;
	shared = map_kind();
	skip_unless(shared != MAP_FAILED);
	fact("range", (uintptr_t)shared, size);
	populate();
	control();
	scrub();
	SAY("ready\n");
	for (char order; scrub(), read(0, &order, 1) == 1;) {
		if (order == 'u')
			CHECK(munmap(shared, size) == 0);
		else
			move();
		SAY("done\n");
	}
	return verdict();
}
