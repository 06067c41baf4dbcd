/* The findings of kind `retained`, for blocks. */
#include <stdio.h>

#include "libheap/findings/kinds.h"
#include "libheap/findings/piles.h"
#include "libheap/findings/telling.h"
#include "libheap/findings/wording.h"
#include "libheap/runtimes/runtime.h"
#include "libheap/types/managed.h"
#include "libheap/types/steps.h"

enum {
	SAMPLED_PART = 200, /* of a pile: a smaller limb is not sampled */
	MOST_SAMPLED = 32,
	SHOWN_WAYS = 3,
};

/* The C library's own lists, by the names of their variables. */
static const struct known_holder {
	const char *name;
	const char *entry;
	const char *advice;
} known_holders[] = {
	{ "_IO_list_all", "open FILE",
	  "Only the C library still knows of these streams. Call fclose on every path after "
	  "fopen, fdopen, fmemopen or open_memstream, and pclose after popen; /proc/PID/fd names "
	  "the files." },
	{ "__exit_funcs", "table",
	  "These hold exit handlers. Call atexit once, and not for each request." },
	{ "known_values", "old value",
	  "setenv keeps every value that it was ever given. Do not pass it ever new ones: use "
	  "putenv with one buffer, or hand the environment to execve." },
};

struct study {
	struct rs_inquiry *inquiry;
	const struct rs_piles *piles;
	const struct rs_pile *pile;
	const struct rs_limb *entry;
	const struct rs_owner *owner;
	const struct known_holder *known;
	bool shared; /* other owners reach it too */
	bool mixed;  /* with no members to tell them apart, it has more than its entries */
	struct rs_finding finding;
	struct rs_telling telling;
	uint64_t spare_bytes; /* resident, and past the ends of containers */
	const struct rs_limb *roomiest;
};

static uint64_t spare_bytes_of(const struct rs_limb *limb)
{
	return limb->fold->storage
		       ? limb->own_resident - rs_min(limb->filling.used_bytes, limb->own_resident)
		       : 0;
}

static void sample_limbs(struct study *study)
{
	const struct rs_heap *heap = study->inquiry->heap;
	const struct rs_piles *piles = study->piles;
	size_t sampled = 0;

	for (const struct rs_limb *limb = piles->limbs.at; limb < rs_array_end(&piles->limbs);
	     limb++) {
		if (limb->pile != (size_t)(study->pile - piles->at) + 1 || !limb->fold->type)
			continue;
		study->spare_bytes += spare_bytes_of(limb);
		if (!study->roomiest || spare_bytes_of(limb) > spare_bytes_of(study->roomiest))
			study->roomiest = limb;
		if (limb->resident < study->pile->resident_bytes / SAMPLED_PART ||
		    sampled++ >= MOST_SAMPLED)
			continue;
		for (size_t i = 0; i < RS_FOLD_SAMPLES; i++)
			if (i == 0 || limb->fold->samples[i] != limb->fold->samples[0])
				rs_telling_add_block(
					&study->telling, study->inquiry,
					rs_blocks_select(&heap->blocks, limb->fold->samples[i]));
	}
}

static bool is_managed(const struct rs_fold *fold)
{
	return fold->type && fold->type->evidence == RS_BY_RUNTIME;
}

/* What the container was declared to hold, if the entries are only what its elements point to. */
static const char *entry_type(const struct study *study)
{
	const struct rs_fold *fold = study->entry->fold;
	const struct rs_fold *above = study->piles->limbs.at[study->entry->parent].fold;

	if (!fold->type || study->mixed)
		return NULL;
	if (study->pile->many && RS_BEGINS(fold->step, "[]") &&
	    (strlen(fold->step) > 2 || fold->storage) && above->type && above->type->element)
		return above->type->element;
	if (fold->type->element &&
	    (!study->pile->many || !fold->storage || rs_fold_is_in_pieces(fold)))
		return fold->type->element;
	/* Objects of several classes go by none of their names. */
	if (study->pile->many && study->entry->own.blocks < study->pile->entries * 3 / 4)
		return NULL;
	return fold->type->evidence > RS_BY_LOOK ? fold->type->name : NULL;
}

