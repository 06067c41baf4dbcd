/* The page: cli/show/formats/page/, with the audit in it as JSON Lines. Each row is [list, fields].
 */
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/label.h"
#include "cli/output/status.h"
#include "cli/show/formats/formats.h"
#include "cli/show/names.h"

/* mk/formats.mk puts the page's files together. */
__asm__(".pushsection .rodata\n"
	"page_template: .incbin \"heap-page.html\"\n"
	".byte 0\n"
	".popsection");
extern const char page_template[] __attribute__((visibility("hidden")));

static const char data_mark[] = "@DATA@";

/* A list ends with the row that fills its room, so that no heap makes a page of 5 MB. */
enum {
	TABLE_ROOM = 400 * 1000,
	CHART_ROOM = 2500 * 1000,
};

static json_t *label(const char *text)
{
	RS_AUTO_FREE char *safe = label_of(text);

	return json_string(safe);
}

static json_t *number(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static json_t *address(uint64_t value)
{
	return value ? json_sprintf("0x%" PRIx64, value) : json_string("");
}

static json_t *summary_row(const struct audit *audit)
{
	const struct rootscan_summary *heap = &audit->summary;

	return json_pack("{so so si sb so so so so so so so so so so so so so so ss}", "name",
			 label(heap->name), "target", label(audit->target), "pid", heap->pid,
			 "complete", heap->complete, "allocator", label(heap->allocator), "origin",
			 label(heap->origin), "capturedAtUs", number(heap->captured_at_us),
			 "pauseUs", number(heap->pause_us), "threads", number(heap->threads),
			 "residentBytes", number(heap->resident_bytes), "swappedBytes",
			 number(heap->swapped_bytes), "blocks", number(heap->blocks), "bytes",
			 number(heap->bytes), "leakedBlocks", number(heap->leaked_blocks),
			 "leakedBytes", number(heap->leaked_bytes), "possibleBytes",
			 number(heap->possible_bytes), "leakGroups", number(audit->group_count),
			 "noteCount", number(audit->notes.count), "version", ROOTSCAN_VERSION);
}

static json_t *usage_row(const struct audit *audit, size_t index)
{
	const struct rootscan_usage *usage = &audit->usage.at[index];

	return json_pack("{so so ss}", "kind", label(usage->kind), "bytes", number(usage->bytes),
			 "meaning", usage_meaning(usage->kind));
}

static json_t *note_row(const struct audit *audit, size_t index)
{
	const struct rootscan_note *note = &audit->notes.at[index];

	return json_pack("{so sb}", "message", label(note->message), "incomplete",
			 note->incomplete);
}

static json_t *owner_row(const struct audit *audit, size_t index)
{
	const struct rootscan_owner *owner = &audit->owners.at[index];

	return json_pack(
		"{so so ss si so so so so so so so so}", "id", number(owner->id), "name",
		label(owner->name), "source", owner->leaked ? "leaked" : source_name(owner->source),
		"tid", owner->tid, "module", label(basename(owner->module)), "retainedBlocks",
		number(owner->retained_blocks), "retainedBytes", number(owner->retained_bytes),
		"sharedBlocks", number(owner->shared_blocks), "sharedBytes",
		number(owner->shared_bytes), "sharedWith", label(owner->shared_with), "type",
		label(owner->type), "typeBlocks", number(owner->type_blocks));
}

static json_t *type_row(const struct audit *audit, size_t index)
{
	const struct rootscan_type *type = &audit->types.at[index];

	return json_pack("{so so so so so}", "name", label(type->name), "blocks",
			 number(type->blocks), "bytes", number(type->bytes), "retainedBytes",
			 number(type->retained_bytes), "owner", label(type->owner));
}

static json_t *holder_row(const struct audit *audit, size_t index)
{
	const struct rootscan_holder *holder = &audit->holders.at[index];

	return json_pack("{so so so so so so}", "address", address(holder->address), "size",
			 number(holder->size), "type", label(holder->type), "retainedBlocks",
			 number(holder->retained_blocks), "retainedBytes",
			 number(holder->retained_bytes), "owner", label(holder->owner));
}

static json_t *contents(const struct rootscan_group *group)
{
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	need_memory(stream != NULL);
	if (strcmp(group->shape, "text") == 0 && group->preview_size > 0) {
		fprintf(stream, "\"%.*s\"", (int)group->preview_size, (const char *)group->preview);
	} else {
		for (size_t at = 0; at + sizeof(uint64_t) <= group->preview_size;
		     at += sizeof(uint64_t)) {
			uint64_t word;

			memcpy(&word, group->preview + at, sizeof word);
			fprintf(stream, "%s%#" PRIx64, at ? " " : "", word);
		}
	}
	need_memory(fclose(stream) == 0);
	json_t *value = label(text);

	free(text);
	return value;
}

static json_t *leak_row(const struct audit *audit, size_t index)
{
	const struct rootscan_group *group = &audit->groups.at[index];

	return json_pack("{so so so so so so sb so so}", "type", label(group->type), "shape",
			 label(group->shape), "size", number(group->size), "blocks",
			 number(group->blocks), "bytes", number(group->bytes), "indirectBlocks",
			 number(group->indirect_blocks), "cycle", group->cycle, "address",
			 address(group->address_count ? group->addresses[0] : 0), "contents",
			 contents(group));
}

static json_t *path_row(const struct audit *audit, size_t index)
{
	const struct rootscan_path *path = &audit->paths.at[index];

	return json_pack("{so so so sb so so so so}", "id", number(path->id), "parent",
			 number(path->parent), "owner", number(path->owner), "shared", path->shared,
			 "name", label(path->name), "count", number(path->own_blocks), "blocks",
			 number(path->retained_blocks), "bytes", number(path->retained_bytes));
}

/* Takes the row, and gives its length. Without a "<", nothing in it can end its element. */
static size_t put_row(FILE *stream, const char *list, json_t *fields)
{
	json_t *row = json_pack("[so]", list, fields);
	RS_AUTO_FREE char *text = json_dumps(row, JSON_COMPACT);
	size_t length = 1;

	json_decref(row);
	need_memory(text != NULL);
	for (const char *at = text; *at; at++) {
		const char *piece = *at == '<' ? "\\u003c" : (const char[]){ *at, '\0' };

		fputs_unlocked(piece, stream);
		length += strlen(piece);
	}
	putc_unlocked('\n', stream);
	return length;
}

static void put_data(FILE *stream, const struct audit *audit)
{
	const struct {
		const char *name;
		json_t *(*row)(const struct audit *audit, size_t index);
		size_t count;
		size_t room;
	} lists[] = {
		{ "usage", usage_row, audit->usage.count, TABLE_ROOM / 10 },
		{ "notes", note_row, audit->notes.count, TABLE_ROOM / 2 },
		{ "owners", owner_row, audit->owners.count, TABLE_ROOM },
		{ "types", type_row, audit->types.count, TABLE_ROOM },
		{ "holders", holder_row, audit->holders.count, TABLE_ROOM },
		{ "leaks", leak_row, audit->groups.count, TABLE_ROOM },
		{ "paths", path_row, audit->paths.count, CHART_ROOM },
	};

	for (size_t i = 0; i < RS_COUNT(lists); i++)
		for (size_t row = 0, used = 0; row < lists[i].count && used < lists[i].room; row++)
			used += put_row(stream, lists[i].name, lists[i].row(audit, row));
	put_row(stream, "summary", summary_row(audit));
}

void write_page(FILE *stream, const struct audit *audit)
{
	const char *mark = strstr(page_template, data_mark);

	fwrite(page_template, 1, (size_t)(mark - page_template), stream);
	put_data(stream, audit);
	fputs(mark + strlen(data_mark), stream);
}
