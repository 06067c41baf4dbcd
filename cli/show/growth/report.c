#include "cli/show/growth/report.h"

#include "base/clock.h"
#include "cli/output/jsonl.h"
#include "cli/output/output.h"
#include "cli/output/text.h"

enum {
	SMALLEST_SHOWN_SHARE = 100
};

struct wording {
	const char *kind;
	const char *title;
	const char *entry;
	const char *entries;
};

static const struct wording of_spots[SPOT_KINDS] = {
	[SPOT_RETAINED] = { "retained", "", "entry", "entries" },
	[SPOT_LEAK] = { "leak", "Leaked memory", "lost structure", "lost structures" },
	[SPOT_FREE] = { "free", .title = "Free memory that the allocator keeps" },
	[SPOT_STACKS] = { "stacks", .title = "The memory of threads' stacks" },
	[SPOT_MAPPINGS] = { "own-mappings",
			    .title = "Memory that the program or its runtime maps itself" },
	[SPOT_GLOBALS] = { "globals", .title = "The written part of global variables" },
	[SPOT_SHARED] = { "shared", .title = "Shared memory" },
	[SPOT_FILES] = { "files", .title = "The resident part of code and mapped files" },
};

/* A use of memory with a finding has a known cause. */
static const struct wording of_findings[] = {
	[ROOTSCAN_FINDING_RETURNABLE] = { "returnable", .title = "Free memory that the allocator "
								 "could give back" },
	[ROOTSCAN_FINDING_PINNED] = { "pinned", "Free memory in pages that live blocks hold",
				      "such block", "such blocks" },
	[ROOTSCAN_FINDING_UNJOINED_THREADS] = { "unjoined-threads",
						"The memory of ended threads that were never "
						"joined",
						"thread", "threads" },
	[ROOTSCAN_FINDING_MAPPINGS] = { "mappings", "Mapped memory that nothing points to", "range",
					"ranges" },
};

static const struct {
	const char *name;
	uint64_t us;
} units[] = { { "second", RS_SECOND },
	      { "minute", 60 * RS_SECOND },
	      { "hour", 3600 * RS_SECOND },
	      { "day", 86400 * RS_SECOND } };

static const struct wording *wording_of(const struct cause *cause)
{
	return spot_is_use(cause->spot) && cause->finding ? &of_findings[cause->finding->kind]
							  : &of_spots[cause->spot->kind];
}

static double entries_of(const struct cause *cause)
{
	return wording_of(cause)->entry ? cause->entries : 0;
}

static uint64_t rounded(double value)
{
	return value < 9e18 ? (uint64_t)(value + 0.5) : (uint64_t)9e18;
}

static uint64_t rate(const struct causes *causes, double gain, uint64_t unit_us)
{
	return rounded(gain * (double)unit_us / (double)causes->span_us);
}

/* The longest that was seen twice over, or a longer one if the figures would be fractions. */
static size_t unit_for(const struct causes *causes, const struct cause *cause)
{
	size_t unit = 0;

	while (unit + 1 < RS_COUNT(units) &&
	       (causes->span_us >= 2 * units[unit + 1].us ||
		rate(causes, cause->bytes, units[unit].us) < 100 ||
		(entries_of(cause) > 0 && rate(causes, cause->entries, units[unit].us) < 5)))
		unit++;
	return unit;
}

static void put_amount(const struct cause *cause, uint64_t bytes, uint64_t entries)
{
	put_string(as_size(bytes).text);
	if (entries && entries_of(cause) > 0)
		printf(" and %s %s", as_number(entries).text,
		       entries == 1 ? wording_of(cause)->entry : wording_of(cause)->entries);
}

const char *cause_kind(const struct cause *cause)
{
	return wording_of(cause)->kind;
}

char *cause_title(const struct cause *cause)
{
	if (cause->spot->kind == SPOT_LEAK && *cause->spot->trail)
		return formatted("Leaked %s", cause->spot->trail);
	return formatted("%s%s", wording_of(cause)->title, cause->owner);
}

void show_cause_line(const struct causes *causes, const struct cause *cause)
{
	RS_AUTO_FREE char *title = cause_title(cause);

	text_styled(STYLE_HEADING, title);
	if (causes->span_us) {
		size_t unit = unit_for(causes, cause);

		put_string(" grows by ");
		put_amount(cause, rate(causes, cause->bytes, units[unit].us),
			   rate(causes, cause->entries, units[unit].us));
		printf(" per %s.\n", units[unit].name);
	} else {
		put_string(" grew by ");
		put_amount(cause, rounded(cause->bytes), rounded(cause->entries));
		put_string(".\n");
	}
}

static void show_details(const struct causes *causes, const struct cause *cause)
{
	put_string("   ");
	if (causes->span_us) {
		put_string("It gained ");
		put_amount(cause, rounded(cause->bytes), rounded(cause->entries));
		put_string(", and is now ");
	} else {
		put_string("It is now ");
	}
	put_amount(cause, cause->bytes_now, cause->entries_now);
	put_string(".\n");
	if (*cause->type)
		text_line("   What %s: %s", cause->entries > 0 ? "piles up" : "gets larger",
			  cause->type);
	if (cause->moved_from)
		text_line("   %s lost as much, so this may only have changed its owner.",
			  cause->moved_from);
	else if (cause->finding)
		text_line("   %s", cause->finding->advice);
}

void show_causes(const struct causes *causes, uint64_t top)
{
	for (size_t i = 0; i < rs_min(causes->count, top); i++) {
		if (causes->at[i].bytes < causes->at->bytes / SMALLEST_SHOWN_SHARE)
			break;
		printf("%zu. ", i + 1);
		show_cause_line(causes, &causes->at[i]);
		show_details(causes, &causes->at[i]);
	}
}

static void put_json_figure(const struct causes *causes, const char *const keys[3], uint64_t now,
			    double gain)
{
	jsonl_number(keys[0], now);
	jsonl_number(keys[1], rounded(gain));
	if (causes->span_us)
		jsonl_number(keys[2], rate(causes, gain, 3600 * RS_SECOND));
}

void show_json_cause(const struct causes *causes, const struct cause *cause)
{
	jsonl_begin("cause");
	jsonl_string("kind", cause_kind(cause));
	jsonl_string("owner", cause->owner);
	put_json_figure(causes, (const char *const[]){ "bytes", "bytes_change", "bytes_per_hour" },
			cause->bytes_now, cause->bytes);
	if (entries_of(cause) > 0)
		put_json_figure(
			causes,
			(const char *const[]){ "entries", "entries_change", "entries_per_hour" },
			cause->entries_now, cause->entries);
	if (causes->span_us)
		jsonl_number("span_us", causes->span_us);
	if (*cause->type)
		jsonl_string("block_type", cause->type);
	if (cause->moved_from)
		jsonl_string("moved_from", cause->moved_from);
	if (cause->finding)
		jsonl_string("advice", cause->finding->advice);
	if (cause->finding && cause->finding->address)
		jsonl_hex("address", cause->finding->address);
}
