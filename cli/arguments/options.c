#include "cli/arguments/options.h"

#include <string.h>
#include <sys/stat.h>

#include "base/util.h"
#include "cli/arguments/values.h"

/* In the order of the bits of enum rootscan_register_group. */
#define REGISTER_GROUPS "control|integer|segment|float|avx|avx512|debug"

static const struct {
	const char *expected; /* NULL if the option's choices say it */
	bool is_list;
} kinds[] = {
	[KIND_PATH] = { "a path", false },
	[KIND_PATHS] = { "a path", false },
	[KIND_LIMIT] = { "a whole number above zero, or all", false },
	[KIND_JOBS] = { "a whole number from 1 to 64", false },
	[KIND_FOLDER] = { "a folder that exists and that you may read", false },
	[KIND_FOLDERS] = { "a folder that exists and that you may read, with no colon in its path",
			   false },
	[KIND_HEX] = { "a hexadecimal number of up to 64 bits, such as 0x7", false },
	[KIND_DURATION] = { "a time above zero with its unit (us, ms, s, min or h), such as 50ms",
			    false },
	[KIND_SIZE] = { "a size above zero, in bytes or in K, M, G or T, such as 512M", false },
	[KIND_SIZES] = { "a size above zero, or the least and the greatest, such as 56 or 1K-4K",
			 false },
	[KIND_PERCENT] = { "a percentage above 0 and up to 100, such as 2.5%", false },
	[KIND_TEXT] = { "some text", false },
	[KIND_TEXTS] = { "some text", false },
	[KIND_REGISTERS] = { REGISTER_GROUPS "|all, joined by commas", true },
	[KIND_IDS] = { "thread ids, such as 4242,4243", true },
	[KIND_RANGES] = { "hexadecimal START-END with START below END, such as 0x7f00-0x8000",
			  true },
	[KIND_COLD_ENDS] = { "a thread id and a hexadecimal address, such as 4242:0x7ffc1000",
			     true },
};

static bool store_registers(const char *text, uint64_t *groups)
{
	unsigned index;

	if (parse_choice(text, "all", &index))
		*groups |= ROOTSCAN_REGISTERS_DEBUG - 1;
	else if (parse_choice(text, REGISTER_GROUPS, &index))
		*groups |= UINT64_C(1) << index;
	else
		return false;
	return true;
}

static bool is_folder(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 && S_ISDIR(file.st_mode) && eaccess(path, X_OK) == 0;
}

static bool store_one(const struct option_spec *option, const char *text)
{
	void *field = option->storage;
	struct choice *choice = field;
	struct rootscan_cold_end cold_end;
	struct rootscan_range range;
	pid_t id;

	switch (option->kind) {
	case KIND_FLAG:
		*(bool *)field = true;
		return true;
	case KIND_CHOICE:
	case KIND_VARIANT:
		*choice = (struct choice){ .given = true };
		return !text || parse_choice(text, option->value, &choice->index);
	case KIND_PATH:
	case KIND_TEXT:
		*(const char **)field = text;
		return *text != '\0';
	case KIND_PATHS:
	case KIND_TEXTS:
		return *text && need_memory(rs_array_push((struct words *)field, text));
	case KIND_LIMIT:
		return parse_limit(text, field);
	case KIND_JOBS:
		return parse_limit(text, field) && *(uint64_t *)field <= ROOTSCAN_MAX_JOBS;
	case KIND_FOLDER:
		*(const char **)field = text;
		return is_folder(text);
	case KIND_FOLDERS:
		return !strchr(text, ':') && is_folder(text) &&
		       need_memory(rs_array_push((struct words *)field, text));
	case KIND_HEX:
		return parse_hex(text, field);
	case KIND_DURATION:
		return parse_duration(text, field);
	case KIND_SIZE:
		return parse_size(text, field);
	case KIND_SIZES:
		return parse_sizes(text, field);
	case KIND_PERCENT:
		return parse_percent(text, field);
	case KIND_REGISTERS:
		return store_registers(text, field);
	case KIND_IDS:
		return parse_id(text, &id) && need_memory(rs_array_push((struct ids *)field, id));
	case KIND_RANGES:
		return parse_range(text, &range) &&
		       need_memory(rs_array_push((struct ranges *)field, range));
	case KIND_COLD_ENDS:
		return parse_cold_end(text, &cold_end) &&
		       need_memory(rs_array_push((struct cold_ends *)field, cold_end));
	}
	return false;
}

static enum exit_status refuse(const struct option_spec *option, const char *text)
{
	const char *expected = kinds[option->kind].expected;

	return fail(EXIT_USAGE, "--%s cannot be '%s'; give %s", option->name, text,
		    expected ? expected : option->value);
}

enum exit_status option_store(const struct option_spec *option, const char *text)
{
	if (!kinds[option->kind].is_list)
		return store_one(option, text) ? EXIT_DONE : refuse(option, text);
	RS_AUTO_FREE char *list = must_get(strdup(text));
	char *rest = list;

	for (const char *item; (item = strsep(&rest, ",")) != NULL;)
		if (!store_one(option, item))
			return refuse(option, item);
	return EXIT_DONE;
}
