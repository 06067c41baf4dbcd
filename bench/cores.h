/* A file for the cores and recordings of a section, and gcore. */
#pragma once

/* Made on first use, and removed at exit. */
const char *core_file(void);
/* So that no way pays for dropping the pages that the one before has written. */
void core_file_empty(void);
void gcore(const char *pid_text);
