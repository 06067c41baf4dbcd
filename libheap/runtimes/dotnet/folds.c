#include "libheap/runtimes/dotnet/folds.h"

#include <string.h>

#include "base/util.h"

#define GENERIC "System.Collections.Generic."
#define CONCURRENT "System.Collections.Concurrent."
#define IMMUTABLE "System.Collections.Immutable."

#define CONTAINER(name, parts, count, vacant)      \
	{                                          \
		name, RS_DN_CONTAINER, .fields = { \
			[RS_DN_PART] = (parts),    \
			[RS_DN_COUNT] = (count),   \
			[RS_DN_VACANT] = (vacant)  \
		}                                  \
	}
#define LIST(name)                                                                               \
	{                                                                                        \
		name, RS_DN_LIST, .fields = { [RS_DN_PART] = "_items", [RS_DN_COUNT] = "_size" } \
	}
#define SEGMENTED(name)                            \
	{                                          \
		name, RS_DN_CONTAINER, .fields = { \
			[RS_DN_PART] = "_head",    \
			[RS_DN_CURSOR] = "_tail"   \
		}                                  \
	}
#define INNER(name, parts, key, entry)          \
	{                                       \
		name, RS_DN_INNER, .fields = {  \
			[RS_DN_PART] = (parts), \
			[RS_DN_KEY] = (key),    \
			[RS_DN_ENTRY] = (entry) \
		}                               \
	}
#define RING(name, parts, first, end)             \
	{                                         \
		name, RS_DN_INNER, .fields = {    \
			[RS_DN_PART] = (parts),   \
			[RS_DN_VACANT] = (first), \
			[RS_DN_COUNT] = (end)     \
		}                                 \
	}
#define BRANCH(name, key, entry)                       \
	{                                              \
		name, RS_DN_INNER, .fields = {         \
			[RS_DN_PART] = "_left _right", \
			[RS_DN_HEIGHT] = "_height",    \
			[RS_DN_KEY] = (key),           \
			[RS_DN_ENTRY] = (entry)        \
		}                                      \
	}

