/* The calls that an interpreter is running, of which the native frames show nothing. */
#pragma once

#include "libheap/heap.h"
#include "libheap/runtimes/probe.h"

struct rs_call {
	pid_t tid;
	uint32_t line;   /* 0 if it has none */
	uint64_t anchor; /* an address in the native frame that runs it */
	const char *function;
	const char *file;
	size_t serial; /* its index when it was found */
};

struct rs_calls {
	RS_ARRAY_OF(struct rs_call); /* by thread, and then innermost first */
	struct rs_map texts;         /* the interpreter's own: what those point into */
};

/* All that it takes to find the calls again, so that a hold need not wait for any symbol. */
struct rs_interpreter_site {
	uint64_t state;   /* the address of the interpreter's own */
	uint32_t version; /* in the interpreter's own terms; 0 if it is one that cannot be read */
	uint32_t runtime; /* its row in runtimes.c */
};

struct rs_interpreter {
	const char *language;
	/* Sets `state` and `version`, if it can be read. */
	void (*find)(struct rs_probe *probe, const struct rs_module *module,
		     struct rs_interpreter_site *site);
	/* Appends the calls of the image's threads. Those of one anchor come innermost first. */
	void (*list_calls)(struct rs_probe *probe, const struct rs_interpreter_site *site,
			   struct rs_calls *calls);
	/* The innermost call at an earlier moment, in a heap that the runtime has read. False
	 * unless that is certain. Its anchor is a frame's `sp`, and its texts last as long as
	 * `memory`, which begins empty. */
	bool (*recall)(const struct rs_heap *heap, const struct rs_trace *trace,
		       const struct rs_frames *frames, struct rs_map *memory, struct rs_call *call);
	const char *loop; /* the native function that runs calls */
};

/* NULL if the process has none. Opens the subject's modules; if that fails, so does the probe. */
const struct rs_interpreter *rs_interpreter_find(struct rs_probe *probe,
						 struct rs_interpreter_site *site);

void rs_calls_list(struct rs_probe *probe, const struct rs_interpreter_site *site,
		   struct rs_calls *calls);
void rs_calls_free(struct rs_calls *calls);
