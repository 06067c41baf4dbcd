/* Resident memory that is in no block. The first argument says which; see main(). A byte on stdin
 * is answered by the resident size; a "t" first makes the allocator give back what it can. */
#include <dlfcn.h>

#include "target.h"

enum {
	KIB = 1024,
	MIB = 1024 * KIB,
	BLOCKS = 16384,
	SIZE = 1000,
	THREADS = 60,
	MAPPINGS = 32,
	MAPPING = 256 * KIB
};

slot entries[BLOCKS], rows, index_pages, segment, fibers[MAPPINGS], guarded[MAPPINGS], chain, ring;
struct {
	slot start;
	size_t length;
} sized;
char big_table[3 * MIB];
static slot burst[BLOCKS];

STEP void *filled(void *start, size_t size)
{
	static const char text[16] = "unpacked row   \n";

	CHECK(start && start != MAP_FAILED);
	for (size_t at = 0; at + sizeof text <= size; at += sizeof text)
		memcpy((char *)start + at, text, sizeof text);
	return start;
}

STEP char *scratch(size_t size)
{
	return filled(map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE), size);
}

/* Keeps one block in `every`, or loses it. */
STEP void churn(int size, int every, int lose)
{
	for (int i = 0; i < BLOCKS; i++)
		burst[i] = filled(malloc((size_t)size), (size_t)size);
	for (int i = 0; i < BLOCKS; i++) {
		if (!every || (i + 1) % every)
			free(burst[i]);
		else if (!lose)
			entries[i] = burst[i];
		burst[i] = NULL;
	}
}

/* With the trim threshold that glibc comes to by itself once it has freed a large block. */
static void *churn_in_arena(void *unused)
{
	free(burst[0] = malloc(24 * MIB));
	churn(SIZE, 0, 0);
	return unused;
}

static size_t result_size;

static void *job(void *unused)
{
	volatile char samples[12 * KIB];

	for (size_t i = 0; i < sizeof samples; i++)
		samples[i] = 1;
	parked = gettid();
	return result_size ? filled(malloc(result_size), result_size) : unused;
}

STEP pthread_t run_to_end(void *(*body)(void *))
{
	pthread_t thread;
	char path[32];

	parked = 0;
	CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
	while (!parked)
		usleep(100);
	snprintf(path, sizeof path, "/proc/self/task/%d", parked);
	while (access(path, F_OK) == 0)
		usleep(100);
	return thread;
}

STEP void end_threads(int join, size_t result)
{
	static pthread_t ended[THREADS];

	result_size = result;
	for (int i = 0; i < THREADS; i++)
		ended[i] = run_to_end(job);
	for (int i = 0; join && i < THREADS; i++)
		CHECK((i % 2 ? pthread_join(ended[i], NULL) : pthread_detach(ended[i])) == 0);
}

STEP void lose_tails(void)
{
	for (int i = 0; i < MAPPINGS; i++)
		CHECK(munmap(scratch(MAPPING + 64 * KIB), 64 * KIB) == 0);
}

/* One mapping stands for two that the kernel has merged. */
STEP void lose_below_live(void)
{
	rows = scratch(MAPPINGS * MAPPING + MIB) + MAPPINGS * MAPPING;
}

STEP void lose_above_live(void)
{
	sized.start = scratch(MAPPINGS * MAPPING + MIB);
	sized.length = MIB;
}

/* The frames in which getchar then waits do not overwrite all of these. */
STEP void lose_with_traces(void)
{
	slot traces[512] __attribute__((unused));
	char *start = scratch(MAPPINGS * MAPPING);

	CHECK(write(1, "ready\n", 6) == 6);
	for (int i = 0; i < 512; i++)
		traces[i] = start;
}

STEP int memory_file(size_t size)
{
	int fd = memfd_create("frames", 0);

	CHECK(fd >= 0 && ftruncate(fd, (off_t)size) == 0);
	return fd;
}

STEP void lose_files(void)
{
	for (int i = 0; i < MAPPINGS; i++) {
		int fd = memory_file(MAPPING);

		filled(mmap(NULL, MAPPING, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), MAPPING);
		close(fd);
	}
}

