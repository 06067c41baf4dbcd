/* The constants of records: each one's name in text and JSON, and its meaning. */
#include "protocol/records.h"

const struct rs_constant rs_thread_flags[] = {
	{ ROOTSCAN_THREAD_MAIN, "main", "it is the main thread" },
	{ ROOTSCAN_THREAD_NOT_STOPPED, "!stopped",
	  "it did not stop in time, so few registers are known" },
	{ ROOTSCAN_THREAD_FRAMES_CUT_SHORT, "frames_cut_short",
	  "unwinding failed before the outermost frame, which loses no root" },
	{ 0 },
};

const struct rs_constant rs_moments[] = {
	{ ROOTSCAN_MOMENT_RUNNING, "running", "it had not ended" },
	{ ROOTSCAN_MOMENT_EXIT, "exit", "it was ending" },
	{ ROOTSCAN_MOMENT_BIRTH, "birth", "it had just been forked; only the library shows this" },
	{ 0 },
};

const struct rs_constant rs_process_flags[] = {
	{ ROOTSCAN_PROCESS_FORKED, "forked", "it has executed no program since its fork" },
	{ ROOTSCAN_PROCESS_SYSTEM, "system",
	  "all its code came with the system, so it does not count for the verdict" },
	{ ROOTSCAN_PROCESS_UNMATCHED, "unmatched",
	  "`--only` leaves it out, and it outlived the command" },
	{ 0 },
};

const struct rs_constant rs_stack_kinds[] = {
	{ ROOTSCAN_STACK_MAIN, "main", "the main thread's" },
	{ ROOTSCAN_STACK_PTHREAD, "pthread", "another thread's" },
	{ ROOTSCAN_STACK_SIGNAL, "signal", "an alternate signal stack" },
	{ ROOTSCAN_STACK_FIBER, "fiber", "one that the program switched to" },
	{ ROOTSCAN_STACK_GIVEN, "given", "one given with `--stack`" },
	{ 0 },
};

const struct rs_constant rs_sources[] = {
	{ ROOTSCAN_SOURCE_REGISTER, "register", "a register" },
	{ ROOTSCAN_SOURCE_STACK, "stack", "a stack" },
	{ ROOTSCAN_SOURCE_TLS, "tls", "thread-local storage (`--all`, `--precise`)" },
	{ ROOTSCAN_SOURCE_KEY, "key", "a value of `pthread_setspecific` (`--all`)" },
	{ ROOTSCAN_SOURCE_GLOBAL, "global", "the data of a program or library (`--all`)" },
	{ ROOTSCAN_SOURCE_MAPPING, "mapping", "memory that the program mapped (`--all`)" },
	{ ROOTSCAN_SOURCE_HANDLE, "handle", "a strong or pinned handle (`--precise`)" },
	{ ROOTSCAN_SOURCE_FINALIZER, "finalizer", "the finalizers' queue (`--precise`)" },
	{ ROOTSCAN_SOURCE_DEPENDENT, "dependent", "a dependent handle (`--precise`)" },
	{ ROOTSCAN_SOURCE_CODE, "code", "what keeps running code loaded (`--precise`)" },
	{ ROOTSCAN_SOURCE_KERNEL, "kernel", "a word that the kernel keeps (`why`)" },
	{ 0 },
};

const struct rs_constant rs_root_flags[] = {
	{ ROOTSCAN_ROOT_PRECISE, NULL, "the runtime declared it" },
	{ ROOTSCAN_ROOT_INTERIOR, "interior", "it may point into an object" },
	{ ROOTSCAN_ROOT_PINNED, "pinned", "the collector leaves its object in place" },
	{ ROOTSCAN_ROOT_CONSERVATIVE, "conservative",
	  "the runtime did not declare it, so it may be stale or no reference" },
	{ 0 },
};

