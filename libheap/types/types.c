#include "libheap/types/types.h"

#include <stdarg.h>
#include <stdio.h>

static const struct rs_type nameless = { .name = "block" };

const struct rs_type *rs_types_intern(struct rs_types *types, enum rs_evidence evidence,
				      const char *format, ...)
{
	struct {
		struct rs_type type;
		char name[512];
	} fresh;
	char *name = fresh.name;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name, sizeof fresh.name - 1, format, arguments);
	va_end(arguments);
	if (evidence == RS_BY_STRUCTURE)
		memcpy(name + strlen(name), "?", sizeof "?");
	size_t size = strlen(name) + 1;
	struct rs_type *type = rs_map_find(&types->by_name, name, size);

	if (type)
		return type;
	fresh.type = (struct rs_type){ .id = (uint32_t)types->count + 1, .evidence = evidence };
	if (!rs_array_reserve(types, types->count + 1) ||
	    !(type = rs_map_add(&types->by_name, name, size, &fresh, sizeof *type + size))) {
		types->failed = true;
		return &nameless;
	}
	type->name = (const char *)(type + 1);
	return types->at[types->count++] = type;
}
