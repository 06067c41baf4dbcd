/* Suppression files: reading them, and adding rules to one. Each function reports its failure. */
#pragma once

#include "base/array.h"
#include "cli/arguments/options.h"
#include "cli/files/new_file.h"
#include "cli/output/status.h"
#include "rootscan.h"

/* Text that grows. `at` is NULL until something is appended, and then ends with a NUL. */
struct rules {
	RS_ARRAY_OF(char);
};

/* Checks these files, and appends all of them or none. */
enum exit_status rules_read(struct rootscan_client *client, const struct words *paths,
			    struct rules *rules);

/* Appends the rule that matches the group, and a comment on it. */
void rules_add_group(struct rules *rules, const struct rootscan_group *group);

/* Finds out, before a process is stopped, what would keep rules_write() from working. */
enum exit_status rules_check_destination(struct rootscan_client *client,
					 const struct new_file *file);

/* Adds the rules that the file lacks, all or none, and keeps what it has. */
enum exit_status rules_write(struct rootscan_client *client, struct new_file *file,
			     const struct rules *rules, size_t *added);
