#include "cli/show/growth/causes.h"

#include "cli/output/status.h"

enum {
	LEAST_BYTES = 1024,
	LEAST_BYTES_OF_USE = 256 * 1024, /* pages come and go by the dozen */
	SMALLEST_SHARE = 10              /* of a spot's growth, that a spot below it is named for */
};

struct search {
	const struct census *moments;
	size_t count;
	const struct census *last;
	struct series frame; /* their times, from 0 to 1, so that a slope is a gain */
	struct causes causes;
};

enum figure {
	BYTES,
	ENTRIES
};

/* A spot of blocks that a census lacks was empty. A use that it lacks is unknown, and so is the
 * count of a finding that was too small to list. */
static struct series series_of(const struct search *search, const struct spot *spot,
			       enum figure figure)
{
	struct series series = { 0 };

	for (size_t i = 0; i < search->count; i++) {
		const struct spot *then = census_spot(&search->moments[i], spot);
		uint64_t value = !then ? 0 : figure == BYTES ? then->bytes : then->entries;

		if (spot_is_use(spot) && (!then || (figure == ENTRIES && value == 0)))
			continue;
		series.time[series.count] = search->frame.time[i];
		series.value[series.count++] = (double)value;
	}
	return series;
}

static double gain_of(const struct search *search, const struct spot *spot, enum figure figure)
{
	struct series series = series_of(search, spot, figure);

	return series_growth(&series);
}

/* What the types at a spot say, between the first moment and the last. */
struct makeup {
	const char *most_entries; /* the type that gained them, or "" */
	const char *most_bytes;
	double by_new_entries;  /* the bytes that new entries bring, if they are like their kind */
	uint64_t changed_bytes; /* now, in the types that are not as they were */
	uint64_t changed_entries;
};

static struct makeup makeup_of(const struct search *search, const struct spot *spot)
{
	struct makeup makeup = { .most_entries = "", .most_bytes = "" };
	double most_entries = 0, most_bytes = 0;

	for (uint32_t i = spot->first_part; i; i = search->last->parts.at[i].next) {
		const struct part *now = &search->last->parts.at[i];
		struct part then = census_part(search->moments, spot, now->type);
		double entries = (double)now->entries - (double)then.entries;
		double bytes = (double)now->bytes - (double)then.bytes;

		if (entries > most_entries) {
			most_entries = entries;
			makeup.most_entries = now->type;
		}
		if (bytes > most_bytes) {
			most_bytes = bytes;
			makeup.most_bytes = now->type;
		}
		/* A single block is no pile: it may be the container. */
		if (entries > 0 && now->entries > 1)
			makeup.by_new_entries +=
				entries * (double)now->bytes / (double)now->entries;
		if (entries != 0 || bytes != 0) {
			makeup.changed_bytes += now->bytes;
			makeup.changed_entries += now->entries;
		}
	}
	return makeup;
}

/* Entries that are the elements of a container pile up in the container. */
static char *pile_of(const struct search *search, const struct spot *spot)
{
	const char *trail = spot->trail;
	const char *end = strchr(trail, '\0');
	size_t known = strnlen(search->last->at[spot->parent].trail, (size_t)(end - trail));

	for (const char *at = trail + known; (at = strstr(at, "[]")); at++)
		end = at;
	while (end - trail > 2 && strncmp(end - 2, "[]", 2) == 0)
		end -= 2;
	return formatted("%.*s", (int)(end - trail), trail);
}

static bool is_about(const struct rootscan_finding *finding, const struct cause *cause)
{
	const struct spot *spot = cause->spot;

	if (spot->kind != spot_kind_of(finding))
		return false;
	if (spot->kind == SPOT_RETAINED)
		return strcmp(finding->owner, cause->owner) == 0;
	return spot->kind != SPOT_LEAK || strcmp(finding->type, spot->trail) == 0;
}

