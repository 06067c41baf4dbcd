#include "daemon/config.h"
#include "daemon/host.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum {
	LONGEST_LINE = 4096,
	MOST_LINES = 10000
};

struct unit {
	const char *name;
	uint64_t scale;
};

static const struct unit no_units[] = { { "", 1 }, { 0 } };
static const struct unit time_units[] = {
	{ "us", 1 },
	{ "ms", RS_MILLISECOND },
	{ "s", RS_SECOND },
	{ "min", 60 * RS_SECOND },
	{ "h", 3600 * RS_SECOND },
	{ 0 },
};
static const struct unit percent[] = { { "%", RS_MILLION / 100 }, { 0 } };
static const struct unit size_units[] = {
	{ "B", 1 },
	{ "K", RS_KIB },
	{ "KiB", RS_KIB },
	{ "M", RS_MIB },
	{ "MiB", RS_MIB },
	{ "G", RS_GIB },
	{ "GiB", RS_GIB },
	{ "T", 1024 * RS_GIB },
	{ "TiB", 1024 * RS_GIB },
	{ 0 },
};

struct quantity {
	const struct unit *units;
	uint64_t least, most;
	const char *advice;
};

static const struct quantity count = { no_units, 1, 65536, "a whole number from 1 to 65536" };
static const struct quantity duration = {
	time_units, RS_MILLISECOND, 86400 * RS_SECOND,
	"a time from 1ms to 24h in us, ms, s, min or h, such as 2.5s"
};
static const struct quantity share = { percent, RS_MILLION / 1000, 100 * RS_MILLION,
				       "a share from 0.1% to 10000%, such as 5%" };
static const struct quantity message_size = {
	size_units, 4 * RS_KIB, RS_MIB, "a size from 4KiB to 1MiB in B, KiB or MiB, such as 64KiB"
};
static const struct quantity memory_size = {
	size_units, RS_MIB, RS_GIB << 17,
	"a size from 1MiB to 128TiB in MiB, GiB or TiB, such as 8GiB"
};

struct key {
	const char *name;
	int (*set)(const struct key *key, const char *value, struct rs_settings *settings,
		   struct rs_error *err);
	const struct quantity *quantity;
	size_t offset;
	bool may_be_none;
};

static bool is_one_of(const char *text, const char *const *words)
{
	while (*words && strcasecmp(text, *words) != 0)
		words++;
	return *words != NULL;
}

static bool parse_quantity(const char *text, const struct quantity *quantity, uint64_t *value)
{
	const struct unit *unit = quantity->units;
	char *rest;
	double amount = strtod(text, &rest);

	/* strtod would also take a sign, an exponent or "inf". */
	if (rest != text + strspn(text, unit == no_units ? "0123456789" : "0123456789."))
		return false;
	rest += strspn(rest, " \t");
	while (unit->name && strcasecmp(rest, unit->name) != 0)
		unit++;
	amount = amount * (double)unit->scale + 0.5;
	if (!unit->name || amount < (double)quantity->least || amount >= (double)quantity->most + 1)
		return false;
	*value = (uint64_t)amount;
	return true;
}

static int set_limit(const struct key *key, const char *value, struct rs_settings *settings,
		     struct rs_error *err)
{
	uint64_t limit = 0;

	if (!(key->may_be_none && strcasecmp(value, "none") == 0) &&
	    !parse_quantity(value, key->quantity, &limit))
		return rs_fail(err, RS_EINVAL, "%s cannot be \"%s\"; give %s%s", key->name, value,
			       key->quantity->advice, key->may_be_none ? ", or none" : "");
	memcpy((char *)settings + key->offset, &limit, sizeof limit);
	return RS_OK;
}

static int set_group(const struct key *key, const char *value, struct rs_settings *settings,
		     struct rs_error *err)
{
	static const struct quantity id = { no_units, 0, UINT32_MAX - 1, NULL };
	uint64_t number;

	if (*value == '\0' || strcasecmp(value, "none") == 0)
		return RS_OK;
	if (!parse_quantity(value, &id, &number)) {
		gid_t group;

		if (!rs_host_find_group(value, &group))
			return rs_fail(err, RS_EINVAL,
				       "%s names \"%s\", and there is no such group; create it "
				       "with groupadd, or give a group's number",
				       key->name, value);
		number = group;
	}
	settings->has_yama_exempt_group = true;
	settings->yama_exempt_group = (gid_t)number;
	return RS_OK;
}

static int set_switch(const struct key *key, const char *value, struct rs_settings *settings,
		      struct rs_error *err)
{
	static const char *const yes[] = { "yes", "true", "on", "1", NULL };
	static const char *const no[] = { "no", "false", "off", "0", NULL };
	bool *on = (bool *)((char *)settings + key->offset);

	*on = is_one_of(value, yes);
	if (!*on && !is_one_of(value, no))
		return rs_fail(err, RS_EINVAL, "%s cannot be \"%s\"; give yes or no", key->name,
			       value);
	return RS_OK;
}

#define LIMIT(kind, field) \
	.set = set_limit, .quantity = &(kind), .offset = offsetof(struct rs_settings, field)

