/* The whole answer about a heap, kept so that it can be shown in any order and in several forms. */
#pragma once

#include "cli/show/copies.h"

/* A zeroed one is empty. The lists keep the answer's order, and last until it is freed. */
struct audit {
	struct {
		RS_ARRAY_OF(struct rootscan_finding);
	} findings;
	struct {
		RS_ARRAY_OF(struct rootscan_usage);
	} usage;
	struct {
		RS_ARRAY_OF(struct rootscan_owner);
	} owners;
	struct {
		RS_ARRAY_OF(struct rootscan_type);
	} types;
	struct {
		RS_ARRAY_OF(struct rootscan_holder);
	} holders;
	struct {
		RS_ARRAY_OF(struct rootscan_path);
	} paths;
	struct notes notes;
	struct rootscan_summary summary;
	/* From a further answer about leaks: the largest groups, and how many there are. */
	struct {
		RS_ARRAY_OF(struct rootscan_group);
	} groups;
	uint64_t group_count;
	const char *target; /* as the user named it; not owned */
	struct copies copies;
};

/* For struct question, with a struct audit. */
void audit_take(const struct rootscan_record *record, void *view);
void audit_free(struct audit *audit);

/* "order_cache (global in libshop.so)". The caller frees it. */
char *owner_title(const struct rootscan_owner *owner);
/* What a kind of usage is, in a few words. */
const char *usage_meaning(const char *kind);
