/* What to change, for each of the ways in which Python programs keep too much. */
#include <stdio.h>

#include "libheap/runtimes/cpython/names.h"

/* The first that fits is given. */
static const struct habit {
	const char *in_path; /* or NULL */
	const char *type;    /* among those on the path, or NULL */
	const char *before;  /* the path */
	const char *after;
} habits[] = {
	{ NULL, "functools._lru_cache_wrapper", "",
	  " is a cache of results. Give lru_cache a smaller maxsize, or call cache_clear(). On a "
	  "method it also keeps every self." },
	{ "defaults__.", NULL, "",
	  " is a default argument, which all calls share. Make the default None, and create the "
	  "value in the function." },
	{ ".handlers", "logging.", "Something calls addHandler for ",
	  " again and again. Call it once at the start, or call removeHandler when done." },
	{ ".loggerDict", NULL, "",
	  " keeps every logger for good. Give getLogger fixed names, and pass what varies in "
	  "`extra` or a LoggerAdapter." },
	{ NULL, "queue.", "If ",
	  " keeps growing, its consumers are slower than its producers, or have ended. Give the "
	  "queue a maxsize." },
	{ NULL, "asyncio.queues.", "If ",
	  " keeps growing, its consumers are slower than its producers, or have ended. Give the "
	  "queue a maxsize." },
	{ NULL, "method", "Each bound method in ",
	  " keeps its object alive. Remove it when the object is done with, or store a "
	  "weakref.WeakMethod." },
	{ NULL, "collections.deque", "If this keeps growing, find what appends to ",
	  ": pop what is done with, or give the deque a maxlen." },
	{ NULL, "collections.defaultdict", "If this keeps growing, find what adds to ",
	  ": delete what is done with, or set a limit. Even reading a missing key adds to a "
	  "defaultdict." },
	{ NULL, NULL, "If this keeps growing, find what adds to ",
	  ": remove each entry when it is done with (del, pop, clear), set a limit, or hold them "
	  "by weakref." },
};

/* Only the entries and what holds them count: far above, a type says little of the mistake. */
static bool is_near(const char *const *way, const char *type)
{
	enum {
		NEAR = 4
	};
	size_t length = strlen(type) + (type[strlen(type) - 1] != '.');

	for (size_t i = 0; i < NEAR && way[i]; i++)
		if (strncmp(way[i], type, length) == 0)
			return true;
	return false;
}

static bool is_in_many_calls(const struct rs_hoard *hoard)
{
	const struct rs_owner *owner = hoard->owner;

	return owner->function && owner->tid == 0 && owner->count >= RS_PY_MANY_CALLS &&
	       strcmp(hoard->path, owner->name) == 0;
}

void rs_py_advise(const struct rs_hoard *hoard, char *text, size_t size)
{
	const struct habit *habit = habits;

	while ((habit->in_path && !strstr(hoard->path, habit->in_path)) ||
	       (habit->type && !is_near(hoard->way, habit->type)))
		habit++;
	if (is_in_many_calls(hoard))
		snprintf(
			text, size,
			"If these calls of %s keep piling up, find what they wait for: give that a "
			"timeout, cancel their tasks, or limit how many are started.",
			hoard->owner->function);
	else if (strstr(hoard->bulk, ".__traceback__.") && strstr(hoard->bulk, ".<"))
		snprintf(text, size,
			 "An exception in %s keeps its traceback, and so the variables of every "
			 "call "
			 "that it passed. Store traceback.format_exception(error) instead, or "
			 "error.with_traceback(None).",
			 hoard->path);
	else if (hoard->roomy)
		snprintf(text, size,
			 "Deleting entries does not shrink %s. Replace it by a copy, or call "
			 "clear() "
			 "when it is empty.",
			 hoard->path);
	else if (!hoard->many && !habit->in_path && habit != habits)
		snprintf(text, size,
			 "Find where %s is made or grown: let go of it when it is done with (del, "
			 "or "
			 "set it to None), or set a limit to its size.",
			 hoard->path);
	else
		snprintf(text, size, "%s%s%s", habit->before, hoard->path, habit->after);
}
