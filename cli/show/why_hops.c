#include "cli/show/why_hops.h"

#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/names.h"
#include "cli/output/status.h"

enum {
	LONGEST_RUN = 3
};

static char *name_root(const struct rootscan_root *root)
{
	const char *file = basename(root->module);

	if (root->source == ROOTSCAN_SOURCE_KERNEL)
		return formatted("the kernel");
	if (*root->local && !root->tid)
		return formatted("%s (local of %s)", root->local, root->local_function);
	if (*root->symbol && !*file)
		return formatted("%s", root->symbol);
	if (*root->local)
		return formatted("%s (local of %s, thread %d)", root->local, root->local_function,
				 root->tid);
	if (*root->symbol && root->source == ROOTSCAN_SOURCE_TLS)
		return formatted("%s (thread-local in %s, thread %d)", root->symbol, file,
				 root->tid);
	if (*root->symbol && root->offset)
		return formatted("%s+0x%" PRIx64 " (global in %s)", root->symbol, root->offset,
				 file);
	if (*root->symbol)
		return formatted("%s (global in %s)", root->symbol, file);
	if (*file)
		return formatted("%s+0x%" PRIx64 " (global)", file, root->offset);

	RS_AUTO_FREE char *place =
		root->slot ? formatted("%s slot 0x%" PRIx64, source_name(root->source), root->slot)
			   : formatted("register %s", root->register_name);

	if (root->frame >= 0)
		return formatted("thread %d, frame #%d %s, %s", root->tid, root->frame,
				 *root->function ? root->function : "?", place);
	return root->tid ? formatted("thread %d, %s", root->tid, place) : formatted("%s", place);
}

void hops_add_root(struct hops *hops, const struct rootscan_root *root)
{
	struct hop hop = { .name = name_root(root),
			   .pointer = formatted("%s", root->member),
			   .weakness = root->weakness };

	need_memory(rs_array_push(hops, hop));
}

void hops_add_block(struct hops *hops, const struct rootscan_step *step, uint64_t holder)
{
	int64_t distance = (int64_t)(step->slot - holder); /* an object may have a header */
	struct hop hop = { .name = formatted("%s", step->type),
			   .pointer = *step->member || !step->slot
					      ? formatted("%s", step->member)
					      : formatted("%c0x%" PRIx64, distance < 0 ? '-' : '+',
							  imaxabs(distance)),
			   .address = step->address,
			   .size = step->size,
			   .state = step->state,
			   .reason = step->reason,
			   .weakness = step->weakness };

	need_memory(rs_array_push(hops, hop));
	if (*step->path && !hops->expression)
		hops->expression = formatted("%s", step->path);
}

void hops_fold(struct hops *hops)
{
	if (hops->count <= LONGEST_RUN)
		return;
	struct hop *last = &hops->at[hops->count - 1];

	for (const struct hop *hop = last - LONGEST_RUN; hop < last; hop++)
		if (!hop->address || hop->weakness || strcmp(hop->name, last->name) != 0)
			return;
	last[-1].repeats += last[-2].repeats + 1;
	free(last[-2].name);
	free(last[-2].pointer);
	memmove(&last[-2], &last[-1], 2 * sizeof *last);
	hops->count--;
}
