#include "cli/names.h"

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
