/* shapes SHAPE COUNT: a process that has very many of one thing. It prints "ready", and ends with
 * its input. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	MIB = 1 << 20,
	THREAD_STACK = 64 << 10,
	MOST_KEPT = 100000
};

/* 20,000 variables, each of a type of its own. */
/* clang-format off */
#define TEN(EACH, n) \
	EACH(n##0) EACH(n##1) EACH(n##2) EACH(n##3) EACH(n##4) \
	EACH(n##5) EACH(n##6) EACH(n##7) EACH(n##8) EACH(n##9)
#define HUNDRED(EACH, n) \
	TEN(EACH, n##0) TEN(EACH, n##1) TEN(EACH, n##2) TEN(EACH, n##3) TEN(EACH, n##4) \
	TEN(EACH, n##5) TEN(EACH, n##6) TEN(EACH, n##7) TEN(EACH, n##8) TEN(EACH, n##9)
/* clang-format on */
#define FIVE_HUNDRED(EACH, n) \
	HUNDRED(EACH, n##0)   \
	HUNDRED(EACH, n##1) HUNDRED(EACH, n##2) HUNDRED(EACH, n##3) HUNDRED(EACH, n##4)
#define TWO_THOUSAND(EACH, n)    \
	FIVE_HUNDRED(EACH, n##0) \
	FIVE_HUNDRED(EACH, n##1) FIVE_HUNDRED(EACH, n##2) FIVE_HUNDRED(EACH, n##3)
#define TEN_THOUSAND(EACH, n)    \
	TWO_THOUSAND(EACH, n##0) \
	TWO_THOUSAND(EACH, n##1) \
	TWO_THOUSAND(EACH, n##2) TWO_THOUSAND(EACH, n##3) TWO_THOUSAND(EACH, n##4)
#define ALL(EACH) TEN_THOUSAND(EACH, 0) TEN_THOUSAND(EACH, 1)
#define DEFINE(n)               \
	static struct type##n { \
		long number;    \
	} * variable##n;
#define ADDRESS(n) &variable##n,

ALL(DEFINE)
static void *const variables[] = { ALL(ADDRESS) };
static void *volatile kept[MOST_KEPT];

static void *must(void *got)
{
	if (!got || got == MAP_FAILED)
		err(EXIT_FAILURE, "cannot make this shape");
	return got;
}

static void add_owner(size_t index)
{
	void *block = must(calloc(1, sizeof(long)));

	if (index >= sizeof variables / sizeof *variables)
		errx(2, "there are not so many variables");
	memcpy(variables[index], &block, sizeof block);
}

/* A page without access keeps neighbours apart. Every second mapping is lost. */
static void add_mapping(size_t index)
{
	char *pages = must(mmap(NULL, (size_t)2 * PAGE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	void *block = must(calloc(1, 32));

	memcpy(pages, &block, sizeof block);
	mprotect(pages + PAGE, PAGE, PROT_NONE);
	kept[index % MOST_KEPT] = index % 2 ? pages : NULL;
}

static void add_file(size_t index)
{
	int file = memfd_create("segment", 0);
	void *block = must(calloc(1, 32));

	if (ftruncate(file, PAGE) < 0)
		err(EXIT_FAILURE, "cannot make file %zu", index);
	kept[index % MOST_KEPT] = must(mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
					    index % 2 ? MAP_SHARED : MAP_PRIVATE, file, 0));
	memcpy(kept[index % MOST_KEPT], &block, sizeof block);
	close(file);
}

static void *park(void *unused)
{
	void *volatile own = must(calloc(1, 256));

	while (own)
		pause();
	return unused;
}

static void add_thread(size_t index)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, THREAD_STACK);
	if (pthread_create(&thread, &small, park, NULL) != 0)
		errx(EXIT_FAILURE, "cannot start thread %zu", index);
	pthread_attr_destroy(&small);
}

/* Copies of one of the C library's smallest parts. */
static void add_module(size_t index)
{
	char path[64];
	Dl_info original;
	void *symbol =
		dlsym(must(dlopen("libBrokenLocale.so.1", RTLD_NOW)), "__ctype_get_mb_cur_max");

	dladdr(must(symbol), &original);
	int from = open(original.dli_fname, O_RDONLY);
	int copy = memfd_create("module", 0);

	snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
	if (sendfile(copy, from, NULL, MIB) <= 0)
		err(EXIT_FAILURE, "cannot copy module %zu", index);
	close(from);
	must(dlopen(path, RTLD_NOW));
}

static void add_leak(size_t index)
{
	char *volatile text = must(malloc(40));

	snprintf(text, 40, "request %zu", index);
}

/* The size, and which of the first words are pointers, tell groups apart. */
static void add_group(size_t index)
{
	const void *volatile *words = must(calloc(10 + index / 256 * 2, sizeof *words));

	for (size_t i = 0; i < 8; i++)
		words[i] = index >> i & 1 ? variables : NULL;
}

static void add_cycle(size_t index)
{
	void *volatile *first = must(calloc(3 + index % 500 * 2, sizeof *first));
	void *volatile *second = must(calloc(3, sizeof *second));

	*first = (void *)second;
	*second = (void *)first;
}

static void add_untouched(size_t index)
{
	kept[index % MOST_KEPT] = must(malloc(MIB));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*add)(size_t index);
	} shapes[] = { { "owners", add_owner },       { "mappings", add_mapping },
		       { "files", add_file },         { "threads", add_thread },
		       { "modules", add_module },     { "leaks", add_leak },
		       { "groups", add_group },       { "cycles", add_cycle },
		       { "untouched", add_untouched } };

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	for (size_t i = 0; argc == 3 && i < sizeof shapes / sizeof *shapes; i++) {
		if (strcmp(argv[1], shapes[i].name) != 0)
			continue;
		for (size_t index = 0, count = strtoul(argv[2], NULL, 10); index < count; index++)
			shapes[i].add(index);
		puts("ready");
		fflush(stdout);
		while (getchar() != EOF)
			continue;
		return EXIT_SUCCESS;
	}
	errx(2, "usage: shapes SHAPE COUNT");
}
