#include "cli/show/audit.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/status.h"

enum {
	MOST_GROUPS = 1000
};

static const void *keep_bytes(struct audit *audit, const void *bytes, size_t size)
{
	char *copy = malloc(size + 1);

	need_memory(copy && rs_array_push(&audit->strings, copy));
	return size ? memcpy(copy, bytes, size) : copy;
}

const char *audit_keep(struct audit *audit, const char *text)
{
	return keep_bytes(audit, text, strlen(text) + 1);
}

static void take_group(struct audit *audit, struct rootscan_group group)
{
	if (audit->group_count++ >= MOST_GROUPS)
		return;
	group.shape = audit_keep(audit, group.shape);
	group.type = audit_keep(audit, group.type);
	group.suppression = audit_keep(audit, group.suppression);
	group.addresses =
		keep_bytes(audit, group.addresses, group.address_count * sizeof *group.addresses);
	group.preview = keep_bytes(audit, group.preview, group.preview_size);
	group.cycle_members = keep_bytes(audit, group.cycle_members,
					 group.cycle_member_count * sizeof *group.cycle_members);
	need_memory(rs_array_push(&audit->groups, group));
}

static void take_owner(struct audit *audit, struct rootscan_owner owner)
{
	owner.name = audit_keep(audit, owner.name);
	owner.module = audit_keep(audit, owner.module);
	owner.shared_with = audit_keep(audit, owner.shared_with);
	owner.type = audit_keep(audit, owner.type);
	need_memory(rs_array_push(&audit->owners, owner));
}

static void take_summary(struct audit *audit, const struct rootscan_summary *summary)
{
	struct rootscan_summary *kept = &audit->summary;
	const char **texts[] = { &kept->name,      &kept->snapshot,       &kept->kernel,
				 &kept->allocator, &kept->origin,         &kept->content_hash,
				 &kept->runtime,   &kept->unchecked_heaps };

	*kept = *summary;
	for (size_t i = 0; i < RS_COUNT(texts); i++)
		*texts[i] = audit_keep(audit, *texts[i]);
}

void audit_take(struct audit *audit, const struct rootscan_record *record)
{
	if (record->type == ROOTSCAN_RECORD_USAGE) {
		struct rootscan_usage usage = *record->usage;

		usage.kind = audit_keep(audit, usage.kind);
		need_memory(rs_array_push(&audit->usage, usage));
	} else if (record->type == ROOTSCAN_RECORD_OWNER) {
		take_owner(audit, *record->owner);
	} else if (record->type == ROOTSCAN_RECORD_TYPE) {
		struct rootscan_type type = *record->block_type;

		type.name = audit_keep(audit, type.name);
		type.owner = audit_keep(audit, type.owner);
		need_memory(rs_array_push(&audit->types, type));
	} else if (record->type == ROOTSCAN_RECORD_HOLDER) {
		struct rootscan_holder holder = *record->holder;

		holder.type = audit_keep(audit, holder.type);
		holder.owner = audit_keep(audit, holder.owner);
		need_memory(rs_array_push(&audit->holders, holder));
	} else if (record->type == ROOTSCAN_RECORD_PATH) {
		struct rootscan_path path = *record->path;

		path.name = audit_keep(audit, path.name);
		need_memory(rs_array_push(&audit->paths, path));
	} else if (record->type == ROOTSCAN_RECORD_GROUP) {
		take_group(audit, *record->group);
	} else if (record->type == ROOTSCAN_RECORD_NOTE) {
		struct rootscan_note note = *record->note;

		note.code = audit_keep(audit, note.code);
		note.message = audit_keep(audit, note.message);
		need_memory(rs_array_push(&audit->notes, note));
	} else if (record->type == ROOTSCAN_RECORD_SUMMARY) {
		take_summary(audit, record->summary);
	}
}

void audit_free(struct audit *audit)
{
	for (size_t i = 0; i < audit->strings.count; i++)
		free(audit->strings.at[i]);
	rs_array_free(&audit->strings);
	rs_array_free(&audit->usage);
	rs_array_free(&audit->owners);
	rs_array_free(&audit->types);
	rs_array_free(&audit->holders);
	rs_array_free(&audit->paths);
	rs_array_free(&audit->notes);
	rs_array_free(&audit->groups);
}

char *owner_title(const struct rootscan_owner *owner)
{
	char *title = NULL;
	int length;

	if (*owner->module && strstr(owner->name, "+0x"))
		length = asprintf(&title, "%s (global without a symbol)", owner->name);
	else if (*owner->module)
		length =
			asprintf(&title, "%s (global in %s)", owner->name, basename(owner->module));
	else if (owner->tid)
		length = asprintf(&title, "%s (thread %d)", owner->name, owner->tid);
	else
		length = asprintf(&title, "%s", owner->name);
	need_memory(length >= 0);
	return title;
}

const char *usage_meaning(const char *kind)
{
	static const char *const meanings[][2] = {
		{ "reachable", "blocks that the program can still reach" },
		{ "leaked", "blocks that it has lost" },
		{ "cached", "freed, and kept in the allocator's caches" },
		{ "free", "freed, but not given back to the kernel" },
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
