/* The page: cli/show/formats/page/, with the audit's records in it as JSON Lines. */
#include <inttypes.h>
#include <string.h>

#include "cli/output/jsonl.h"
#include "cli/show/formats/formats.h"
#include "cli/show/json.h"
#include "protocol/records.h"

/* mk/formats.mk puts the page's files together. */
__asm__(".pushsection .rodata\n"
	"page_template: .incbin \"heap-page.html\"\n"
	".byte 0\n"
	".popsection");
extern const char page_template[] __attribute__((visibility("hidden")));

static const char data_mark[] = "@DATA@";

/* A list ends with the row that fills its room, so that no heap makes a page of 5 MB. */
enum {
	FINDING_ROOM = 100 * 1000,
	TABLE_ROOM = 400 * 1000,
	CHART_ROOM = 2800 * 1000,
	MOST_EVIDENCE = 24, /* lines of one finding */
};

static void put_contents(const struct rootscan_group *group)
{
	RS_AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = must_get(open_memstream(&text, &size));
	bool cut = group->preview_size > 0 && group->preview_size < group->size;

	if (strcmp(group->shape, "text") == 0 && group->preview_size > 0) {
		fprintf(stream, "\"%.*s\"", (int)group->preview_size, (const char *)group->preview);
		cut &= !memchr(group->preview, '\0', group->preview_size);
	} else {
		for (size_t at = 0; at + sizeof(uint64_t) <= group->preview_size;
		     at += sizeof(uint64_t)) {
			uint64_t word;

			memcpy(&word, group->preview + at, sizeof word);
			fprintf(stream, "%s%#" PRIx64, at ? " " : "", word);
		}
	}
	if (cut)
		fputs("...", stream);
	need_memory(fclose(stream) == 0);
	jsonl_string("contents", text);
}

/* A label has no line breaks, so each line is a field. */
static void put_evidence(const char *evidence)
{
	RS_AUTO_FREE char *lines = must_get(strdup(evidence));
	char *rest = lines;

	jsonl_begin_object("lines");
	for (size_t number = 0; *evidence && rest && number < MOST_EVIDENCE; number++) {
		RS_AUTO_FREE char *key = formatted("%zu", number);

		jsonl_string(key, strsep(&rest, "\n"));
	}
	if (*evidence && rest)
		jsonl_string("cut", "...");
	jsonl_end_object();
}

/* A page is passed on, so it gets no more of the process than it shows. */
static void put_record(uint32_t type, const void *body)
{
	if (type == ROOTSCAN_RECORD_OWNER) {
		struct rootscan_owner owner = *(const struct rootscan_owner *)body;

		owner.module = basename(owner.module);
		show_json_begin(type, &owner);
	} else if (type == ROOTSCAN_RECORD_GROUP) {
		struct rootscan_group group = *(const struct rootscan_group *)body;

		group.address_count = rs_min(group.address_count, 1);
		group.preview_size = group.cycle_member_count = 0;
		group.suppression = "";
		show_json_begin(type, &group);
		jsonl_string("name", group.name);
		put_contents(body);
	} else if (type == ROOTSCAN_RECORD_FINDING) {
		struct rootscan_finding finding = *(const struct rootscan_finding *)body;
		const char *evidence = finding.evidence;

		finding.evidence = "";
		show_json_begin(type, &finding);
		put_evidence(evidence);
	} else {
		show_json_begin(type, body);
	}
	if (type == ROOTSCAN_RECORD_USAGE)
		jsonl_string("meaning", usage_meaning(((const struct rootscan_usage *)body)->kind));
	jsonl_end();
}

static void put_list(FILE *stream, uint32_t type, const void *bodies, size_t count, long room)
{
	long end = ftell(stream) + room;

	for (size_t i = 0; i < count && ftell(stream) < end; i++)
		put_record(type, (const char *)bodies + i * rs_record_table(type)->size);
}

static void put_data(FILE *stream, const struct audit *audit)
{
	jsonl_embed(stream);
	put_list(stream, ROOTSCAN_RECORD_FINDING, audit->findings.at, audit->findings.count,
		 FINDING_ROOM);
	put_list(stream, ROOTSCAN_RECORD_USAGE, audit->usage.at, audit->usage.count,
		 TABLE_ROOM / 10);
	put_list(stream, ROOTSCAN_RECORD_NOTE, audit->notes.at, audit->notes.count, TABLE_ROOM / 2);
	put_list(stream, ROOTSCAN_RECORD_OWNER, audit->owners.at, audit->owners.count, TABLE_ROOM);
	put_list(stream, ROOTSCAN_RECORD_TYPE, audit->types.at, audit->types.count, TABLE_ROOM);
	put_list(stream, ROOTSCAN_RECORD_HOLDER, audit->holders.at, audit->holders.count,
		 TABLE_ROOM);
	put_list(stream, ROOTSCAN_RECORD_GROUP, audit->groups.at, audit->groups.count, TABLE_ROOM);
	put_list(stream, ROOTSCAN_RECORD_PATH, audit->paths.at, audit->paths.count, CHART_ROOM);
	show_json_begin(ROOTSCAN_RECORD_SUMMARY, &audit->summary);
	jsonl_string("target", audit->target);
	jsonl_number("leak_groups", audit->group_count);
	jsonl_number("finding_count", audit->findings.count);
	jsonl_number("note_count", audit->notes.count);
	jsonl_string("version", ROOTSCAN_VERSION);
	jsonl_end();
	jsonl_embed(NULL);
}

void write_page(FILE *stream, const struct audit *audit)
{
	const char *mark = strstr(page_template, data_mark);

	fwrite(page_template, 1, (size_t)(mark - page_template), stream);
	put_data(stream, audit);
	fputs(mark + strlen(data_mark), stream);
}
