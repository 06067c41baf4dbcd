/* Folds have the answer, except in a structure whose types take turns. There a block goes back to
 * the fold of its type, and so is missing from those in between. */
#include "libheap/findings/outermost.h"

#include "base/cache.h"

enum {
	AHEAD = 16
};

/* Each node gets, in place of its count, the nearest dominator that is the outermost of a type in
 * question. Those above one node differ in type, and so are few. */
static void sum_blocks(struct rs_retention *retention, const struct rs_preorder *tree,
		       const uint32_t *folds, struct rs_dominion *dominions,
		       const uint32_t *type_of)
{
	dominions[0].blocks = 0;
	for (uint32_t number = 1; number < tree->count; number++) {
		uint32_t type = type_of[folds[number]];
		uint32_t nearest = dominions[tree->parent[number]].blocks;
		uint32_t above = type ? nearest : 0;

		rs_prefetch(&dominions[tree->parent[rs_min(number + AHEAD, tree->count - 1)]]);
		while (above != 0 && type_of[folds[above]] != type)
			above = dominions[tree->parent[above]].blocks;
		if (type != 0 && above == 0) {
			retention->at[folds[number]].outermost_bytes += dominions[number].bytes;
			nearest = number;
		}
		dominions[number].blocks = nearest;
	}
}

bool rs_outermost_sum(struct rs_retention *retention, const struct rs_preorder *tree,
		      const uint32_t *folds, struct rs_dominion *dominions, size_t type_count)
{
	RS_AUTO_FREE bool *in_question = calloc(type_count + 1, sizeof *in_question);
	RS_AUTO_FREE uint32_t *type_of = calloc(retention->count + 1, sizeof *type_of);
	bool any = false;

	if (!in_question || !type_of)
		return false;
	for (size_t i = 0; i < retention->count; i++)
		if (retention->at[i].bypassed)
			any = in_question[retention->at[i].type->id] = true;
	for (size_t i = 0; i < retention->count; i++) {
		struct rs_fold *fold = &retention->at[i];

		type_of[i] = fold->type && in_question[fold->type->id] ? fold->type->id : 0;
		fold->outermost_bytes = type_of[i] != 0 || fold->nested ? 0 : fold->retained.bytes;
	}
	if (any)
		sum_blocks(retention, tree, folds, dominions, type_of);
	return true;
}