const struct rs_constant rs_states[] = {
	{ ROOTSCAN_STATE_REACHABLE, "reachable", "still referenced" },
	{ ROOTSCAN_STATE_POSSIBLE, "possible", "reached, but in no plain way" },
	{ ROOTSCAN_STATE_INDIRECT, "indirect", "held only by leaked blocks" },
	{ ROOTSCAN_STATE_LEAKED, "leaked", "no pointer leads to it, or it heads a lost cycle" },
	{ ROOTSCAN_STATE_SUPPRESSED, "suppressed", "excused by a suppression" },
	{ ROOTSCAN_STATE_GARBAGE, "garbage", "it only waits for a runtime's collector" },
	{ 0 },
};

const struct rs_constant rs_weaknesses[] = {
	{ ROOTSCAN_WEAK_STALE, "stale", "a stale word, where the type has no pointer" },
	{ ROOTSCAN_WEAK_DECLARED, "weak", "a pointer that by its type does not own" },
	{ ROOTSCAN_WEAK_PASSING, "passing", "a cursor or a copy" },
	{ ROOTSCAN_WEAK_LISTED, "listed", "a link of the C library's list of open FILEs" },
	{ 0 },
};

/* The text report quotes these meanings. */
const struct rs_constant rs_reasons[] = {
	{ ROOTSCAN_REASON_INTERIOR, "interior", "a pointer into a block's middle" },
	{ ROOTSCAN_REASON_MANGLED, "mangled", "a mangled pointer, as a jmp_buf has" },
	{ ROOTSCAN_REASON_CODE, "code", "an address within generated code" },
	{ ROOTSCAN_REASON_TAGGED, "tagged", "a pointer with a tag in its top bits" },
	{ ROOTSCAN_REASON_UNALIGNED, "unaligned", "an unaligned pointer" },
	{ ROOTSCAN_REASON_PAST_END, "past-the-end", "a pointer just past a block's end" },
	{ ROOTSCAN_REASON_KERNEL, "kernel", "a pointer that the kernel keeps" },
	{ ROOTSCAN_REASON_COUNTED, "counted", "a reference that was taken once and never dropped" },
	{ ROOTSCAN_REASON_NUMBER, "number", "an integer that equals its address" },
	{ 0 },
};

const struct rs_constant rs_gc_fields[] = {
	{ ROOTSCAN_GC_FLAGS, "flags",
	  "0x1 varargs, 0x4 GS cookie, 0x30 generics context (0x10 a type, 0x20 a method, 0x30 "
	  "`this`), 0x40 frame register, 0x80 report only leaf, 0x100 edit and continue, 0x200 "
	  "reverse P/Invoke" },
	{ ROOTSCAN_GC_CODE_LENGTH, "code_length", "in bytes, with the funclets" },
	{ ROOTSCAN_GC_PROLOG_SIZE, "prolog_size", "in bytes; given with a cookie or a context" },
	{ ROOTSCAN_GC_EPILOG_SIZE, "epilog_size", "in bytes; given with a cookie" },
	{ ROOTSCAN_GC_GS_COOKIE, "gs_cookie", "the stack guard's offset from the caller's SP" },
	{ ROOTSCAN_GC_GENERICS_CONTEXT, "generics_context",
	  "its offset from the frame register, or without one from SP" },
	{ ROOTSCAN_GC_FRAME_REGISTER, "frame_register", "in JSON, its name" },
	{ ROOTSCAN_GC_EDIT_AREA, "edit_area", "the bytes that edit and continue preserves" },
	{ ROOTSCAN_GC_REVERSE_PINVOKE_FRAME, "reverse_pinvoke_frame",
	  "the offset of the record of a call from native code, counted like the context's" },
	{ ROOTSCAN_GC_OUTGOING_AREA, "outgoing_area",
	  "the bytes at SP for the arguments of calls" },
	{ ROOTSCAN_GC_SAFE_POINTS, "safe_points", "their number" },
	{ ROOTSCAN_GC_RANGES, "ranges", "their number" },
	{ ROOTSCAN_GC_REGISTER_SLOTS, "register_slots", "their number" },
	{ ROOTSCAN_GC_STACK_SLOTS, "stack_slots", "the number of tracked ones" },
	{ ROOTSCAN_GC_UNTRACKED_SLOTS, "untracked_slots", "their number" },
	{ 0 },
};