STEP void lose_holders(void)
{
	for (int i = 0; i < MAPPINGS; i++)
		*(slot *)leak(64) = scratch(MAPPING);
}

/* Each is followed by a hole, so that no neighbour's pointer keeps it. */
STEP char *apart(size_t size)
{
	char *start = scratch(size + 16 * KIB);

	CHECK(munmap(start, 8 * KIB) == 0 && munmap(start + 8 * KIB + size, 8 * KIB) == 0);
	return start + 8 * KIB;
}

/* What a healthy program may have with little or nothing that points to it. */
STEP void keep_all(void)
{
	rows = scratch(7 * MIB);
	index_pages = (char *)rows + 5 * MIB;
	filled(big_table, sizeof big_table);
	segment = filled(map(4 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED), 4 * MIB);
	fibers[0] = apart(MIB) + MIB - 200;
	char *stack = apart(MIB);

	CHECK(mprotect(stack, 4 * KIB, PROT_NONE) == 0);
	guarded[0] = stack + MIB;
	chain = apart(64 * KIB);
	*(uintptr_t *)chain = (uintptr_t)apart(MIB) | (uintptr_t)0xfff9 << 48;
	CHECK(mprotect(apart(MIB), MIB, PROT_READ | PROT_EXEC) == 0);
	filled(mmap((void *)0x200000000, MIB, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
	       MIB);
	int fd = memory_file(MIB);

	ring = apart(2 * MIB);
	for (int i = 0; i < 2; i++)
		filled(mmap((char *)ring + i * MIB, MIB, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_FIXED, fd, 0),
		       MIB);
}

/* This file's count is exact, unlike that of statm. */
STEP long resident(void)
{
	char text[4096] = "";
	int fd = open("/proc/self/smaps_rollup", O_RDONLY);

	CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
	return strtol(strstr(text, "Anonymous:") + strlen("Anonymous:"), NULL, 10) * KIB;
}

STEP void trim(void)
{
	int (*control)(const char *, void *, size_t *, void *, size_t);
	void (*release)(void);
	void (*collect)(_Bool);
	int (*glibcs)(size_t);

	*(void **)&control = dlsym(RTLD_DEFAULT, "mallctl");
	*(void **)&release = dlsym(RTLD_DEFAULT, "MallocExtension_ReleaseFreeMemory");
	*(void **)&collect = dlsym(RTLD_DEFAULT, "mi_collect");
	*(void **)&glibcs = dlsym(RTLD_DEFAULT, "malloc_trim");

	if (control)
		CHECK(control("arena.4096.purge", NULL, NULL, NULL, 0) == 0);
	else if (release)
		release();
	else if (collect)
		collect(1);
	else if (glibcs)
		glibcs(0);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;
	char order;

	control();
	if (strcmp(mode, "traces") == 0) {
		lose_with_traces();
		return getchar() != EOF;
	}
	if (strcmp(mode, "returnable") == 0)
		churn(SIZE, 2048, 0);
	else if (strcmp(mode, "pinned") == 0 || strcmp(mode, "pinned-by-leaks") == 0)
		churn(496, 8, mode[6] != '\0');
	else if (strcmp(mode, "dense") == 0)
		churn(16, 1, 0);
	else if (strcmp(mode, "top") == 0)
		CHECK(pthread_create(&thread, NULL, churn_in_arena, NULL) == 0 &&
		      pthread_join(thread, NULL) == 0);
	else if (strcmp(mode, "unjoined") == 0 || strcmp(mode, "joined") == 0)
		end_threads(mode[0] == 'j', 0);
	else if (strcmp(mode, "results") == 0)
		end_threads(0, 64 * KIB);
	else if (strcmp(mode, "tails") == 0)
		lose_tails();
	else if (strcmp(mode, "merged") == 0)
		lose_below_live();
	else if (strcmp(mode, "above") == 0)
		lose_above_live();
	else if (strcmp(mode, "files") == 0)
		lose_files();
	else if (strcmp(mode, "holders") == 0)
		lose_holders();
	else
		keep_all();
	scrub();
	CHECK(write(1, "ready\n", 6) == 6);
	while (read(0, &order, 1) == 1) {
		if (order == 't')
			trim();
		SAY("%ld\n", resident());
	}
	return 0;
}
