#include "libimage/mapping.h"

#include <string.h>
#include <sys/sysmacros.h>

static bool parse_access(struct rs_cursor *line, uint32_t *access)
{
	char letters[4];

	if (!rs_cursor_literal(line, " ") || !rs_cursor_copy(line, letters, sizeof letters))
		return false;
	*access = (letters[0] == 'r' ? RS_READ : 0U) | (letters[1] == 'w' ? RS_WRITE : 0U) |
		  (letters[2] == 'x' ? RS_EXECUTE : 0U) | (letters[3] == 's' ? RS_SHARED : 0U);
	return true;
}

static bool parse_line(struct rs_cursor line, struct rs_mapping *mapping)
{
	uint64_t major_number;
	uint64_t minor_number;

	if (!rs_cursor_number(&line, 16, &mapping->range.start) || !rs_cursor_literal(&line, "-") ||
	    !rs_cursor_number(&line, 16, &mapping->range.end) ||
	    !parse_access(&line, &mapping->access) ||
	    !rs_cursor_number(&line, 16, &mapping->offset) ||
	    !rs_cursor_number(&line, 16, &major_number) || !rs_cursor_literal(&line, ":") ||
	    !rs_cursor_number(&line, 16, &minor_number) ||
	    !rs_cursor_number(&line, 10, &mapping->inode))
		return false;
	rs_cursor_skip_blanks(&line);
	mapping->device = makedev((unsigned)major_number, (unsigned)minor_number);
	mapping->name = (const char *)line.at;
	return mapping->range.start < mapping->range.end;
}

int rs_mappings_parse(struct rs_mappings *mappings, char *text, size_t length, struct rs_error *err)
{
	struct rs_cursor in = rs_cursor_over(text, length);

	mappings->count = 0;
	if (length > 0 && text[length - 1] != '\n')
		return rs_fail(err, RS_ECORRUPT, "the list of mappings is cut short");
	for (struct rs_cursor line; rs_cursor_until(&in, '\n', &line);) {
		struct rs_mapping mapping;

		text[length - in.left - 1] = '\0';
		if (!parse_line(line, &mapping))
			return rs_fail(err, RS_ECORRUPT, "cannot understand the mapping \"%.100s\"",
				       (const char *)line.at);
		/* While a process runs, the kernel may list a range again; the later line wins. */
		while (mappings->count > 0 &&
		       mappings->at[mappings->count - 1].range.end > mapping.range.start)
			mappings->count--;
		if (!rs_array_push(mappings, mapping))
			return rs_fail_memory(err);
	}
	return RS_OK;
}

const struct rs_mapping *rs_mappings_find(const struct rs_mappings *mappings, uint64_t address)
{
	size_t index = rs_array_search(mappings, address);

	if (index == mappings->count || mappings->at[index].range.start > address)
		return NULL;
	return &mappings->at[index];
}

const struct rs_mapping *rs_mappings_named(const struct rs_mappings *mappings, const char *name)
{
	for (size_t i = mappings->count; i-- > 0;)
		if (strcmp(mappings->at[i].name, name) == 0)
			return &mappings->at[i];
	return NULL;
}

static bool one_area(const struct rs_mapping *below, const struct rs_mapping *above)
{
	/* The kernel names only that part of a split main stack where the program began. */
	return below->range.end == above->range.start &&
	       (below->access & above->access & RS_WRITE) &&
	       (strcmp(below->name, above->name) == 0 || strcmp(below->name, "[stack]") == 0 ||
		strcmp(above->name, "[stack]") == 0);
}

struct rs_range rs_mappings_area(const struct rs_mappings *mappings, uint64_t address)
{
	const struct rs_mapping *low = rs_mappings_find(mappings, address);
	const struct rs_mapping *high = low;

	if (!low || !(low->access & RS_WRITE))
		return (struct rs_range){ 0 };
	while (low > mappings->at && one_area(low - 1, low))
		low--;
	while (high + 1 < rs_array_end(mappings) && one_area(high, high + 1))
		high++;
	return (struct rs_range){ low->range.start, high->range.end };
}