const struct rs_constant rs_gc_points[] = {
	{ ROOTSCAN_GC_NOT_ASKED, NULL, "no address was given" },
	{ ROOTSCAN_GC_UNSAFE, "unsafe", "not in the table" },
	{ ROOTSCAN_GC_SAFE_POINT, "safe_point", "the return address of a call" },
	{ ROOTSCAN_GC_INTERRUPTIBLE, "interruptible", "within a range" },
	{ 0 },
};

const struct rs_constant rs_gc_bases[] = {
	{ ROOTSCAN_GC_BASE_CALLER_SP, "caller_sp", "the stack pointer before the call" },
	{ ROOTSCAN_GC_BASE_SP, "sp", "the stack pointer" },
	{ ROOTSCAN_GC_BASE_FRAME_REGISTER, "frame_register", "the frame register, `reg`" },
	{ ROOTSCAN_GC_BASE_NONE, NULL, "the slot is the register `reg`" },
	{ 0 },
};

const struct rs_constant rs_gc_slot_flags[] = {
	{ ROOTSCAN_GC_INTERIOR, "interior", "it may point into an object, or outside the heap" },
	{ ROOTSCAN_GC_PINNED, "pinned", "its object must not move" },
	{ ROOTSCAN_GC_UNTRACKED, "untracked", "it is live in the whole body" },
	{ ROOTSCAN_GC_LIVE, NULL, "it is live at the address" },
	{ 0 },
};

const struct rs_constant rs_gc_events[] = {
	{ ROOTSCAN_GC_RANGE_ENDS, "range_end", "interruptible code ends" },
	{ ROOTSCAN_GC_RANGE_BEGINS, "range_begin", "interruptible code begins" },
	{ ROOTSCAN_GC_AT_SAFE_POINT, "safe_point", "a call returns here" },
	{ ROOTSCAN_GC_DIES, "dead", "a slot dies" },
	{ ROOTSCAN_GC_LIVES, "live", "a slot becomes live" },
	{ 0 },
};

const struct rs_constant rs_finding_kinds[] = {
	{ ROOTSCAN_FINDING_LEAK, "leak",
	  "`count` structures of one sort that nothing reaches, with all that hangs from them" },
	{ ROOTSCAN_FINDING_RETAINED, "retained", "`count` entries that one owner keeps" },
	{ ROOTSCAN_FINDING_RETURNABLE, "returnable",
	  "`count` runs of free memory that the allocator could give back" },
	{ ROOTSCAN_FINDING_PINNED, "pinned", "free memory in pages that `count` live blocks hold" },
	{ ROOTSCAN_FINDING_UNJOINED_THREADS, "unjoined-threads",
	  "the resident stacks of `count` threads that ended and were never joined" },
	{ ROOTSCAN_FINDING_MAPPINGS, "mappings",
	  "`count` ranges that the program mapped and no longer points to" },
	{ ROOTSCAN_FINDING_GARBAGE, "garbage",
	  "what waits for a runtime's collector: `count` cycles of Python's, or `count` blocks in "
	  ".NET" },
	{ 0 },
};

const struct rs_constant rs_object_kinds[] = {
	{ ROOTSCAN_OBJECT_BLOCK, "block", "a block that is in use" },
	{ ROOTSCAN_OBJECT_VARIABLE, "variable", "a global or local variable" },
	{ ROOTSCAN_OBJECT_FREE, "free", "an allocator's memory, in no block that is in use" },
	{ ROOTSCAN_OBJECT_MEMORY, "memory", "any other" },
	{ 0 },
};

const struct rs_constant rs_member_kinds[] = {
	{ ROOTSCAN_MEMBER_TYPED, "typed", "a member or an element, which its own follow" },
	{ ROOTSCAN_MEMBER_WORD, "word", "a word of no known type" },
	{ ROOTSCAN_MEMBER_TEXT, "text", "text of no known type" },
	{ ROOTSCAN_MEMBER_CUT, "cut", "`count` elements or `size` bytes are left out" },
	{ 0 },
};