/* The largest, unless that is too small to account for the gain. */
static const struct rootscan_finding *finding_about(const struct census *census,
						    const struct cause *cause)
{
	for (size_t i = 0; i < census->findings.count; i++)
		if (is_about(&census->findings.at[i], cause))
			return (double)census->findings.at[i].bytes >= cause->bytes / 2
				       ? &census->findings.at[i]
				       : NULL;
	return NULL;
}

/* A container and what its elements point to are spots that follow each other, and one cause. */
static struct cause *last_cause_at(const struct search *search, const struct spot *spot,
				   const char *owner)
{
	struct cause *last =
		search->causes.count ? &search->causes.at[search->causes.count - 1] : NULL;

	return last && spot->kind == SPOT_RETAINED && last->spot->kind == SPOT_RETAINED &&
			       strcmp(last->owner, owner) == 0
		       ? last
		       : NULL;
}

static void add_cause(struct search *search, struct cause cause)
{
	const struct spot *spot = cause.spot;

	if (spot->kind != SPOT_RETAINED)
		cause.owner = formatted("%s", "");
	else
		cause.owner =
			cause.entries > 0 ? pile_of(search, spot) : formatted("%s", spot->trail);
	struct cause *last = last_cause_at(search, spot, cause.owner);

	if (!last) {
		need_memory(rs_array_push(&search->causes, cause));
		return;
	}
	free(cause.owner);
	cause.owner = last->owner;
	struct cause sum = cause.bytes > last->bytes && cause.entries > 0 ? cause : *last;
	bool includes_last = spot->depth < last->spot->depth && cause.bytes_now == spot->bytes;

	sum.bytes = last->bytes + cause.bytes;
	sum.bytes_now = cause.bytes_now + (includes_last ? 0 : last->bytes_now);
	*last = sum;
}

static void add_spot(struct search *search, const struct spot *spot, double bytes, double entries)
{
	const struct makeup makeup = makeup_of(search, spot);
	/* Where no member tells structures apart, those that stay as they were are others. */
	bool mixed = spot->level > 0 && makeup.changed_entries > 0;

	add_cause(search,
		  (struct cause){ .spot = spot,
				  .type = entries > 0 ? makeup.most_entries : makeup.most_bytes,
				  .bytes_now = mixed ? makeup.changed_bytes : spot->bytes,
				  .entries_now = mixed ? makeup.changed_entries : spot->entries,
				  .bytes = bytes,
				  .entries = entries });
}

/* Without members, a pile shares its spot with whatever comes and goes beside it, and only its type
 * sets it apart. Takes those that it adds from `rest`. */
static void add_types(struct search *search, const struct spot *spot, double least,
		      struct series *rest)
{
	for (uint32_t i = spot->first_part; i; i = search->last->parts.at[i].next) {
		const struct part *now = &search->last->parts.at[i];
		struct series bytes = search->frame, entries = search->frame;

		if (now->entries < 2 || (double)now->own_bytes < least)
			continue;
		for (size_t k = 0; k < search->count; k++) {
			struct part then = census_part(&search->moments[k], spot, now->type);

			bytes.value[k] = (double)then.own_bytes;
			entries.value[k] = (double)then.entries;
		}
		const struct cause cause = { .spot = spot,
					     .type = now->type,
					     .bytes_now = now->own_bytes,
					     .entries_now = now->entries,
					     .bytes = series_growth(&bytes),
					     .entries = series_growth(&entries) };

		if (cause.bytes < least || cause.entries <= 0)
			continue;
		add_cause(search, cause);
		for (size_t k = 0; k < search->count; k++)
			rest->value[k] -= bytes.value[k];
	}
}

/* Whether new entries are most of the gain. */
static bool piles_up(const struct search *search, const struct spot *spot, double bytes,
		     double entries)
{
	return entries > 0 &&
	       (spot_is_use(spot) || makeup_of(search, spot).by_new_entries >= bytes / 2);
}

/* Adds the causes at and below a spot that gain `least` or more, and takes them from `rest`. A
 * spot that only moves about may still have one below it that grows.
 * NOLINTNEXTLINE(misc-no-recursion): no deeper than a census */