/* Nearly every variable of a runtime reaches nearly all of it, so the nearest is not to blame. */
static bool is_the_runtimes(const struct study *study)
{
	return *study->inquiry->heap->runtimes &&
	       (study->owner->tier == RS_TIER_MAPPING ||
		(study->shared && strcmp(study->pile->path, study->owner->name) == 0));
}

static void say_message(struct study *study)
{
	struct rs_inquiry *inquiry = study->inquiry;
	const struct rs_pile *pile = study->pile;
	const char *type = entry_type(study);
	char **message = &study->finding.message;

	rs_say(inquiry, message, "%s %s %s, in ", pile->path,
	       study->shared && is_the_runtimes(study) ? "and others keep" : "keeps",
	       as_size(pile->resident_bytes).text);
	if (study->known)
		rs_say(inquiry, message, "%s", as_count(pile->entries, study->known->entry).text);
	else if (type && !pile->many && study->entry->fold->storage &&
		 is_managed(study->entry->fold))
		rs_say(inquiry, message, "%s x %s with %s entries",
		       as_number(study->entry->own.blocks).text, type,
		       as_number(study->entry->filling.entries).text);
	else if (type)
		rs_say(inquiry, message, "%s x %s", as_number(study->finding.count).text, type);
	else if (pile->many)
		rs_say(inquiry, message, "%s entries of about %s", as_number(pile->entries).text,
		       as_size(pile->resident_bytes / pile->entries).text);
	else
		rs_say(inquiry, message, "%s", as_count(pile->all.blocks, "block").text);
	if (type)
		rs_say(inquiry, &study->finding.type, "%s", type);
}

static void say_owner(struct study *study)
{
	const struct rs_inquiry *facts = study->inquiry;
	const struct rs_fold *fold = study->entry->fold;
	const struct rs_owner *rival = &facts->owners->at[facts->retention->rivals[fold->owner]];
	bool namesake =
		rival->tid != study->owner->tid && strcmp(rival->name, study->owner->name) == 0;

	rs_say_owner(study->inquiry, &study->finding, study->owner,
		     study->piles->limbs.at[study->entry->top].threads);
	if (study->shared && !is_the_runtimes(study))
		rs_say(study->inquiry, rs_evidence(study->inquiry, &study->finding),
		       "%s%s reaches them too, and must also let go.", rival->name,
		       namesake ? " of another thread" : "");
}

/* The types that lie between the entries and the bulk of their memory. */
static void say_way(struct study *study, const struct rs_limb *heaviest)
{
	const struct rs_limb *limbs = study->piles->limbs.at;
	const char *ways[SHOWN_WAYS];
	size_t count = 0;

	for (const struct rs_limb *at = &limbs[heaviest->parent];
	     at->pile == heaviest->pile && at->fold->type && at != study->entry;
	     at = &limbs[at->parent])
		if (rs_is_programs_own(at->fold->type)) {
			memmove(ways + 1, ways, sizeof ways - sizeof *ways);
			ways[0] = at->fold->type->name;
			count++;
		}
	count = rs_min(count, SHOWN_WAYS);
	for (size_t i = 0; i < count; i++)
		rs_say(study->inquiry, &study->finding.evidence, "%s%s",
		       i == 0          ? ", by way of "
		       : i + 1 < count ? ", "
				       : " and ",
		       ways[i]);
}

static void say_bulk(struct study *study)
{
	const struct rs_limb *heaviest = &study->piles->limbs.at[study->pile->heaviest];
	struct rs_inquiry *inquiry = study->inquiry;
	char trail[RS_TRAIL_SIZE];

	if (!heaviest->fold->type || study->known)
		return;
	rs_fold_trail(inquiry->retention, inquiry->owners, heaviest->fold, trail);
	bool further = strlen(trail) > strlen(study->pile->path) + strlen("[]");

	if (heaviest == study->entry && !study->mixed && (!further || study->pile->many) &&
	    (heaviest->fold->type->evidence == RS_BY_LOOK || entry_type(study)))
		return;
	char **line = rs_evidence(inquiry, &study->finding);

	rs_say(inquiry, line, "%s of that is in %s%s", as_size(heaviest->own_resident).text,
	       further ? trail : "", further ? " (" : "");
	if (heaviest->fold->type->evidence > RS_BY_LOOK) {
		rs_say(inquiry, line, "%s x %s", as_number(heaviest->own.blocks).text,
		       heaviest->fold->type->name);
	} else {
		rs_say(inquiry, line, "%s of about %s",
		       as_count(heaviest->own.blocks, "block").text,
		       as_size(heaviest->own.bytes / heaviest->own.blocks).text);
	}
	rs_say(inquiry, line, "%s", further ? ")" : "");
	say_way(study, heaviest);
	rs_say(inquiry, line, ".");
}

