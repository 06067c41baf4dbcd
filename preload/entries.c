/* The library that `leaks --stacks` preloads. Each of its functions passes the call on, and notes
 * in the table who made it. It needs no particular C library, and neither allocates nor has TLS. */
#include "base/util.h"
#include "preload/modules.h"
#include "preload/table.h"
#include "preload/traces.h"

/* .assume.public-calls: a program that frees a block by another name than these does not also
 * allocate by one. Were that false, a block might get the stack of the last one at its address. */
#define C_ENTRIES(ROW)               \
	ROW(allocate, malloc)        \
	ROW(allocate, calloc)        \
	ROW(allocate, memalign)      \
	ROW(allocate, aligned_alloc) \
	ROW(allocate, valloc)        \
	ROW(allocate, pvalloc)       \
	ROW(place, posix_memalign)   \
	ROW(resize, realloc)         \
	ROW(release, free)

/* These call the above, unless an allocator has its own. */
#define OTHER_ENTRIES(ROW)                                \
	ROW(allocate, strdup)                             \
	ROW(allocate, strndup)                            \
	ROW(resize, reallocarray)                         \
	ROW(allocate, _Znwm)                              \
	ROW(allocate, _Znam)                              \
	ROW(allocate, _ZnwmRKSt9nothrow_t)                \
	ROW(allocate, _ZnamRKSt9nothrow_t)                \
	ROW(allocate, _ZnwmSt11align_val_t)               \
	ROW(allocate, _ZnamSt11align_val_t)               \
	ROW(allocate, _ZnwmSt11align_val_tRKSt9nothrow_t) \
	ROW(allocate, _ZnamSt11align_val_tRKSt9nothrow_t) \
	ROW(release, _ZdlPv)                              \
	ROW(release, _ZdaPv)                              \
	ROW(release, _ZdlPvm)                             \
	ROW(release, _ZdaPvm)                             \
	ROW(release, _ZdlPvRKSt9nothrow_t)                \
	ROW(release, _ZdaPvRKSt9nothrow_t)                \
	ROW(release, _ZdlPvSt11align_val_t)               \
	ROW(release, _ZdaPvSt11align_val_t)               \
	ROW(release, _ZdlPvmSt11align_val_t)              \
	ROW(release, _ZdaPvmSt11align_val_t)              \
	ROW(release, _ZdlPvSt11align_val_tRKSt9nothrow_t) \
	ROW(release, _ZdaPvSt11align_val_tRKSt9nothrow_t)

#define ENTRIES(ROW) C_ENTRIES(ROW) OTHER_ENTRIES(ROW)
#define AS_CONSTANT(way, name) ENTRY_##name,
#define AS_TEXT(way, name) #name,

enum entry {
	ENTRIES(AS_CONSTANT) ENTRY_COUNT
};

/* Each has at most three arguments and a result, all in registers. */
typedef void *entry_function(void *first, size_t second, size_t third);

static entry_function *next[ENTRY_COUNT];
static bool watched[ENTRY_COUNT];

/* The loader may allocate before any constructor has run. */
__attribute__((constructor, noinline)) static void start(void)
{
	static const char names[ENTRY_COUNT][40] = { ENTRIES(AS_TEXT) };
	const struct link_map *allocator;

	if (LOAD(&table.magic))
		return;
	module_next_function("malloc", &allocator);
	bool is_libc = module_defines(allocator, "__libc_start_main");

	for (enum entry entry = 0; entry < ENTRY_COUNT; entry++) {
		const struct link_map *definer;

		next[entry] = (entry_function *)module_next_function(names[entry], &definer);
		watched[entry] = entry <= ENTRY_free || (definer == allocator && !is_libc);
		/* A C program may yet load a C++ library, whose `new` we could not tell from
		 * another's. */
		if (!next[entry])
			module_withdraw(names[entry]);
	}
	STORE(&table.magic, RS_BIRTH_TABLE_MAGIC);
}

static inline void note(const void *block, uint32_t trace)
{
	uint32_t *place = block ? table_find(block) : NULL;

	if (block && !place)
		place = table_make(block);
	if (place)
		STORE(place, trace);
}

/* Before the allocator can give the address to another thread. Gives the trace that it had. */
static inline uint32_t forget(const void *block)
{
	uint32_t *place = table_find(block);
	uint32_t trace = place ? LOAD(place) : 0;

	if (trace & RS_TABLE_NAMES_MODULE)
		STORE(&((struct rs_table_module *)table_record(trace - RS_TABLE_NAMES_MODULE))
			       ->unloaded,
		      true);
	if (trace)
		STORE(place, 0);
	return trace;
}

/* An entry jumps to one of these, whose caller is thus the program. Each draft has a scope of its
 * own, or wipe() would be no tail call. */

__attribute__((noinline)) static void *allocate(void *first, size_t second, size_t third,
						enum entry entry)
{
	void *block;
	{
		struct draft draft;

		trace_begin(&draft, __builtin_frame_address(0));
		block = next[entry](first, second, third);
		note(block, trace_end(&draft));
	}
	return wipe(block, USUAL_STACK);
}

__attribute__((noinline)) static void *place(void *result, size_t alignment, size_t size,
					     enum entry entry)
{
	void *error;
	{
		struct draft draft;

		trace_begin(&draft, __builtin_frame_address(0));
		error = next[entry](result, alignment, size);
		if ((int)(intptr_t)error == 0)
			note(*(void **)result, trace_end(&draft));
	}
	return wipe(error, USUAL_STACK);
}

__attribute__((noinline)) static void *resize(void *old, size_t size, size_t factor,
					      enum entry entry)
{
	uint32_t old_trace = forget(old);
	void *block;
	{
		struct draft draft;

		trace_begin(&draft, __builtin_frame_address(0));
		block = next[entry](old, size, factor);
		if (block)
			note(block, trace_end(&draft));
		else if (size != 0 && (entry == ENTRY_realloc || factor != 0))
			note(old, old_trace);
	}
	return wipe(block, USUAL_STACK);
}

__attribute__((noinline)) static void *release(void *block, size_t second, size_t third,
					       enum entry entry)
{
	forget(block);
	return next[entry](block, second, third);
}

typedef void *way_function(void *first, size_t second, size_t third, enum entry entry);

__attribute__((noinline)) static void *start_and_go(void *first, size_t second, size_t third,
						    enum entry entry, way_function *way)
{
	start();
	return watched[entry] ? way(first, second, third, entry)
			      : next[entry](first, second, third);
}

#define AS_FUNCTION(way, name)                                                                \
	__attribute__((visibility("default"))) entry_function our_##name RS_LINKED_AS(#name); \
	void *our_##name(void *first, size_t second, size_t third)                            \
	{                                                                                     \
		if (!LOAD(&table.magic))                                                      \
			return start_and_go(first, second, third, ENTRY_##name, way);         \
		return watched[ENTRY_##name] ? way(first, second, third, ENTRY_##name)        \
					     : next[ENTRY_##name](first, second, third);      \
	}

ENTRIES(AS_FUNCTION)