static const struct key keys[] = {
	{ "max_connections", LIMIT(count, connections) },
	{ "max_connections_per_user", LIMIT(count, connections_per_user) },
	{ "max_message", LIMIT(message_size, longest_message) },
	{ "default_pause", LIMIT(duration, default_pause_us) },
	{ "max_pause", LIMIT(duration, longest_pause_us) },
	{ "max_hold", LIMIT(duration, longest_hold_us) },
	{ "max_wait", LIMIT(duration, longest_wait_us) },
	{ "max_memory", LIMIT(memory_size, most_memory), .may_be_none = true },
	{ "idle_timeout", LIMIT(duration, idle_us), .may_be_none = true },
	{ "drain_timeout", LIMIT(duration, drain_us) },
	{ "yama_exempt_group", .set = set_group },
	{ "allow_fork", .set = set_switch, .offset = offsetof(struct rs_settings, allow_fork) },
	{ "read_filters", .set = set_switch, .offset = offsetof(struct rs_settings, read_filters) },
	{ "allow_blame", .set = set_switch, .offset = offsetof(struct rs_settings, allow_blame) },
	{ "max_blame", LIMIT(duration, longest_blame_us) },
	{ "max_budget", LIMIT(share, most_budget_ppm) },
};

struct reading {
	FILE *file;
	struct rs_settings *settings;
	int line;
	int set_on_line[RS_COUNT(keys)];
	struct rs_error fault; /* of the current line, at which reading stops */
};

static size_t find_key(const char *name)
{
	size_t index = 0;

	while (index < RS_COUNT(keys) && strcasecmp(name, keys[index].name) != 0)
		index++;
	return index;
}

static int refuse_key(const char *name, struct rs_error *err)
{
	char known[sizeof err->message / 2];
	size_t length = 0;

	for (size_t i = 0; i < RS_COUNT(keys); i++)
		length += (size_t)snprintf(known + length, sizeof known - length, "%s%s",
					   i ? ", " : "", keys[i].name);
	return rs_fail(err, RS_EINVAL, "there is no key \"%s\"; use one of %s", name, known);
}

static int assign(struct reading *reading, const char *section, const char *name, const char *value)
{
	struct rs_error *err = &reading->fault;
	size_t index = find_key(name);

	if (*section && strcasecmp(section, "rootscand") != 0)
		return rs_fail(err, RS_EINVAL,
			       "%s stands in the unknown section [%s]; remove that heading", name,
			       section);
	if (index == RS_COUNT(keys))
		return refuse_key(name, err);
	if (reading->set_on_line[index])
		return rs_fail(err, RS_EINVAL,
			       "%s was set on line %d already; remove one of the two", name,
			       reading->set_on_line[index]);
	reading->set_on_line[index] = reading->line;
	return keys[index].set(&keys[index], value, reading->settings, err);
}

static int on_pair(void *reading, const char *section, const char *name, const char *value)
{
	return assign(reading, section, name, value) == RS_OK;
}

/* Hands inih a line without its comment or its indentation, which would continue the last value. */
static char *next_line(char *line, int room, void *stream)
{
	struct reading *reading = stream;
	bool comment = false;
	int length = 0;
	int seen = 0;
	int byte = 0;

	if (reading->fault.code < 0 || feof(reading->file))
		return NULL;
	reading->line++;
	while (reading->fault.code == RS_OK && (byte = getc(reading->file)) != EOF &&
	       byte != '\n') {
		comment |= byte == '#' || byte == ';';
		if (byte == '\0')
			rs_error_set(&reading->fault, RS_EINVAL, 0,
				     "this is not UTF-8 text; save the file as that");
		else if (byte == '\r' && ungetc(getc(reading->file), reading->file) != '\n')
			break;
		else if (++seen > LONGEST_LINE || length == room - 1)
			rs_error_set(&reading->fault, RS_EINVAL, 0,
				     "the line is too long; shorten it");
		else if (!comment && (length > 0 || !isspace(byte)))
			line[length++] = (char)byte;
	}
	line[length] = '\0';
	if (ferror(reading->file))
		rs_error_set(&reading->fault, RS_EINVAL, errno, "cannot read the configuration");
	if (reading->line > MOST_LINES)
		rs_error_set(&reading->fault, RS_EINVAL, 0,
			     "a configuration has at most %d lines; name the right file",
			     MOST_LINES);
	return reading->fault.code < 0 ? NULL : line;
}

int rs_config_read(const char *path, struct rs_settings *settings, struct rs_error *err)
{
	struct reading reading = { .file = fopen(path, "re"), .settings = settings };

	if (!reading.file)
		return rs_fail_os(err, errno, "cannot open the configuration %s", path);
	int first_bad = ini_parse_stream(next_line, &reading, on_pair, &reading);

	fclose(reading.file);
	if (first_bad != 0 && (first_bad < reading.line || reading.fault.code == RS_OK))
		return rs_fail(
			err, RS_EINVAL,
			"%s:%d: this is no setting; write KEY = VALUE, or begin a comment with #",
			path, first_bad);
	if (reading.fault.code < 0)
		return rs_fail(err, RS_EINVAL, "%s:%d: %s", path, reading.line,
			       reading.fault.message);
	if (settings->default_pause_us <= settings->longest_pause_us)
		return RS_OK;
	int line = reading.set_on_line[find_key("default_pause")];

	if (line)
		return rs_fail(
			err, RS_EINVAL,
			"%s:%d: default_pause is longer than max_pause; lower it, or raise that",
			path, line);
	settings->default_pause_us = settings->longest_pause_us;
	return RS_OK;
}
