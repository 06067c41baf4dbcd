/* The entry points of glibc's malloc. */
#include "libheap/allocators/entries/entries.h"
#include "libheap/allocators/glibc/glibc.h"

static const char *const messages[] = {
	"malloc(): ", "free(): ", "realloc(): ", "munmap_chunk(): ", "double free or corruption",
	"malloc.c",   NULL
};

const struct rs_entry_guide rs_glibc_entries = { .marks = { .messages = messages,
							    .use_of_block = RS_USE_OF_HEADER } };
