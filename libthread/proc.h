/* Reading /proc. Functions that return int give a negative errno value on failure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "arch/arch.h"
#include "base/array.h"
#include "base/cursor.h"

struct rs_tids {
	RS_ARRAY_OF(pid_t);
};

/* The text of a small file. A status file has no bound, but only its list of groups grows. */
struct rs_proc_text {
	char bytes[16384];
	size_t length;
};

/* Opens a formatted path under `dir` for reading. */
int rs_proc_open(int dir, int flags, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Reads until the end of the file or of `size`, and returns the length. */
ssize_t rs_proc_read_all(int fd, void *into, size_t size);

/* Reads a formatted path under `dir`, and ends the text with a NUL. -EFBIG if it was cut short. */
int rs_proc_read(struct rs_proc_text *text, int dir, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The value in a line "key: value", as status and meminfo have them. */
bool rs_proc_field(const struct rs_proc_text *text, const char *key, struct rs_cursor *value);
/* The number that such a value begins with, or `otherwise`. */
uint64_t rs_proc_number(const struct rs_proc_text *text, const char *key, unsigned base,
			uint64_t otherwise);
/* Such a value in kB, as bytes; or 0. */
uint64_t rs_proc_bytes(const struct rs_proc_text *text, const char *key);

/* Whether the real, effective and saved ids under `key` all equal `own`. */
bool rs_proc_ids_are(const struct rs_proc_text *status, const char *key, uint64_t own);
/* 0 without Yama. */
int rs_proc_yama_scope(void);

/* Parses a task's syscall file into a partial context. False if the task is running. */
bool rs_proc_parse_syscall(const struct rs_proc_text *text, struct rs_context *context);

/* In these, `tasks` is an open /proc/PID/task. */
int rs_proc_list_threads(int tasks, struct rs_tids *tids);
size_t rs_proc_count_threads(int tasks);
/* 'R', 'S', 'D', 'Z' and so on; 'X' if the thread is gone. */
char rs_proc_thread_state(int tasks, pid_t tid);
void rs_proc_thread_name(int tasks, pid_t tid, char *name, size_t size);
/* The same from an open file "comm". False if its thread has ended. */
bool rs_proc_read_name(int comm, char *name, size_t size);

static inline bool rs_proc_state_is_dead(char state)
{
	return state == 'Z' || state == 'X';
}

int rs_tid_compare(const void *left, const void *right);
