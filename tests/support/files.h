/* The files that tests use. */
#pragma once

/* A file of the build that this test belongs to, such as "rootscan". */
const char *build_path(const char *name);

/* The program built from tests/targets/NAME.c; from the folder TEST_TARGETS if that is set. */
const char *target_path(const char *name);

/* A new, empty folder, removed with its contents after the test. */
const char *temporary_folder(void);

/* All that is left to read, with a NUL appended. */
char *read_to_end(int fd);
char *read_file(const char *path);
void write_file(const char *path, const char *text);
