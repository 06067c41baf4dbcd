/* What to change, for each of the ways in which .NET programs keep too much. */
#include <stdio.h>

#include "libheap/graph/owners.h"
#include "libheap/runtimes/dotnet/names.h"

enum clue {
	IN_OWNER,     /* its name begins so, and it holds the entries itself */
	IN_BULK,      /* the path to most of the memory has it */
	BELOW_PATH,   /* it has it past the finding's path */
	AFTER_PATH,   /* that path goes on so from the finding's */
	IN_DELEGATE,  /* likewise, and the entries are the handlers of a delegate */
	INTERNED,     /* it is the finding's path, and the entries are strings */
	AMONG_ENTRIES /* the name of their type, or of what holds them, begins so */
};

#define SLOW_CONSUMERS                                                                       \
	" keeps growing, its consumers are slower than its producers, or have ended. Use a " \
	"bounded Channel."

/* The first that fits is given. */
static const struct habit {
	enum clue clue;
	const char *text;
	const char *before; /* the path */
	const char *after;
} habits[] = {
	{ IN_OWNER, RS_DN_FINALIZER_QUEUE, "If the ",
	  " keeps growing, a finalizer is blocked or slow: see the thread \".NET Finalizer\" in "
	  "`rootscan threads`. Dispose these objects, so that they need none." },
	{ INTERNED, RS_DN_HANDLES "(Normal)", "",
	  " keeps each string that was given to string.Intern, for good. Use a dictionary of your "
	  "own with a limit, or else find the GCHandle.Alloc for these." },
	{ IN_OWNER, RS_DN_HANDLES, "If ",
	  " keeps growing, find the GCHandle.Alloc or Memory.Pin for these, and call Free or "
	  "Dispose on every path." },
	{ IN_OWNER, "System.Threading.TimerQueue", "",
	  " keeps each timer that is running, and all that its callback uses. Dispose the Timer or "
	  "the CancellationTokenSource, or cancel the Task.Delay." },
	{ IN_OWNER, "System.Threading.ThreadPool", "If ",
	  " keeps growing, the thread pool is starved: see in `rootscan threads` what blocks its "
	  "workers, and await that instead. Or start less work at once." },
	{ IN_OWNER, "System.Buffers.", "",
	  " keeps arrays that were given back to a pool, until a full collection finds them idle. "
	  "Rent smaller ones, or use ArrayPool.Create with a limit." },
	{ IN_BULK, "._registrations.", "",
	  " keeps what was registered with a token that lives long. Dispose each "
	  "CancellationTokenRegistration, and each linked CancellationTokenSource." },
	{ IN_DELEGATE, "[].Target", "Each handler of ",
	  " keeps its object alive. Remove the handler (-=) when the object is done with, as in "
	  "its Dispose." },
	{ AMONG_ENTRIES, "async ", "If these calls keep piling up in ",
	  ", they await what never comes. Complete or cancel that, or give it a timeout "
	  "(WaitAsync)." },
	{ BELOW_PATH, ".<awaiter>", "Calls await the tasks in ",
	  ", and keep their variables until then. Complete or cancel each task, and remove it." },
	{ AFTER_PATH, "[]" RS_DN_DEPENDENT_STEP,
	  "A ConditionalWeakTable keeps data for each entry of ",
	  ". Remove that from the table, or let go of the entries." },
	{ AMONG_ENTRIES, "CacheEntry", "",
	  " keeps each entry until it expires. Give the entries an expiration, or the MemoryCache "
	  "a SizeLimit." },
	{ AMONG_ENTRIES, "ConcurrentQueue<", "If ", SLOW_CONSUMERS },
	{ AMONG_ENTRIES, "SingleProducerSingleConsumerQueue<", "If ", SLOW_CONSUMERS },
};

/* Whether the name of one of the innermost types, from `first` on, begins with `text`. */
static bool is_near(const struct rs_hoard *hoard, size_t first, const char *text)
{
	enum {
		NEAR = 3
	};

	for (size_t i = first; i < NEAR && hoard->way[i]; i++)
		if (RS_BEGINS(hoard->way[i], text))
			return true;
	return false;
}

static bool fits(const struct habit *habit, const struct rs_hoard *hoard)
{
	const char *below =
		RS_BEGINS(hoard->bulk, hoard->path) ? hoard->bulk + strlen(hoard->path) : "";
	const char *entry = hoard->way[0] ? hoard->way[0] : "";

	switch (habit->clue) {
	case IN_OWNER:
		return RS_BEGINS(hoard->owner->name, habit->text) &&
		       !strstr(hoard->path, RS_DN_DETOUR);
	case IN_BULK:
		return strstr(hoard->bulk, habit->text) != NULL;
	case BELOW_PATH:
		return strstr(below, habit->text) != NULL;
	case AFTER_PATH:
		return RS_BEGINS(below, habit->text);
	case IN_DELEGATE:
		return RS_BEGINS(below, habit->text) && is_near(hoard, 1, entry);
	case INTERNED:
		return strcmp(hoard->path, habit->text) == 0 && strcmp(entry, "string") == 0;
	default:
		return is_near(hoard, 0, habit->text);
	}
}

void rs_dn_advise(const struct rs_hoard *hoard, char *text, size_t size)
{
	const struct habit *habit = habits;

	while (habit < habits + RS_COUNT(habits) && !fits(habit, hoard))
		habit++;
	if (hoard->roomy)
		snprintf(text, size,
			 "Remove and Clear do not shrink %s. Call TrimExcess when it has shrunk, "
			 "or replace it by a new one.",
			 hoard->path);
	else if (habit < habits + RS_COUNT(habits))
		snprintf(text, size, "%s%s%s", habit->before, hoard->path, habit->after);
	else if (hoard->many)
		snprintf(text, size,
			 "If this keeps growing, find what adds to %s: remove each entry when it "
			 "is done with, or set a limit.",
			 hoard->path);
	else
		snprintf(text, size,
			 "Find where %s is made or grown: let go of it when it is done with "
			 "(Dispose, or set it to null), or set a limit to its size.",
			 hoard->path);
}

const char *rs_dn_garbage_advice(const struct rs_heap *heap)
{
	(void)heap;
	return "This is no leak: a later collection frees it. Dispose what holds native memory, "
	       "and take large arrays from an ArrayPool. To collect sooner, lower "
	       "DOTNET_GCgen0size, or set DOTNET_GCHeapHardLimit.";
}
