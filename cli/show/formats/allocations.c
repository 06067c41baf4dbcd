#include "base/util.h"
#include "cli/output/label.h"
#include "cli/output/names.h"
#include "cli/show/backtrace.h"
#include "cli/show/formats/formats.h"

static void add_site(struct profile *profile, const struct rootscan_site *site)
{
	const struct rootscan_backtrace *stack = &site->stack;
	RS_AUTO_FREE char *verdict = *site->owner ? formatted("kept by %s", site->owner)
						  : formatted("%s", state_name(site->state));
	struct profile_frame *frame = profile_add(profile, NULL, verdict);

	for (size_t i = stack->caller_count; i-- > 0;) {
		const struct rootscan_caller *caller = &stack->callers[i];
		RS_AUTO_FREE char *name = caller_name(stack, caller);

		frame = profile_add(profile, frame, name);
		frame->file = caller->line ? label_of(stack->names + caller->file) : NULL;
		frame->line = caller->line;
	}
	frame->blocks = site->estimated_blocks;
	frame->bytes = site->estimated_bytes;
}

struct profile profile_of_sites(const struct sites *sites)
{
	size_t frames = sites->count;

	for (size_t i = 0; i < sites->count; i++)
		frames += sites->at[i].stack.caller_count;
	struct profile profile = profile_new(&sites->summary, &sites->notes, frames);

	for (size_t i = 0; i < sites->count; i++)
		add_site(&profile, &sites->at[i]);
	return profile;
}
