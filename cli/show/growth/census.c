#include "cli/show/growth/census.h"

#include <ctype.h>

#include "base/util.h"
#include "cli/output/status.h"

enum {
	DEEPEST_SPOT = 64 /* bounds the recursion of those who walk a census */
};

struct taker {
	struct census *census;
	const struct audit *audit;
	struct rs_map spot_of_path;
	uint32_t leaks_owner;
	bool alone;
	size_t earlier_findings;
	uint32_t uncounted_uses[SPOT_KINDS]; /* their spots */
};

static uint32_t find_index(const struct rs_map *map, const void *key, size_t size)
{
	const uint32_t *index = rs_map_find(map, key, size);

	return index ? *index : 0;
}

static uint32_t enter_index(struct rs_map *map, const void *key, size_t size, size_t index)
{
	uint32_t value = (uint32_t)index;

	must_get(rs_map_add(map, key, size, &value, sizeof value));
	return value;
}

static uint32_t enter_spot(struct census *census, enum spot_kind kind, uint32_t parent,
			   const char *trail)
{
	const struct spot *above = &census->at[parent];
	uint32_t level = parent && strcmp(above->trail, trail) == 0 ? above->level + 1 : 0;
	RS_AUTO_FREE char *key = formatted("%d,%u %s", kind, level, trail);
	uint32_t index = find_index(&census->spots_by_key, key, strlen(key));

	if (index || above->depth == DEEPEST_SPOT)
		return index ? index : parent;
	struct spot spot = { .key = copies_own(&census->copies, strdup(key)),
			     .kind = kind,
			     .parent = parent,
			     .next_sibling = above->first_child,
			     .depth = above->depth + 1,
			     .level = level };

	spot.trail = strchr(spot.key, ' ') + 1;
	index = enter_index(&census->spots_by_key, key, strlen(key), census->count);
	census->at[parent].first_child = index;
	need_memory(rs_array_push(census, spot));
	return index;
}

static char *part_key(const struct spot *spot, const char *type)
{
	return formatted("%zu %s%s", strlen(type), type, spot->key);
}

static void add_part(struct census *census, struct spot *spot, const struct rootscan_path *path)
{
	RS_AUTO_FREE char *key = part_key(spot, path->name);
	uint32_t index = find_index(&census->parts_by_type, key, strlen(key));

	if (!index) {
		struct part part = { .type = copies_own(&census->copies, strdup(path->name)),
				     .next = spot->first_part };

		index = enter_index(&census->parts_by_type, key, strlen(key), census->parts.count);
		spot->first_part = index;
		need_memory(rs_array_push(&census->parts, part));
	}
	uint64_t entries = path->entries ? path->entries : path->own_blocks;

	census->parts.at[index].entries += entries;
	census->parts.at[index].own_bytes += path->bytes;
	census->parts.at[index].bytes += path->retained_bytes;
	spot->entries += entries;
}

/* Lost structures go by the type of their head. A name that begins with a size is no type: one
 * mistake loses blocks of many sizes. */
static const char *sort_of_leak(const char *name)
{
	return isdigit((unsigned char)*name) ? "" : name;
}

static void take_path(struct taker *taker, const struct rootscan_path *path)
{
	struct census *census = taker->census;
	uint32_t parent = find_index(&taker->spot_of_path, &path->parent, sizeof path->parent);
	bool leaked = path->owner == taker->leaks_owner;
	bool within_leak = leaked && census->at[parent].depth > 1;
	uint32_t index = parent;

	if (!leaked)
		index = enter_spot(census, SPOT_RETAINED, parent, path->trail);
	else if (!within_leak)
		index = enter_spot(census, SPOT_LEAK, parent,
				   parent ? sort_of_leak(path->name) : "");
	enter_index(&taker->spot_of_path, &path->id, sizeof path->id, index);
	for (uint32_t above = index; above != 0; above = census->at[above].parent)
		census->at[above].bytes += path->bytes;
	census->at->bytes += path->bytes;
	if (path->parent && !within_leak)
		add_part(census, &census->at[index], path);
}

static void take_usage(struct taker *taker)
{
	static const struct {
		const char *usage;
		enum spot_kind kind;
	} uses[] = { { "cached", SPOT_FREE },       { "free", SPOT_FREE },
		     { "committed", SPOT_FREE },    { "stacks", SPOT_STACKS },
		     { "mappings", SPOT_MAPPINGS }, { "globals", SPOT_GLOBALS },
		     { "shared", SPOT_SHARED },     { "files", SPOT_FILES } };
	const struct audit *audit = taker->audit;
	uint32_t *spots = taker->uncounted_uses;

	for (size_t i = 0; i < audit->usage.count; i++)
		for (size_t k = 0; k < RS_COUNT(uses); k++) {
			enum spot_kind kind = uses[k].kind;

			/* The last two are the kernel's counts, which a core lacks. In a
			 * service they would count once for each process. */
			if (strcmp(audit->usage.at[i].kind, uses[k].usage) != 0 ||
			    (kind >= SPOT_SHARED &&
			     (!audit->summary.resident_bytes || !taker->alone)))
				continue;
			spots[kind] = enter_spot(taker->census, kind, 0, "");
			taker->census->at[spots[kind]].bytes += audit->usage.at[i].bytes;
		}
}

