/* libFuzzer's entry points. Seeds go to the folder in FUZZ_SEEDS, if that is set. */
#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	fuzz_prepare();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_one(data, size);
	return 0;
}

void fuzz_add_seed(const void *data, size_t size)
{
	static unsigned count;
	const char *folder = getenv("FUZZ_SEEDS");
	char path[PATH_MAX];

	if (!folder)
		return;
	snprintf(path, sizeof path, "%s/seed-%u", folder, count++);
	FILE *file = fopen(path, "we");

	require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

char *fuzz_string(const uint8_t *data, size_t size)
{
	char *text = calloc(size + 1, 1);

	require(text);
	return memcpy(text, data, size);
}

_Noreturn void fuzz_fail(const char *file, int line, const char *what)
{
	fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, what);
	abort();
}
