#include "libheap/allocators/entries/named.h"

#include "libheap/allocators/entries/functions.h"

enum {
	MOST_PREFIXES = 4,
	PREFIX_SIZE = 32
};

/* A C library's reallocarray calls realloc, and so does that of its replacements. */
static const struct rs_entry of_c[] = {
	{ "malloc", RS_PROBE_MALLOC, false },
	{ "calloc", RS_PROBE_CALLOC, false },
	{ "realloc", RS_PROBE_REALLOC, false },
	{ "aligned_alloc", RS_PROBE_MEMALIGN, false },
	{ "memalign", RS_PROBE_MEMALIGN, false },
	{ "posix_memalign", RS_PROBE_POSIX_MEMALIGN, false },
	{ "valloc", RS_PROBE_MALLOC, true },
	{ "pvalloc", RS_PROBE_MALLOC, true },
	{ "free", RS_PROBE_FREE, false },
	{ "cfree", RS_PROBE_FREE, false },
	{ "free_sized", RS_PROBE_FREE, false },
	{ "free_aligned_sized", RS_PROBE_FREE, false },
	{ 0 },
};

struct lookup {
	struct rs_subject *subject;
	struct rs_modules *modules;
	const struct rs_module *module;
	const struct rs_entry_guide *guide;        /* or NULL */
	char prefixes[MOST_PREFIXES][PREFIX_SIZE]; /* the first is empty */
	size_t prefix_count;
	struct rs_probe_points found;
	bool has_own, has_free, failed;
	unsigned wholesale;            /* a bit for each of the guide's that is called */
	struct rs_functions functions; /* listed when first needed */
};

static void free_lookup(struct lookup *lookup)
{
	rs_array_free(&lookup->found);
	rs_functions_free(&lookup->functions);
}

static bool is_named(const char *symbol, const char *name)
{
	size_t length = strlen(name);

	return strncmp(symbol, name, length) == 0 &&
	       (symbol[length] == '\0' || symbol[length] == '@');
}

static void note_prefix(void *context, const char *symbol, uint64_t start)
{
	struct lookup *lookup = context;
	const char *const *names = lookup->guide->prefixed;

	(void)start;
	for (size_t i = 0; i < RS_COUNT(lookup->guide->prefixed) && names[i]; i++) {
		const char *name = strstr(symbol, names[i]);
		size_t length = name ? (size_t)(name - symbol) : 0;
		bool known = length == 0 || length >= PREFIX_SIZE || !is_named(name, names[i]);

		for (size_t k = 0; !known && k < lookup->prefix_count; k++)
			known = strlen(lookup->prefixes[k]) == length &&
				memcmp(lookup->prefixes[k], symbol, length) == 0;
		if (!known && lookup->prefix_count < MOST_PREFIXES)
			memcpy(lookup->prefixes[lookup->prefix_count++], symbol, length);
	}
}

/* By another module; or by its own, if that is the program. */
static bool is_called(struct lookup *lookup, const char *symbol, uint64_t start)
{
	for (size_t i = 0; i < rs_modules_count(lookup->modules); i++)
		if (rs_modules_imports(lookup->modules, rs_modules_at(lookup->modules, i), symbol))
			return true;
	if (!lookup->module->executable &&
	    rs_modules_export(lookup->modules, lookup->module, "malloc"))
		return false;
	if (!lookup->functions.module)
		lookup->failed |=
			!rs_functions_list(&lookup->functions, lookup->subject, lookup->module);
	const struct rs_function *function = rs_function_at(&lookup->functions, start);

	return !function || function->users > 0;
}

static bool add_listed(struct lookup *lookup, const struct rs_entry *entry, const char *symbol,
		       size_t prefix, uint64_t start)
{
	while (entry->name && !is_named(symbol + prefix, entry->name))
		entry++;
	if (!entry->name || (entry->rare && !is_called(lookup, symbol, start)))
		return false;
	lookup->has_free |= entry->role == RS_PROBE_FREE;
	lookup->failed |=
		!rs_array_push(&lookup->found, (struct rs_probe_point){ start, entry->role });
	return true;
}

/* Every form begins with the size or the block, and ends in types of the standard's. */
static void add_operator(struct lookup *lookup, const char *symbol, uint64_t start)
{
	bool allocates = RS_BEGINS(symbol, "_Znwm", "_Znam");

	if (!allocates && !RS_BEGINS(symbol, "_ZdlPv", "_ZdaPv"))
		return;
	const char *rest = symbol + strlen(allocates ? "_Znwm" : "_ZdlPv");

	rest += !allocates && *rest == 'm';
	rest += RS_BEGINS(rest, "St11align_val_t") ? strlen("St11align_val_t") : 0;
	if (is_named(rest, "") || is_named(rest, "RKSt9nothrow_t"))
		lookup->failed |=
			!rs_array_push(&lookup->found,
				       (struct rs_probe_point){ start, allocates ? RS_PROBE_MALLOC
										 : RS_PROBE_FREE });
}

static void add_function(void *context, const char *symbol, uint64_t start)
{
	struct lookup *lookup = context;
	const struct rs_entry_guide *guide = lookup->guide;

	for (size_t i = 0; i < lookup->prefix_count; i++) {
		size_t length = strlen(lookup->prefixes[i]);

		if (strncmp(symbol, lookup->prefixes[i], length) == 0 &&
		    !add_listed(lookup, of_c, symbol, length, start) && guide)
			lookup->has_own |= add_listed(lookup, guide->own, symbol, length, start);
	}
	if (!guide)
		return;
	add_operator(lookup, symbol, start);
	for (size_t i = 0; guide->why_wholesale && i < RS_COUNT(guide->wholesale); i++)
		if (is_named(symbol, guide->wholesale[i]) && is_called(lookup, symbol, start))
			lookup->wholesale |= 1U << i;
}

int rs_entries_add_own(struct rs_subject *subject, const struct rs_module *module,
		       const struct rs_entry_guide *guide, struct rs_probe_points *points,
		       struct rs_error *err)
{
	RS_CLEANUP(free_lookup)
	struct lookup lookup = { .subject = subject,
				 .modules = subject->modules,
				 .module = module,
				 .guide = guide,
				 .prefix_count = 1 };

	if (guide && guide->prefixed[0])
		rs_modules_visit_functions(subject->modules, module, note_prefix, &lookup);
	rs_modules_visit_functions(subject->modules, module, add_function, &lookup);
	if (lookup.failed)
		return rs_fail_memory(err);
	if (!lookup.has_free || (guide && !lookup.has_own))
		return 0;
	if (guide && lookup.wholesale == 3)
		return rs_fail(err, RS_EUNSUPPORTED, "process %d (%s) cannot be sampled: %s",
			       subject->image->pid, subject->image->name, guide->why_wholesale);
	for (size_t i = 0; i < lookup.found.count; i++)
		if (!rs_array_push(points, lookup.found.at[i]))
			return rs_fail_memory(err);
	return 1;
}

int rs_entries_add_plain(struct rs_subject *subject, const struct rs_module *module,
			 struct rs_probe_points *points, struct rs_error *err)
{
	return rs_entries_add_own(subject, module, NULL, points, err);
}
