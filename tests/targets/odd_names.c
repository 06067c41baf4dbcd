/* Owners and leaks whose names are markup, separators and broken UTF-8. With an argument, it also
 * has thousands of owners with long names, and of groups of leaks. It makes files where it runs. */
#include <sys/prctl.h>

#include "target.h"

enum {
	CROWD = 4000,
	LARGE = 8 << 20 /* enough for a finding */
};

static void *volatile markup __asm__("\"</script><img src=x onerror=alert(1)><!--\"");
/* Older assemblers refuse that name in an instruction. */
static void *volatile *volatile markup_at = &markup;

STEP void keep_in_file(const char *name, size_t size)
{
	int fd = open(name, O_RDWR | O_CREAT, 0600);

	CHECK(fd >= 0 && ftruncate(fd, sizeof(void *)) == 0);
	void **page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

	CHECK(page != MAP_FAILED && close(fd) == 0 && (*page = calloc(1, size)));
}

STEP void lose_text(const char *text, size_t size)
{
	char *block = calloc(1, size);

	CHECK(block);
	memcpy(block, text, strlen(text) + 1);
	__asm__ volatile("" ::"r"(block) : "memory"); /* or the text is never written */
}

STEP void make_crowd(void)
{
	char name[250] = "";

	memset(name, '<', sizeof name - 1);
	for (size_t i = 0; i < CROWD; i++) {
		keep_in_file(name, 1000);
		lose_text("<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<",
			  64 + i % 1200 * 16);
	}
}

int main(int argc, char **argv)
{
	pthread_key_t key; /* its value has no name but its thread's */

	(void)argv;
	CHECK(pthread_key_create(&key, NULL) == 0 &&
	      pthread_setspecific(key, calloc(1, 3000)) == 0);
	CHECK((*markup_at = malloc(LARGE)));
	memset(*markup_at, 1, LARGE);
	CHECK(prctl(PR_SET_NAME, "</title>;\n\xff<b>") == 0);
	keep_in_file("caf\xc3\xa9 \xe2\x80\x8b; 12", 5000);
	lose_text("</script><script>alert('secret')</script>", 56);
	if (argc > 1)
		make_crowd();
	ready();
	return verdict();
}
