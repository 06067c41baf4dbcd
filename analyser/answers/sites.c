/* The answer to SITES. */
#include "libheap/sites/sites.h"
#include "analyser/analysis.h"

static uint64_t rounded(double estimate)
{
	return estimate > 0 && estimate < 0x1p63 ? (uint64_t)(estimate + 0.5) : 0;
}

static void note_missing_lines(struct rs_answer *answer, const struct rootscan_backtrace *stack)
{
	struct rs_modules *modules = answer->analysis->subject.modules;
	char hint[sizeof answer->notes.at->message];

	if (stack->caller_count == 0 || stack->callers[stack->blamed].line != 0)
		return;
	const struct rs_module *module =
		rs_modules_find(modules, stack->callers[stack->blamed].address);

	if (module && rs_module_lacks_names(modules, module, hint, sizeof hint))
		rs_notes_remark(&answer->notes, "names-missing", "%s", hint);
}

static int send_site(struct rs_answer *answer, const struct rs_sites *sites,
		     const struct rs_site *site)
{
	const struct rootscan_backtrace *stack =
		rs_backtraces_get(sites->backtraces, site->key.backtrace);
	char message[RS_SITE_MESSAGE_SIZE];
	uint64_t addresses[RS_SITE_ADDRESSES];

	if (!stack)
		return rs_fail_memory(&answer->err);
	struct rootscan_site record = { .state = site->key.state,
					.blocks = site->sampled.blocks,
					.bytes = site->sampled.bytes,
					.estimated_blocks = rounded(site->estimated_blocks),
					.estimated_bytes = rounded(site->estimated_bytes),
					.least_size = site->least_size,
					.greatest_size = site->greatest_size,
					.owner = site->key.owner,
					.type = site->type->name,
					.message = message,
					.addresses = addresses,
					.address_count =
						rs_min(site->sampled.blocks, RS_SITE_ADDRESSES),
					.stack = *stack };

	if (site == sites->at[0])
		note_missing_lines(answer, stack);
	for (size_t i = 0; i < record.address_count; i++)
		addresses[i] = rs_blocks_origin(&answer->analysis->heap.blocks, site->starts[i]);
	rs_site_say(site, stack, rs_backtraces_has_culprit(sites->backtraces, site->key.backtrace),
		    message);
	return rs_answer_put(answer, ROOTSCAN_RECORD_SITE, &record);
}

static void count_samples(struct rootscan_summary *summary, const struct rs_births *births,
			  uint64_t joined)
{
	summary->watched_us = rs_max(births->window_us, 1);
	summary->sampled_us = births->sampled_us;
	summary->sampled_allocations = births->allocations;
	summary->sampled_blocks = joined;
	summary->dropped_samples = births->dropped + (births->count - joined);
	summary->cost_us = births->cost_us;
}

int rs_answer_sites(struct rs_answer *answer, const struct rootscan_sites_opts *opts)
{
	struct rs_analysis *analysis = answer->analysis;
	const struct rs_births *births = &analysis->subject.image->births;
	RS_AUTO_FREE uint8_t *states = NULL;
	RS_CLEANUP(rs_sites_free)
	struct rs_sites sites = { .types = &analysis->types,
				  .wanted = opts->states ? opts->states : UINT64_MAX,
				  .retention = &analysis->retention,
				  .owners = &analysis->owners };
	bool owned = (sites.wanted & RS_OWNED_STATES) && births->count > 0;

	if (!births->watched)
		return rs_fail(&answer->err, RS_EMISSING,
			       "no allocations were watched before this image was taken; run "
			       "rootscan blame on the live process");
	if ((owned ? rs_answer_need_retention(answer) : rs_answer_need_verdicts(answer)) < 0 ||
	    rs_answer_need_backtraces(answer) < 0 ||
	    rs_answer_suppress(answer, opts->suppressions, &states) < 0 ||
	    rs_types_prepare(&analysis->types, false, &answer->err) < 0)
		return answer->err.code;
	sites.backtraces = analysis->backtraces;
	sites.states = states;
	if (rs_sites_find(&sites, &answer->err) < 0)
		return answer->err.code;
	count_samples(&answer->summary, births, sites.joined);
	for (size_t i = 0; i < sites.count; i++)
		if (send_site(answer, &sites, sites.at[i]) < 0)
			return answer->err.code;
	return RS_OK;
}
