#include "cli/commands/table.h"

/* clang-format off */
#define COMMANDS(ROW) \
	ROW(leaks_command) \
	ROW(heap_command) \
	ROW(blame_command) \
	ROW(why_command) \
	ROW(show_command) \
	ROW(threads_command) \
	ROW(roots_command) \
	ROW(gcinfo_command) \
	ROW(record_command) \
	ROW(replay_command) \
	ROW(diff_command) \
	ROW(watch_command) \
	ROW(doctor_command)
/* clang-format on */

#define DECLARE(name) extern const struct command name;
#define LIST(name) &(name),

COMMANDS(DECLARE)

const struct command *const all_commands[] = { COMMANDS(LIST) NULL };