/* LinkedList is left out, since programs hold its nodes themselves. */
static const struct rs_dn_fold folds[] = {
	LIST(GENERIC "List`1"),
	CONTAINER(GENERIC "Stack`1", "_array", "_size", NULL),
	CONTAINER(GENERIC "Queue`1", "_array", "_size", NULL),
	CONTAINER(GENERIC "Deque`1", "_array", "_size", NULL),
	CONTAINER(GENERIC "PriorityQueue`2", "_nodes", "_size", NULL),
	CONTAINER(GENERIC "SortedList`2", "keys values", "_size", NULL),
	CONTAINER(GENERIC "Dictionary`2", "_buckets _entries", "_count", "_freeCount"),
	INNER(GENERIC "Dictionary`2+Entry", NULL, "key", "value"),
	CONTAINER(GENERIC "HashSet`1", "_buckets _entries", "_count", "_freeCount"),
	INNER(GENERIC "HashSet`1+Entry", NULL, NULL, "Value"),
	CONTAINER(GENERIC "OrderedDictionary`2", "_buckets _entries", "_count", NULL),
	INNER(GENERIC "OrderedDictionary`2+Entry", NULL, "Key", "Value"),
	CONTAINER(GENERIC "SortedDictionary`2", "_set", NULL, NULL),
	CONTAINER(GENERIC "SortedSet`1", "root", "count", NULL),
	INNER(GENERIC "SortedSet`1+Node", "Left Right", NULL, "Item"),
	CONTAINER(CONCURRENT "ConcurrentDictionary`2", "_tables", NULL, NULL),
	INNER(CONCURRENT "ConcurrentDictionary`2+Tables", "_buckets", NULL, NULL),
	INNER(CONCURRENT "ConcurrentDictionary`2+VolatileNode", "_node", NULL, NULL),
	INNER(CONCURRENT "ConcurrentDictionary`2+Node", "_next", "_key", "_value"),
	SEGMENTED(CONCURRENT "SingleProducerSingleConsumerQueue`1"),
	INNER(CONCURRENT "SingleProducerSingleConsumerQueue`1+Segment", "_array _next", NULL, NULL),
	RING(CONCURRENT "SingleProducerSingleConsumerQueue`1+SegmentState", NULL, "_first",
	     "_last"),
	SEGMENTED(CONCURRENT "ConcurrentQueue`1"),
	INNER(CONCURRENT "ConcurrentQueueSegment`1", "_slots _nextSegment", NULL, NULL),
	{ CONCURRENT "ConcurrentQueueSegment`1+Slot", RS_DN_INNER,
	  .fields = { [RS_DN_ENTRY] = "Item", [RS_DN_TURN] = "SequenceNumber" } },
	CONTAINER(CONCURRENT "ConcurrentStack`1", "_head", NULL, NULL),
	INNER(CONCURRENT "ConcurrentStack`1+Node", "_next", NULL, "_value"),
	CONTAINER(CONCURRENT "ConcurrentBag`1", "_workStealingQueues", NULL, NULL),
	RING(CONCURRENT "ConcurrentBag`1+WorkStealingQueue", "_array _nextQueue", "_headIndex",
	     "_tailIndex"),
	CONTAINER(IMMUTABLE "ImmutableList`1", "_root", NULL, NULL),
	BRANCH(IMMUTABLE "ImmutableList`1+Node", NULL, "_key"),
	CONTAINER(IMMUTABLE "ImmutableSortedSet`1", "_root", NULL, NULL),
	BRANCH(IMMUTABLE "ImmutableSortedSet`1+Node", NULL, "_key"),
	CONTAINER(IMMUTABLE "ImmutableSortedDictionary`2", "_root", "_count", NULL),
	BRANCH(IMMUTABLE "ImmutableSortedDictionary`2+Node", "_key", "_value"),
	CONTAINER(IMMUTABLE "ImmutableDictionary`2", "_root", "_count", NULL),
	INNER(IMMUTABLE "ImmutableDictionary`2+HashBucket", "_additionalElements", NULL,
	      "_firstValue"),
	CONTAINER(IMMUTABLE "ImmutableHashSet`1", "_root", "_count", NULL),
	INNER(IMMUTABLE "ImmutableHashSet`1+HashBucket", "_additionalElements", NULL,
	      "_firstValue"),
	BRANCH(IMMUTABLE "SortedInt32KeyNode`1", NULL, NULL),
	LIST("System.Collections.ArrayList"),
	CONTAINER("System.Collections.Hashtable", "_buckets", "_count", NULL),
	INNER("System.Collections.Hashtable+Bucket", NULL, "key", "val"),
	{ "System.MulticastDelegate", RS_DN_DELEGATE, .fields[RS_DN_PART] = "_invocationList" },
	{ "System.Delegate", .renamed = "_target", .as = ".Target" },
	{ "System.Threading.Tasks.Task", .renamed = "m_continuationObject", .as = ".<awaiter>" },
	{ "System.Runtime.CompilerServices.AsyncTaskMethodBuilder`1+AsyncStateMachineBox`1",
	  .renamed = "StateMachine", .as = "" },
};

const struct rs_dn_fold *rs_dn_fold_of(const char *type)
{
	static const struct rs_dn_fold none;

	for (size_t i = 0; i < RS_COUNT(folds); i++)
		if (strcmp(type, folds[i].type) == 0)
			return &folds[i];
	return &none;
}

static bool is_among(const char *names, const char *name)
{
	for (size_t length; names && *names; names += length + (names[length] == ' '))
		if ((length = strcspn(names, " ")) == strlen(name) &&
		    strncmp(names, name, length) == 0)
			return true;
	return false;
}

enum rs_dn_use rs_dn_use_of(const struct rs_dn_fold *fold, const char *field)
{
	for (int use = 0; use < RS_DN_USES; use++)
		if (is_among(fold->fields[use], field))
			return (enum rs_dn_use)use;
	return RS_DN_PLAIN;
}
