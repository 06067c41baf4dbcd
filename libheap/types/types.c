#include "libheap/types/types.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/table.h"
#include "libheap/types/layouts.h"

enum {
	LONGEST_TEXT = 1024
};

#define LARGE_FILLING UINT64_MAX

static const struct rs_link nowhere;
static const struct rs_type nameless = { .name = "block", .bare = &nowhere };
static const struct rs_link nowhere = { .type = &nameless, .step = "" };

const char *rs_types_text(struct rs_types *types, const char *format, ...)
{
	char text[LONGEST_TEXT];
	va_list arguments;

	va_start(arguments, format);
	if (vsnprintf(text, sizeof text, format, arguments) >= LONGEST_TEXT)
		memcpy(text + sizeof text - sizeof "...", "...", sizeof "...");
	va_end(arguments);
	size_t size = strlen(text) + 1;
	const char *kept = rs_map_find(&types->texts, text, size);

	if (!kept)
		kept = rs_map_add(&types->texts, text, size, text, size);
	types->failed |= !kept;
	return kept ? kept : "";
}

const struct rs_link *rs_types_link(struct rs_types *types, struct rs_link model)
{
	const uint64_t key[] = { (uintptr_t)model.type, (uintptr_t)model.holder,
				 (uintptr_t)model.step, model.trust,
				 model.held + UINT64_C(2) * model.storage +
					 UINT64_C(4) * model.part };
	struct rs_link *link = rs_map_find(&types->links_by_key, key, sizeof key);

	if (link)
		return link;
	model.id = (uint32_t)types->links.count + 1;
	if (!rs_array_reserve(&types->links, model.id) ||
	    !(link = rs_map_add(&types->links_by_key, key, sizeof key, &model, sizeof model))) {
		types->failed = true;
		return &nowhere;
	}
	return types->links.at[types->links.count++] = link;
}

const struct rs_link *rs_types_retype(struct rs_types *types, uint32_t id,
				      const struct rs_type *type, uint64_t trust)
{
	if (id == 0 && trust == RS_TRUST_UNTYPED)
		return type->bare;
	struct rs_link model = id != 0 ? *rs_link_by_id(types, id) : *type->bare;

	model.type = type;
	model.trust = trust;
	model.storage = trust != RS_TRUST_UNTYPED && type->role == RS_ROLE_STORAGE;
	return rs_types_link(types, model);
}

const struct rs_type *rs_types_add(struct rs_types *types, struct rs_type model)
{
	model.name = rs_types_text(types, "%s%s", model.name,
				   model.evidence == RS_BY_STRUCTURE ? "?" : "");
	/* Each unit describes a type anew, and two may mean different things by one name. */
	const uint64_t key[] = { (uintptr_t)model.name,
				 model.layout ? model.layout->fingerprint : 0 };
	struct rs_type *type = rs_map_find(&types->by_name, key, sizeof key);

	if (type)
		return type;
	model.id = (uint32_t)types->count + 1;
	if (!rs_array_reserve(types, model.id) ||
	    !(type = rs_map_add(&types->by_name, key, sizeof key, &model, sizeof model))) {
		types->failed = true;
		return &nameless;
	}
	type->bare = rs_types_link(types, (struct rs_link){ .type = type, .step = "" });
	return types->at[types->count++] = type;
}

const struct rs_type *rs_types_intern(struct rs_types *types, enum rs_evidence evidence,
				      const char *format, ...)
{
	char name[LONGEST_TEXT / 2];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name, sizeof name, format, arguments);
	va_end(arguments);
	return rs_types_add(types, (struct rs_type){ .name = name, .evidence = evidence });
}

void rs_types_fill(struct rs_types *types, uint32_t rank, struct rs_filling filling)
{
	if (!types->fillings)
		types->fillings =
			rs_table_allocate(types->heap->blocks.count + 1, sizeof *types->fillings);
	bool small = (filling.entries | filling.used_bytes) < UINT32_MAX;

	if (!types->fillings ||
	    (!small && !rs_map_find(&types->large_fillings, &rank, sizeof rank) &&
	     !rs_map_add(&types->large_fillings, &rank, sizeof rank, &filling, sizeof filling)))
		types->failed = true;
	else
		types->fillings[rank] =
			small ? filling.entries << 32 | filling.used_bytes : LARGE_FILLING;
}

struct rs_filling rs_filling_of(const struct rs_types *types, uint32_t rank)
{
	uint64_t halves = types->fillings ? types->fillings[rank] : 0;
	const struct rs_filling *large =
		halves == LARGE_FILLING ? rs_map_find(&types->large_fillings, &rank, sizeof rank)
					: NULL;

	return large ? *large : (struct rs_filling){ halves >> 32, (uint32_t)halves };
}