/* In containers of containers, only the keys tell which one it is. */
static void say_example(struct study *study)
{
	struct rs_inquiry *inquiry = study->inquiry;
	const struct rs_fold *fold = study->entry->fold;
	char trail[RS_TRAIL_SIZE];

	rs_fold_trail(inquiry->retention, inquiry->owners, fold, trail);
	const char *first = strstr(trail, "[]");

	if (!inquiry->contents || !first || (study->pile->many && !strstr(first + 1, "[]")) ||
	    !rs_block_spell(inquiry->types, inquiry->graph, inquiry->owners, fold->samples[0], true,
			    trail, sizeof trail))
		return;
	rs_mask_secrets(trail);
	rs_say(inquiry, rs_evidence(inquiry, &study->finding), "One of them is %s", trail);
}

static void advise_as_runtime(struct study *study, const struct rs_fold *fold, const char *path,
			      bool roomy)
{
	const char *way[RS_TRAIL_SIZE / 32] = { NULL };
	char bulk[RS_TRAIL_SIZE], advice[2 * RS_TRAIL_SIZE];
	struct rs_hoard hoard = { path,  way,          study->pile->many || fold->storage,
				  roomy, study->owner, bulk };

	rs_fold_trail(study->inquiry->retention, study->inquiry->owners,
		      study->piles->limbs.at[study->pile->heaviest].fold, bulk);
	for (size_t i = 0; fold->type && i < RS_COUNT(way) - 1;
	     fold = &study->inquiry->retention->at[fold->parent])
		way[i++] = fold->type->name;
	rs_naming_of(study->inquiry->types)->advise(&hoard, advice, sizeof advice);
	rs_say(study->inquiry, &study->finding.advice, "%s", advice);
}

static void advise_on_capacity(struct study *study)
{
	struct rs_inquiry *inquiry = study->inquiry;
	char trail[RS_TRAIL_SIZE];

	rs_fold_trail(inquiry->retention, inquiry->owners, study->roomiest->fold, trail);
	rs_say(inquiry, rs_evidence(inquiry, &study->finding),
	       "%s of it is unused capacity: room that was once needed, and never given back.",
	       as_size(study->spare_bytes).text);
	if (is_managed(study->roomiest->fold)) {
		advise_as_runtime(study, study->roomiest->fold, trail, true);
		return;
	}
	rs_say(inquiry, &study->finding.advice,
	       "Call shrink_to_fit on %s when it has shrunk, or replace it by a new one; clear "
	       "keeps the capacity.",
	       trail);
}

static void advise(struct study *study)
{
	struct rs_inquiry *inquiry = study->inquiry;
	const struct rs_pile *pile = study->pile;
	char **advice = &study->finding.advice;

	if (study->known)
		rs_say(inquiry, advice, "%s", study->known->advice);
	else if (study->spare_bytes > pile->resident_bytes / 2)
		advise_on_capacity(study);
	else if (study->owner->what || is_managed(study->entry->fold))
		advise_as_runtime(study, study->entry->fold, pile->path, false);
	else if (is_the_runtimes(study))
		rs_say(inquiry, advice,
		       "Objects of %s %shold these blocks. Its own heap profiler can say which.",
		       inquiry->heap->runtimes, study->shared ? "probably " : "");
	else if (!study->owner->layout && (!study->owner->module || strstr(pile->path, "+0x")))
		rs_say(inquiry, advice,
		       "If this keeps growing, find the container that holds such data: remove "
		       "what is done with, or set a limit. `rootscan why` shows the pointers.");
	else if (pile->many || pile->entries > pile->all.blocks)
		rs_say(inquiry, advice,
		       "If this keeps growing, find where entries are added to %s: remove each "
		       "when it is done with, or set a limit.",
		       pile->path);
	else
		rs_say(inquiry, advice,
		       "Find where %s is allocated or grown: free it when it is done with, or set "
		       "a limit to its size.",
		       pile->path);
}