enum spot_kind spot_kind_of(const struct rootscan_finding *finding)
{
	static const enum spot_kind kinds[] = {
		[ROOTSCAN_FINDING_LEAK] = SPOT_LEAK,
		[ROOTSCAN_FINDING_RETAINED] = SPOT_RETAINED,
		[ROOTSCAN_FINDING_RETURNABLE] = SPOT_FREE,
		[ROOTSCAN_FINDING_PINNED] = SPOT_FREE,
		[ROOTSCAN_FINDING_UNJOINED_THREADS] = SPOT_STACKS,
		[ROOTSCAN_FINDING_MAPPINGS] = SPOT_MAPPINGS,
		[ROOTSCAN_FINDING_GARBAGE] = SPOT_RETAINED,
	};

	return finding->kind < RS_COUNT(kinds) ? kinds[finding->kind] : SPOT_KINDS;
}

/* That of an earlier process, or NULL. */
static struct rootscan_finding *same_finding(const struct taker *taker,
					     const struct rootscan_finding *finding)
{
	for (size_t i = 0; i < taker->earlier_findings; i++) {
		struct rootscan_finding *known = &taker->census->findings.at[i];

		if (known->kind == finding->kind && strcmp(known->owner, finding->owner) == 0 &&
		    strcmp(known->type, finding->type) == 0)
			return known;
	}
	return NULL;
}

/* The largest comes first, and gives a use its count. */
static void take_finding(struct taker *taker, const struct rootscan_finding *finding)
{
	const struct rootscan_record record = { ROOTSCAN_RECORD_FINDING, .finding = finding };
	struct rootscan_finding *known = same_finding(taker, finding);
	struct census *census = taker->census;
	enum spot_kind kind = spot_kind_of(finding);

	if (known) {
		known->bytes = finding->shared ? rs_max(known->bytes, finding->bytes)
					       : known->bytes + finding->bytes;
		known->count += finding->count;
	} else {
		copies_push(&census->copies, &census->findings, &record);
	}
	if (kind < SPOT_KINDS && taker->uncounted_uses[kind]) {
		census->at[taker->uncounted_uses[kind]].entries += finding->count;
		taker->uncounted_uses[kind] = 0;
	}
}

int census_ask(struct rootscan_client *client, uint64_t limit)
{
	const struct rootscan_heap_opts opts = { .size = sizeof opts,
						 .flags = ROOTSCAN_ASK_PATHS |
							  ROOTSCAN_ASK_NO_CONTENTS,
						 .limit = limit };

	return rootscan_ask_heap(client, &opts);
}

void census_add(struct census *census, const struct audit *audit, bool alone)
{
	struct taker taker = { .census = census,
			       .audit = audit,
			       .alone = alone,
			       .earlier_findings = census->findings.count };

	if (census->count == 0)
		need_memory(rs_array_push(census, (struct spot){ .trail = "" }) &&
			    rs_array_push(&census->parts, (struct part){ 0 }));
	for (size_t i = 0; i < audit->owners.count; i++)
		if (audit->owners.at[i].leaked)
			taker.leaks_owner = audit->owners.at[i].id;
	/* The node that sums up small owners has other members each time. */
	for (size_t i = 0; i < audit->paths.count; i++)
		if (audit->paths.at[i].owner != 0)
			take_path(&taker, &audit->paths.at[i]);
	take_usage(&taker);
	for (size_t i = 0; i < audit->findings.count; i++)
		take_finding(&taker, &audit->findings.at[i]);
	rs_map_free(&taker.spot_of_path);
}

struct census census_of(const struct audit *audit, uint64_t at_us)
{
	struct census census = { .at_us = at_us };

	census_add(&census, audit, true);
	return census;
}

void census_free(struct census *census)
{
	rs_array_free(census);
	rs_array_free(&census->parts);
	rs_array_free(&census->findings);
	rs_map_free(&census->spots_by_key);
	rs_map_free(&census->parts_by_type);
	copies_free(&census->copies);
}

const struct spot *census_spot(const struct census *census, const struct spot *like)
{
	uint32_t index = find_index(&census->spots_by_key, like->key, strlen(like->key));

	return index ? &census->at[index] : NULL;
}

struct part census_part(const struct census *census, const struct spot *like, const char *type)
{
	RS_AUTO_FREE char *key = part_key(like, type);

	return census->parts.at[find_index(&census->parts_by_type, key, strlen(key))];
}
