#include "cli/show/names.h"

#include "base/util.h"
#include "rootscan.h"

/* A newer library may know more constants. */
#define NAME_IN(names, index) ((index) < RS_COUNT(names) ? (names)[index] : "unknown")

const char *stack_kind_name(uint32_t kind)
{
	static const char *const names[] = {
		[ROOTSCAN_STACK_MAIN] = "main",     [ROOTSCAN_STACK_PTHREAD] = "pthread",
		[ROOTSCAN_STACK_SIGNAL] = "signal", [ROOTSCAN_STACK_FIBER] = "fiber",
		[ROOTSCAN_STACK_GIVEN] = "given",
	};

	return NAME_IN(names, kind);
}

const char *source_name(uint32_t source)
{
	static const char *const names[] = {
		[ROOTSCAN_SOURCE_REGISTER] = "register",
		[ROOTSCAN_SOURCE_STACK] = "stack",
		[ROOTSCAN_SOURCE_TLS] = "tls",
		[ROOTSCAN_SOURCE_KEY] = "key",
		[ROOTSCAN_SOURCE_GLOBAL] = "global",
		[ROOTSCAN_SOURCE_MAPPING] = "mapping",
		[ROOTSCAN_SOURCE_HANDLE] = "handle",
		[ROOTSCAN_SOURCE_FINALIZER] = "finalizer",
		[ROOTSCAN_SOURCE_DEPENDENT] = "dependent",
		[ROOTSCAN_SOURCE_CODE] = "code",
		[ROOTSCAN_SOURCE_KERNEL] = "kernel",
	};

	return NAME_IN(names, source);
}

const char *state_name(uint32_t state)
{
	static const char *const names[] = {
		[ROOTSCAN_STATE_REACHABLE] = "reachable",   [ROOTSCAN_STATE_POSSIBLE] = "possible",
		[ROOTSCAN_STATE_INDIRECT] = "indirect",     [ROOTSCAN_STATE_LEAKED] = "leaked",
		[ROOTSCAN_STATE_SUPPRESSED] = "suppressed",
	};

	return NAME_IN(names, state);
}

static const struct {
	const char *name;
	const char *meaning;
} reasons[] = {
	[ROOTSCAN_REASON_NONE] = { "", "" },
	[ROOTSCAN_REASON_INTERIOR] = { "interior", "a pointer into a block's middle" },
	[ROOTSCAN_REASON_MANGLED] = { "mangled", "a mangled pointer, as a jmp_buf has" },
	[ROOTSCAN_REASON_CODE] = { "code", "an address within generated code" },
	[ROOTSCAN_REASON_TAGGED] = { "tagged", "a pointer with a tag in its top bits" },
	[ROOTSCAN_REASON_UNALIGNED] = { "unaligned", "an unaligned pointer" },
	[ROOTSCAN_REASON_PAST_END] = { "past-the-end", "a pointer just past a block's end" },
	[ROOTSCAN_REASON_KERNEL] = { "kernel", "a pointer that the kernel keeps" },
};

const char *reason_name(uint32_t reason)
{
	return reason < RS_COUNT(reasons) ? reasons[reason].name : "unknown";
}

const char *reason_meaning(uint32_t reason)
{
	return reason < RS_COUNT(reasons) ? reasons[reason].meaning : "a disguised pointer";
}