static void explain(struct search *search, const struct spot *spot, double least,
		    struct series *rest)
{
	const struct series whole = series_of(search, spot, BYTES);
	struct series own = whole;
	double bytes = series_growth(&whole);
	double entries = gain_of(search, spot, ENTRIES);

	if (bytes < least || !piles_up(search, spot, bytes, entries)) {
		if (bytes / SMALLEST_SHARE > least)
			least = bytes / SMALLEST_SHARE;
		for (uint32_t i = spot->first_child; i; i = search->last->at[i].next_sibling)
			if ((double)search->last->at[i].bytes >= least)
				explain(search, &search->last->at[i], least, &own);
		bytes = series_growth(&own);
		entries = piles_up(search, spot, bytes, entries) ? entries : 0;
	}
	bool named = bytes >= least || (bytes > 0 && last_cause_at(search, spot, spot->trail));

	if (named)
		add_spot(search, spot, bytes, entries);
	else if (search->count >= FEWEST_SURE_MOMENTS)
		add_types(search, spot, least, &own);
	for (size_t i = 0; i < whole.count; i++)
		rest->value[i] -= whole.value[i] - (named ? 0 : own.value[i]);
}

/* A stale pointer, or a new name in another build, makes the same blocks count for another owner.
 */
static const char *former_owner(const struct search *search, const struct cause *cause)
{
	const struct census *first = search->moments;

	for (uint32_t i = first->at->first_child; i; i = first->at[i].next_sibling) {
		const struct spot *then = &first->at[i], *now = census_spot(search->last, then);
		double loss = (double)then->bytes - (now ? (double)now->bytes : 0);

		if (then->kind == SPOT_RETAINED && loss >= 0.9 * cause->bytes &&
		    loss <= 1.1 * cause->bytes)
			return then->trail;
	}
	return NULL;
}

static int by_rank(const void *first, const void *second)
{
	const struct cause *a = first, *b = second;

	if (!a->moved_from != !b->moved_from)
		return a->moved_from ? 1 : -1;
	if (a->bytes != b->bytes)
		return a->bytes > b->bytes ? -1 : 1;
	return strcmp(a->spot->key, b->spot->key);
}

struct causes causes_find(const struct census *moments, size_t count, bool timed)
{
	enum {
		MOST_CAUSES = 100
	};

	if (count < 2)
		return (struct causes){ 0 };
	struct search search = { .moments = moments, .count = count, .last = &moments[count - 1] };
	struct causes *causes = &search.causes;

	search.frame.count = count;
	causes->span_us = timed ? search.last->at_us - moments->at_us : 0;
	for (size_t i = 0; i < count; i++)
		search.frame.time[i] = timed ? (double)(moments[i].at_us - moments->at_us) /
						       (double)causes->span_us
					     : (double)i / (double)(count - 1);
	for (uint32_t i = search.last->at->first_child; i; i = search.last->at[i].next_sibling) {
		const struct spot *spot = &search.last->at[i];

		explain(&search, spot, spot_is_use(spot) ? LEAST_BYTES_OF_USE : LEAST_BYTES,
			&(struct series){ 0 });
	}
	rs_array_sort(causes, by_rank);
	while (causes->count > MOST_CAUSES)
		free(causes->at[--causes->count].owner);
	for (struct cause *cause = causes->at; cause < rs_array_end(causes); cause++) {
		cause->finding = finding_about(search.last, cause);
		if (cause->spot->kind != SPOT_RETAINED)
			continue;
		cause->moved_from = former_owner(&search, cause);
		/* The spot may be the container's, but the finding knows what the entries are. */
		if (cause->finding && *cause->finding->type && cause->entries > 0 &&
		    cause->finding->count == cause->entries_now)
			cause->type = cause->finding->type;
	}
	rs_array_sort(causes, by_rank);
	return *causes;
}

void causes_free(struct causes *causes)
{
	for (size_t i = 0; i < causes->count; i++)
		free(causes->at[i].owner);
	rs_array_free(causes);
}