static const struct known_holder *known_holder_of(const struct rs_owner *owner)
{
	for (size_t i = 0; owner->module && i < RS_COUNT(known_holders); i++)
		if (strcmp(owner->name, known_holders[i].name) == 0)
			return &known_holders[i];
	return NULL;
}

static bool is_shared(const struct rs_retention *folds, const struct rs_fold *fold)
{
	while (fold->type)
		fold = &folds->at[fold->parent];
	return (fold - folds->at) % 2 == 1 && folds->rivals[fold->owner] != fold->owner;
}

static void report(struct rs_inquiry *inquiry, const struct rs_piles *piles,
		   const struct rs_pile *pile)
{
	const struct rs_limb *entry = &piles->limbs.at[pile->entry];
	const struct rs_fold *fold = entry->fold;
	const struct rs_fold *heaviest = piles->limbs.at[pile->heaviest].fold;
	const struct rs_owner *owner = &inquiry->owners->at[fold->owner];
	struct study study = {
		.inquiry = inquiry,
		.piles = piles,
		.pile = pile,
		.entry = entry,
		.owner = owner,
		.known = known_holder_of(owner),
		.shared = is_shared(inquiry->retention, fold),
		.mixed = !pile->many && entry->resident < pile->resident_bytes * 3 / 4,
		.finding = { .kind = RS_FINDING_RETAINED,
			     .bytes = pile->resident_bytes,
			     .count = fold->type ? pile->entries : pile->all.blocks,
			     .address = fold->type ? rs_blocks_select(&inquiry->heap->blocks,
								      fold->samples[0])
						   : 0,
			     .path = (uint32_t)(fold - inquiry->retention->at) + 1,
			     .module = owner->module },
	};

	if (study.mixed)
		study.finding.count = pile->all.blocks;
	sample_limbs(&study);
	rs_say(inquiry, &study.finding.owner, "%s", pile->path);
	say_message(&study);
	say_owner(&study);
	say_bulk(&study);
	say_example(&study);
	rs_say_unwritten(inquiry, &study.finding, pile->all.bytes);
	study.finding.nameless =
		!study.known && !owner->what && (!fold->type || fold->type->evidence < RS_BY_DWARF);
	if (study.finding.nameless)
		rs_tell_pointers(inquiry, &study.finding, &study.telling);
	rs_tell_text(inquiry, &study.finding, &study.telling);
	advise(&study);
	/* A block that grows will have another size next time. */
	for (size_t i = 0; pile->many && heaviest->type && i < RS_FOLD_SAMPLES; i++)
		rs_finding_add_size(inquiry, &study.finding,
				    rs_blocks_select(&inquiry->heap->blocks, heaviest->samples[i]));
	rs_inquiry_add(inquiry, study.finding);
}

static uint64_t least_bytes_of(const struct rs_inquiry *inquiry, const struct rs_limb *entry)
{
	const struct rs_owner *owner = &inquiry->owners->at[entry->fold->owner];
	bool is_own = owner->what ? owner->tier == RS_TIER_LIBC
				  : owner->module &&
					    rs_is_runtimes_own(inquiry->heap, owner->module->name);

	return is_own ? rs_runtimes_due(inquiry) : rs_least_retained(inquiry);
}

void rs_find_kept(struct rs_inquiry *inquiry)
{
	RS_CLEANUP(rs_piles_free) struct rs_piles piles = { 0 };

	inquiry->failed |= !rs_piles_find(&piles, inquiry);
	for (size_t i = 0; !inquiry->failed && i < piles.count; i++)
		if (piles.at[i].resident_bytes >=
		    least_bytes_of(inquiry, &piles.limbs.at[piles.at[i].entry]))
			report(inquiry, &piles, &piles.at[i]);
}
