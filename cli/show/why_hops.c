#include "cli/show/why_hops.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/names.h"
#include "cli/output/status.h"

enum {
	LONGEST_RUN = 3
};

__attribute__((format(printf, 1, 2))) static char *format(const char *pattern, ...)
{
	char *text = NULL;
	va_list arguments;

	va_start(arguments, pattern);
	int length = vasprintf(&text, pattern, arguments);

	va_end(arguments);
	need_memory(length >= 0);
	return text;
}

static char *name_root(const struct rootscan_root *root)
{
	const char *file = basename(root->module);

	if (root->source == ROOTSCAN_SOURCE_KERNEL)
		return format("the kernel");
	if (*root->symbol && root->offset)
		return format("%s+0x%" PRIx64 " (global in %s)", root->symbol, root->offset, file);
	if (*root->symbol)
		return format("%s (global in %s)", root->symbol, file);
	if (*file)
		return format("%s+0x%" PRIx64 " (global)", file, root->offset);

	RS_AUTO_FREE char *place =
		root->slot ? format("%s slot 0x%" PRIx64, source_name(root->source), root->slot)
			   : format("register %s", root->register_name);

	if (root->frame >= 0)
		return format("thread %d, frame #%d %s, %s", root->tid, root->frame,
			      *root->function ? root->function : "?", place);
	return root->tid ? format("thread %d, %s", root->tid, place) : format("%s", place);
}

void hops_add_root(struct hops *hops, const struct rootscan_root *root)
{
	struct hop hop = { .name = name_root(root), .pointer = format("%s", root->member) };

	need_memory(rs_array_push(hops, hop));
}

void hops_add_block(struct hops *hops, const struct rootscan_step *step, uint64_t holder)
{
	struct hop hop = { .name = format("%s", step->type),
			   .pointer = *step->member || !step->slot
					      ? format("%s", step->member)
					      : format("+0x%" PRIx64, step->slot - holder),
			   .address = step->address,
			   .size = step->size,
			   .state = step->state,
			   .reason = step->reason };

	need_memory(rs_array_push(hops, hop));
}

static void free_hop(struct hop *hop)
{
	free(hop->name);
	free(hop->pointer);
}

void hops_fold(struct hops *hops)
{
	if (hops->count <= LONGEST_RUN)
		return;
	struct hop *last = &hops->at[hops->count - 1];

	for (const struct hop *hop = last - LONGEST_RUN; hop < last; hop++)
		if (!hop->address || strcmp(hop->name, last->name) != 0)
			return;
	last[-1].repeats += last[-2].repeats + 1;
	free_hop(&last[-2]);
	memmove(&last[-2], &last[-1], 2 * sizeof *last);
	hops->count--;
}

void hops_free(struct hops *hops)
{
	for (size_t i = 0; i < hops->count; i++)
		free_hop(&hops->at[i]);
	rs_array_free(hops);
}
