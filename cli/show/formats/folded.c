/* Folded stacks: "outer;inner BYTES" on each line. */
#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/status.h"
#include "cli/show/formats/formats.h"
#include "cli/show/formats/stacks.h"

/* A label has no line break, but it may have the other two separators. flamegraph.pl takes a
 * number at the end of a name for a second count. */
static bool would_separate(const char *at)
{
	return *at == ';' || (*at == ' ' && !at[1 + strspn(at + 1, "0123456789.")]);
}

static void put_name(FILE *stream, const char *name)
{
	for (const char *at = name; *at; at++) {
		if (would_separate(at))
			fprintf(stream, "\\x%02x", (unsigned)*at);
		else
			putc_unlocked(*at, stream);
	}
}

static void put_stack(FILE *stream, const struct stack_frame *last)
{
	RS_AUTO_FREE const char **names = must_get(calloc(last->depth, sizeof *names));
	size_t count = 0;

	for (const struct stack_frame *frame = last; frame; frame = frame->parent)
		names[count++] = frame->name;
	while (count > 0) {
		put_name(stream, names[--count]);
		putc_unlocked(count ? ';' : ' ', stream);
	}
	fprintf(stream, "%" PRIu64 "\n", last->bytes);
}

void write_folded(FILE *stream, const struct audit *audit)
{
	RS_CLEANUP(heap_stacks_free) struct heap_stacks stacks = heap_stacks_of(audit);

	for (size_t i = 0; i < stacks.count && !ferror(stream); i++)
		if (stacks.at[i].bytes > 0)
			put_stack(stream, &stacks.at[i]);
}
