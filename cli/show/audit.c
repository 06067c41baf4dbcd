#include "cli/show/audit.h"

#include <string.h>

#include "base/util.h"
#include "cli/output/status.h"

enum {
	MOST_GROUPS = 1000
};

void audit_take(const struct rootscan_record *record, void *view)
{
	struct audit *audit = view;
	struct copies *copies = &audit->copies;

	if (record->type == ROOTSCAN_RECORD_FINDING)
		copies_push(copies, &audit->findings, record);
	else if (record->type == ROOTSCAN_RECORD_USAGE)
		copies_push(copies, &audit->usage, record);
	else if (record->type == ROOTSCAN_RECORD_OWNER)
		copies_push(copies, &audit->owners, record);
	else if (record->type == ROOTSCAN_RECORD_TYPE)
		copies_push(copies, &audit->types, record);
	else if (record->type == ROOTSCAN_RECORD_HOLDER)
		copies_push(copies, &audit->holders, record);
	else if (record->type == ROOTSCAN_RECORD_PATH)
		copies_push(copies, &audit->paths, record);
	else if (record->type == ROOTSCAN_RECORD_GROUP && audit->group_count++ < MOST_GROUPS)
		copies_push(copies, &audit->groups, record);
	else if (record->type == ROOTSCAN_RECORD_NOTE)
		copies_push(copies, &audit->notes, record);
	else if (record->type == ROOTSCAN_RECORD_SUMMARY)
		audit->summary = *(const struct rootscan_summary *)copies_keep(copies, record);
}

void audit_free(struct audit *audit)
{
	rs_array_free(&audit->findings);
	rs_array_free(&audit->usage);
	rs_array_free(&audit->owners);
	rs_array_free(&audit->types);
	rs_array_free(&audit->holders);
	rs_array_free(&audit->paths);
	rs_array_free(&audit->notes);
	rs_array_free(&audit->groups);
	copies_free(&audit->copies);
}

char *owner_title(const struct rootscan_owner *owner)
{
	if (*owner->module && strstr(owner->name, "+0x"))
		return formatted("%s (global without a symbol)", owner->name);
	if (*owner->module && owner->source == ROOTSCAN_SOURCE_TLS)
		return formatted("%s (thread-local in %s, thread %d)", owner->name,
				 basename(owner->module), owner->tid);
	if (*owner->module)
		return formatted("%s (global in %s)", owner->name, basename(owner->module));
	if (*owner->function && !owner->tid)
		return formatted("%s (local of %s)", owner->name, owner->function);
	if (*owner->function && !RS_BEGINS(owner->name, "a local of "))
		return formatted("%s (local of %s, thread %d)", owner->name, owner->function,
				 owner->tid);
	return owner->tid ? formatted("%s (thread %d)", owner->name, owner->tid)
			  : formatted("%s", owner->name);
}

const char *usage_meaning(const char *kind)
{
	static const char *const meanings[][2] = {
		{ "reachable", "blocks that the program can still reach" },
		{ "leaked", "blocks that it has lost" },
		{ "garbage", "blocks that wait for the collector" },
		{ "cached", "freed, and kept in the allocator's caches" },
		{ "free", "freed, but not given back to the kernel" },
		{ "committed", "kept by the collector for objects to come" },
		{ "metadata", "the allocator's headers and tables" },
		{ "stacks", "of threads, with their local storage" },
		{ "globals", "written data of the program and its libraries" },
		{ "mappings", "memory that the program mapped itself" },
		{ "shared", "shared memory" },
		{ "files", "code and other mapped files" },
	};

	for (size_t i = 0; i < RS_COUNT(meanings); i++)
		if (strcmp(meanings[i][0], kind) == 0)
			return meanings[i][1];
	return "";
}
