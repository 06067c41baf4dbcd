/* The messages that are no records. Rows stand in the order of the wire: only append. */
#include "protocol/wire.h"

#include "protocol/records.h"

/* A request that sets any other constant is refused. */
#define FLAGS(member, list, meaning) \
	RS_FIELD(BODY, member, .kind = RS_FIELD_FLAGS, .constants = (list), ABOUT(meaning))
#define CHOICE(member, list, meaning) \
	RS_FIELD(BODY, member, .kind = RS_FIELD_CHOICE, .constants = (list), ABOUT(meaning))
#define OF(...) ((const struct rs_constant[]){ __VA_ARGS__, { 0 } })
#define IS(constant, text)                             \
	{                                              \
		ROOTSCAN_##constant, .meaning = (text) \
	}
#define STATE(state, text)                                                    \
	{                                                                     \
		ROOTSCAN_STATE_BIT(ROOTSCAN_STATE_##state), .meaning = (text) \
	}

static const struct rs_constant capture_flags[] = {
	IS(CAPTURE_RESTART_TIMED_WAITS, "restart timed waits"),
	IS(CAPTURE_DEBUG_REGISTERS, "debug registers"),
	IS(CAPTURE_EAGER_UNWIND, "eager unwinding"),
	IS(CAPTURE_ALL_MEMORY, "all memory"),
	IS(CAPTURE_AT_EXIT, "at exit"),
	IS(CAPTURE_PROGRESS, "progress"),
	IS(CAPTURE_CHECK_ONLY, "check only"),
	IS(CAPTURE_STREAM, "stream"),
	IS(CAPTURE_PRECISE, "precise"),
	IS(CAPTURE_CALLS, "calls"),
	IS(CAPTURE_COUNT_CALLER, "count the caller"),
	IS(CAPTURE_CHILDREN, "children"),
	{ 0 },
};

static const struct rs_constant purposes[] = {
	IS(FOR_LEAKS, "leaks"),
	IS(FOR_GRAPH, "the graph"),
	IS(FOR_RECORD, "a recording"),
	IS(FOR_GRAPH_IF_IT_FITS, "leaks, and the graph if it fits"),
	{ 0 },
};

static const struct rs_constant register_groups[] = {
	IS(REGISTERS_CONTROL, "control"), IS(REGISTERS_INTEGER, "integer"),
	IS(REGISTERS_SEGMENT, "segment"), IS(REGISTERS_FLOAT, "x87 and SSE"),
	IS(REGISTERS_AVX, "AVX"),         IS(REGISTERS_AVX512, "AVX-512"),
	IS(REGISTERS_DEBUG, "debug"),     { 0 },
};

static const struct rs_constant states[] = {
	STATE(REACHABLE, "reachable"),
	STATE(POSSIBLE, "possible"),
	STATE(INDIRECT, "indirect"),
	STATE(LEAKED, "leaked"),
	STATE(SUPPRESSED, "suppressed"),
	STATE(GARBAGE, "garbage"),
	{ 0 },
};

/* Anything else would read as success, or as an answer that is still to come. */
static bool error_is_valid(const void *body)
{
	const struct rs_wire_error *error = body;

	return error->code < 0 && error->code != RS_EAGAIN;
}

#define ROWS(...) RS_LAYOUT(BODY, __VA_ARGS__)
#define MESSAGE(kind, ...)                                            \
	{                                                             \
		.type = RS_MESSAGE_##kind, .name = #kind, __VA_ARGS__ \
	}
#define REQUEST(kind, ...) MESSAGE(kind, .request = true, __VA_ARGS__)

static const struct rs_table tables[] = {
#define BODY struct rs_hello
	MESSAGE(HELLO, ROWS(FIELD(magic, "0x6e616373746f6f72, the bytes `rootscan`."),
			    FIELD(oldest_version, "That the sender speaks."),
			    FIELD(newest_version, "Likewise."),
			    FIELD(release, "Such as `0.1.0`; only for people."))),
#undef BODY

#define BODY struct rs_wire_error
	MESSAGE(ERROR, .valid = error_is_valid,
		ROWS(FIELD(code, "One of the library's negative status codes, never -11."),
		     FIELD(message, "The cause and the fix."))),
#undef BODY

#define BODY struct rs_need_file
	MESSAGE(NEED_FILE,
		ROWS(FIELD(kind, "1: a separate debug file. 2: the module's own binary. 3 and 4: "
				 "the file of OPEN and of RECORD, with the other fields empty."),
		     ITEMS(build_id, build_id_size, byte,
			   "The module's GNU build id; may be empty."),
		     FIELD(path, "The module's, as the target knew it."),
		     FIELD(link, "Its `.gnu_debuglink` or `.gnu_debugaltlink`; may be empty."),
		     FIELD(attempt, "0 for the client's first candidate, and one more after each "
				    "that did not match."),
		     FIELD(remote, "1 if no candidate matched and the target is not held, so that "
				   "the client may download the file."))),
#undef BODY

#define BODY struct rs_found_file
	MESSAGE(FILE,
		ROWS(FIELD(path,
			   "Where the descriptor's file is. Without a descriptor, a candidate "
			   "that could not be used. May be empty."),
		     FIELD(error, "The `errno` value that says why it could not."))),
#undef BODY

	MESSAGE(FETCHING, .field_count = 0),
	MESSAGE(ENOUGH, .field_count = 0),

#define BODY struct rs_capture_request
	REQUEST(CAPTURE,
		ROWS(FIELD(pid, "The process, or any of its threads."),
		     FLAGS(opts.flags, capture_flags, ""),
		     FIELD(opts.max_pause_us, "The limit of the pause, or a hold's lease."),
		     CHOICE(opts.snapshot, OF(IS(SNAPSHOT_COPY, "copy"), IS(SNAPSHOT_FORK, "fork")),
			    "After a 0, or an OPEN, the connection gets only copies."),
		     ITEMS(opts.threads, opts.thread_count, tid, "Stop only these."),
		     ITEMS(opts.ranges, opts.range_count, range, "Copy these too."),
		     ITEMS(opts.running, opts.running_count, tid, "A hold leaves these alone."),
		     CHOICE(hold, OF({ 0, .meaning = "capture" }, { 1, .meaning = "hold" }), ""),
		     FIELD(caller_tid, "Of a process that holds itself."),
		     ITEMS(caller_registers, caller_register_count, address, "That thread's."),
		     FIELD(opts.jobs, "The threads to work on."),
		     FIELD(opts.max_memory, "The bound on memory, in bytes."),
		     CHOICE(opts.purpose, purposes, "What will be asked."),
		     FIELD(opts.sample_us, "For how long to sample allocations first."),
		     FIELD(opts.budget_ppm, "What that may cost, in millionths of its time."),
		     FIELD(opts.least_size, "Of the allocations to sample, in bytes."),
		     FIELD(opts.most_size, "Likewise."),
		     FIELD(opts.only, "Patterns of programs, joined by line feeds."))),
#undef BODY

#define BODY struct rootscan_threads_opts
	REQUEST(THREADS,
		ROWS(FLAGS(flags, OF(IS(ASK_FRAMES, "frames")), ""),
		     FLAGS(registers, register_groups, "To send; also a register's `group`."))),
#undef BODY

#define BODY struct rootscan_roots_opts
	REQUEST(ROOTS,
		ROWS(FLAGS(flags,
			   OF(IS(ASK_FRAMES, "frames"), IS(ASK_ALL_SOURCES, "all sources"),
			      IS(ASK_PRECISE, "precise")),
			   ""),
		     FLAGS(registers, register_groups, "To send."),
		     CHOICE(scanner,
			    OF(IS(SCAN_PLAIN, "plain"), IS(SCAN_MASKED, "masked"),
			       IS(SCAN_TAGGED, "tagged"),
			       IS(SCAN_TAGGED_OR_ZERO, "tagged or zero")),
			    ""),
		     FIELD(tag_mask, "The bits of a word that are its tag."),
		     FIELD(tag_pattern, "The tag of a reference."),
		     ITEMS(targets, target_count, range, "Where a root points."),
		     ITEMS(cold_ends, cold_end_count, cold_end, "Where the scan of a stack ends."),
		     ITEMS(stacks, stack_count, range, "Further stacks."))),
#undef BODY

#define BODY struct rootscan_leaks_opts
	REQUEST(LEAKS,
		ROWS(FLAGS(flags, OF(IS(ASK_NO_CONTENTS, "no contents"), IS(ASK_STACKS, "stacks")),
			   ""),
		     FLAGS(group_states, states, "Of the groups to send."),
		     FLAGS(block_states, states, "Of the blocks to send."),
		     FIELD(suppressions, "The text of suppression files."),
		     ITEMS(inherited, inherited_count, address, "Ascending: blocks to excuse."))),
#undef BODY

	REQUEST(RESUME, .field_count = 0),

#define BODY struct rs_read_request
	REQUEST(READ, ROWS(FIELD(address, "Of the first byte."), FIELD(size, "In bytes."))),
#undef BODY

#define BODY struct rootscan_open_opts
	REQUEST(OPEN,
		ROWS(FLAGS(flags,
			   OF(IS(OPEN_PROGRESS, "progress"), IS(OPEN_DEBUG_FILES, "debug files"),
			      IS(OPEN_COUNT_CALLER, "count the caller")),
			   ""),
		     FIELD(jobs, "The threads to work on."),
		     ITEMS(threads, thread_count, tid, "Keep only these."),
		     FIELD(max_memory, "The bound on memory, in bytes."),
		     CHOICE(purpose, purposes, "What will be asked."))),
#undef BODY

#define BODY struct rootscan_record_opts
	REQUEST(RECORD,
		ROWS(FLAGS(flags,
			   OF(IS(RECORDING_ONLY_ROOTS, "only roots"), IS(RECORDING_ZSTD, "zstd")),
			   ""))),
#undef BODY

#define BODY struct rootscan_heap_opts
	REQUEST(HEAP,
		ROWS(FLAGS(flags, OF(IS(ASK_PATHS, "paths"), IS(ASK_NO_CONTENTS, "no contents")),
			   ""),
		     FIELD(limit, "Of each list, and a tenth of the paths."))),
#undef BODY

#define BODY struct rootscan_why_opts
	REQUEST(WHY, ROWS(FLAGS(flags,
				OF(IS(ASK_REFERRERS, "referrers"),
				   IS(ASK_VARIABLES_FIRST, "variables first"),
				   IS(ASK_NO_CONTENTS, "no contents")),
				""),
			  FIELD(address, "Anywhere in a block."),
			  FIELD(type, "Instead: the nearest block of this type."))),
#undef BODY

#define BODY struct rootscan_gcinfo_opts
	REQUEST(GCINFO, ROWS(FLAGS(flags, NULL, "None yet."),
			     FIELD(address, "Anywhere in a method's code."),
			     FIELD(name, "Instead: the end of methods' names."),
			     FIELD(limit, "Of those methods."))),
#undef BODY

#define BODY struct rootscan_show_opts
	REQUEST(SHOW, ROWS(FLAGS(flags, OF(IS(ASK_NO_CONTENTS, "no contents")), ""),
			   FIELD(address, "Anywhere in a block, a variable or other memory."),
			   FIELD(limit, "Of the rows of an array, a container or plain words."))),
#undef BODY

#define BODY struct rootscan_sites_opts
	REQUEST(SITES, ROWS(FLAGS(flags, OF(IS(ASK_NO_CONTENTS, "no contents")), ""),
			    FLAGS(states, states, "Of the sites to send."),
			    FIELD(suppressions, "The text of suppression files."))),
#undef BODY
};

const struct rs_hello rs_own_hello = {
	.magic = RS_WIRE_MAGIC,
	.oldest_version = RS_WIRE_OLDEST_VERSION,
	.newest_version = RS_WIRE_VERSION,
	.release = ROOTSCAN_VERSION,
};

const struct rs_table *rs_wire_table(uint32_t type)
{
	if (rs_wire_is_record(type))
		return rs_record_table(type);
	for (size_t i = 0; i < RS_COUNT(tables); i++)
		if (tables[i].type == type)
			return &tables[i];
	return NULL;
}

int rs_wire_agree(const struct rs_hello *client, const struct rs_hello *daemon,
		  struct rs_error *err)
{
	uint64_t newest = rs_min(client->newest_version, daemon->newest_version);

	if (client->magic != RS_WIRE_MAGIC || daemon->magic != RS_WIRE_MAGIC)
		return rs_fail(err, RS_EPROTOCOL,
			       "the other end of the socket is not rootscan; check its path");
	if (newest >= rs_max(client->oldest_version, daemon->oldest_version) && newest <= INT32_MAX)
		return (int)newest;
	return rs_fail(
		err, RS_EPROTOCOL,
		"protocol mismatch: the client (release %.32s) speaks versions %u to %u, the "
		"daemon (release %.32s) %u to %u; %s",
		client->release, client->oldest_version, client->newest_version, daemon->release,
		daemon->oldest_version, daemon->newest_version,
		client->newest_version < daemon->newest_version
			? "upgrade rootscan and librootscan"
			: "upgrade rootscand and restart it");
}
