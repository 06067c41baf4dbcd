/* Folded stacks: "outer;inner BYTES" on each line. */
#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/status.h"
#include "cli/show/formats/formats.h"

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

static void put_frame(FILE *stream, const struct profile_frame *frame)
{
	put_name(stream, frame->name);
	if (!frame->file)
		return;
	fputs(" (", stream);
	put_name(stream, basename(frame->file));
	fprintf(stream, ":%" PRIu32 ")", frame->line);
}

static void put_stack(FILE *stream, const struct profile_frame *last)
{
	RS_AUTO_FREE const struct profile_frame **frames =
		must_get(calloc(last->depth, sizeof(void *)));
	size_t count = 0;

	for (const struct profile_frame *frame = last; frame; frame = frame->parent)
		frames[count++] = frame;
	while (count > 0) {
		put_frame(stream, frames[--count]);
		putc_unlocked(count ? ';' : ' ', stream);
	}
	fprintf(stream, "%" PRIu64 "\n", last->bytes);
}

void write_folded(FILE *stream, const struct profile *profile)
{
	for (size_t i = 0; i < profile->count && !ferror(stream); i++)
		if (profile->at[i].bytes > 0)
			put_stack(stream, &profile->at[i]);
}
