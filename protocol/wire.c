/* One table for each message. The order of its rows is the order on the wire: only append. */
#include "protocol/wire.h"

#include <string.h>

enum {
	CAPTURE_FLAGS = ROOTSCAN_CAPTURE_RESTART_TIMED_WAITS | ROOTSCAN_CAPTURE_DEBUG_REGISTERS |
			ROOTSCAN_CAPTURE_EAGER_UNWIND | ROOTSCAN_CAPTURE_ALL_MEMORY |
			ROOTSCAN_CAPTURE_AT_EXIT | ROOTSCAN_CAPTURE_PROGRESS |
			ROOTSCAN_CAPTURE_CHECK_ONLY | ROOTSCAN_CAPTURE_STREAM |
			ROOTSCAN_CAPTURE_PRECISE,
	STATES = ROOTSCAN_STATE_BIT(ROOTSCAN_STATE_SUPPRESSED + 1) - 1,
	REGISTER_GROUPS = ROOTSCAN_REGISTERS_CONTROL | ROOTSCAN_REGISTERS_INTEGER |
			  ROOTSCAN_REGISTERS_SEGMENT | ROOTSCAN_REGISTERS_FLOAT |
			  ROOTSCAN_REGISTERS_AVX | ROOTSCAN_REGISTERS_AVX512 |
			  ROOTSCAN_REGISTERS_DEBUG,
};

/* Callers print a register's name and index its value by its width. */
static bool thread_is_valid(const void *body)
{
	const struct rootscan_thread *thread = body;

	for (size_t i = 0; i < thread->register_count; i++) {
		const struct rootscan_register *reg = &thread->registers[i];

		if (!memchr(reg->name, '\0', sizeof reg->name) || reg->bits > 8 * sizeof reg->value)
			return false;
	}
	return true;
}

/* Anything else would read as success, or as an answer that is still to come. */
static bool error_is_valid(const void *body)
{
	const struct rs_wire_error *error = body;

	return error->code < 0 && error->code != RS_EAGAIN;
}

/* A table's rows name members of the struct that BODY stands for. */
#define NUMBER(member) RS_NUMBER(BODY, member)
#define FLAGS(member, known) RS_FLAGS(BODY, member, known)
#define CHOICE(member, last) RS_CHOICE(BODY, member, last)
#define STRING(member) RS_STRING(BODY, member)
#define ITEMS(member, count) RS_ITEMS(BODY, member, count)
#define ROWS(...) RS_LAYOUT(BODY, __VA_ARGS__)
#define RECORD(kind, ...)                                                  \
	[ROOTSCAN_RECORD_##kind] = &(const struct rs_table)                \
	{                                                                  \
		.type = ROOTSCAN_RECORD_##kind, .name = #kind, __VA_ARGS__ \
	}
#define MESSAGE(kind, ...)                                            \
	[RS_MESSAGE_##kind] = &(const struct rs_table)                \
	{                                                             \
		.type = RS_MESSAGE_##kind, .name = #kind, __VA_ARGS__ \
	}
#define REQUEST(kind, ...) MESSAGE(kind, .request = true, __VA_ARGS__)

static const struct rs_table *const tables[] = {
#define BODY struct rootscan_summary
	RECORD(SUMMARY,
	       ROWS(NUMBER(complete), NUMBER(pid), STRING(name), STRING(snapshot), NUMBER(pause_us),
		    NUMBER(stops), NUMBER(copied_bytes), NUMBER(threads), NUMBER(restarted_waits),
		    NUMBER(interrupted_waits), NUMBER(roots), STRING(kernel), STRING(allocator),
		    NUMBER(blocks), NUMBER(bytes), NUMBER(leaked_blocks), NUMBER(leaked_bytes),
		    NUMBER(indirect_blocks), NUMBER(indirect_bytes), NUMBER(possible_blocks),
		    NUMBER(possible_bytes), NUMBER(reachable_blocks), NUMBER(reachable_bytes),
		    NUMBER(suppressed_blocks), NUMBER(suppressed_bytes), NUMBER(unsplit_bytes),
		    STRING(origin), NUMBER(captured_at_us), NUMBER(resident_bytes),
		    STRING(content_hash), NUMBER(written_bytes), NUMBER(swapped_bytes),
		    STRING(runtime), NUMBER(conservative_roots), NUMBER(conservative_threads),
		    STRING(unchecked_heaps))),
#undef BODY

#define BODY struct rootscan_note
	RECORD(NOTE, ROWS(STRING(code), STRING(message), NUMBER(incomplete), NUMBER(tid),
			  NUMBER(address))),
#undef BODY

#define BODY struct rootscan_thread
	RECORD(THREAD, .valid = thread_is_valid,
	       ROWS(NUMBER(tid), NUMBER(flags), STRING(name), NUMBER(pc), NUMBER(sp),
		    ITEMS(registers, register_count))),
#undef BODY

#define BODY struct rootscan_stack
	RECORD(STACK, ROWS(NUMBER(tid), NUMBER(kind), NUMBER(start), NUMBER(end))),
#undef BODY

#define BODY struct rootscan_frame
	RECORD(FRAME, ROWS(NUMBER(tid), NUMBER(index), NUMBER(pc), NUMBER(sp), STRING(function),
			   NUMBER(function_offset), STRING(module), NUMBER(module_offset))),
#undef BODY

#define BODY struct rootscan_root
	RECORD(ROOT, ROWS(NUMBER(tid), NUMBER(source), NUMBER(value), NUMBER(slot),
			  STRING(register_name), NUMBER(lane), NUMBER(frame), STRING(function),
			  STRING(module), STRING(symbol), NUMBER(offset), STRING(member),
			  NUMBER(flags), STRING(object_type), NUMBER(primary))),
#undef BODY

#define BODY struct rootscan_progress
	RECORD(PROGRESS, ROWS(STRING(phase), NUMBER(done), NUMBER(total))),
#undef BODY

#define BODY struct rootscan_group
	RECORD(GROUP,
	       ROWS(NUMBER(id), NUMBER(state), NUMBER(size), STRING(shape), STRING(type),
		    NUMBER(blocks), NUMBER(indirect_blocks), NUMBER(indirect_bytes), NUMBER(bytes),
		    NUMBER(cycle), ITEMS(addresses, address_count), ITEMS(preview, preview_size),
		    STRING(suppression), ITEMS(cycle_members, cycle_member_count), NUMBER(reason))),
#undef BODY

#define BODY struct rootscan_block
	RECORD(BLOCK,
	       ROWS(NUMBER(address), NUMBER(size), NUMBER(state), NUMBER(group), NUMBER(reason))),
#undef BODY

#define BODY struct rootscan_memory
	RECORD(MEMORY, ROWS(NUMBER(address), ITEMS(bytes, size))),
#undef BODY

#define BODY struct rootscan_usage
	RECORD(USAGE, ROWS(STRING(kind), NUMBER(bytes))),
#undef BODY

#define BODY struct rootscan_owner
	RECORD(OWNER, ROWS(NUMBER(id), STRING(name), NUMBER(source), NUMBER(leaked), NUMBER(tid),
			   STRING(module), NUMBER(address), NUMBER(retained_blocks),
			   NUMBER(retained_bytes), NUMBER(shared_blocks), NUMBER(shared_bytes),
			   STRING(shared_with), STRING(type), NUMBER(type_blocks))),
#undef BODY

#define BODY struct rootscan_type
	RECORD(TYPE, ROWS(STRING(name), NUMBER(blocks), NUMBER(bytes), NUMBER(retained_bytes),
			  STRING(owner))),
#undef BODY

#define BODY struct rootscan_holder
	RECORD(HOLDER, ROWS(NUMBER(address), NUMBER(size), STRING(type), NUMBER(retained_blocks),
			    NUMBER(retained_bytes), STRING(owner))),
#undef BODY

#define BODY struct rootscan_path
	RECORD(PATH, ROWS(NUMBER(id), NUMBER(parent), NUMBER(owner), NUMBER(shared), STRING(name),
			  NUMBER(blocks), NUMBER(bytes), NUMBER(retained_blocks),
			  NUMBER(retained_bytes), NUMBER(own_blocks))),
#undef BODY

#define BODY struct rootscan_step
#define STEP_ROWS                                                                      \
	ROWS(NUMBER(address), NUMBER(size), STRING(type), NUMBER(state), NUMBER(slot), \
	     NUMBER(value), STRING(member), NUMBER(reason))
	RECORD(STEP, STEP_ROWS),
	RECORD(REFERRER, STEP_ROWS),
#undef BODY

#define BODY struct rootscan_gc_method
	RECORD(GC_METHOD, ROWS(STRING(name), STRING(module), NUMBER(token), NUMBER(precompiled),
			       NUMBER(start), NUMBER(table), NUMBER(table_bits), NUMBER(version),
			       NUMBER(slim), ITEMS(fields, field_count),
			       ITEMS(encoding, encoding_size), NUMBER(point), NUMBER(offset))),
#undef BODY

#define BODY struct rootscan_gc_slot
	RECORD(GC_SLOT, ROWS(NUMBER(index), NUMBER(base), NUMBER(reg), NUMBER(offset),
			     NUMBER(flags), NUMBER(first_bit), NUMBER(bit_count))),
#undef BODY

#define BODY struct rootscan_gc_event
	RECORD(GC_EVENT, ROWS(NUMBER(offset), NUMBER(kind), NUMBER(slot), NUMBER(first_bit),
			      NUMBER(bit_count))),
#undef BODY

#define BODY struct rs_hello
	MESSAGE(HELLO, ROWS(NUMBER(magic), NUMBER(oldest_version), NUMBER(newest_version),
			    STRING(release))),
#undef BODY

#define BODY struct rs_wire_error
	MESSAGE(ERROR, .valid = error_is_valid, ROWS(NUMBER(code), STRING(message))),
#undef BODY

#define BODY struct rs_need_file
	MESSAGE(NEED_FILE, ROWS(NUMBER(kind), ITEMS(build_id, build_id_size), STRING(path),
				STRING(link), NUMBER(attempt))),
#undef BODY

	MESSAGE(FILE, .field_count = 0),

#define BODY struct rs_capture_request
	REQUEST(CAPTURE,
		ROWS(NUMBER(pid), FLAGS(opts.flags, CAPTURE_FLAGS), NUMBER(opts.max_pause_us),
		     CHOICE(opts.snapshot, ROOTSCAN_SNAPSHOT_FORK),
		     ITEMS(opts.threads, opts.thread_count), ITEMS(opts.ranges, opts.range_count),
		     ITEMS(opts.running, opts.running_count), CHOICE(hold, 1), NUMBER(caller_tid),
		     ITEMS(caller_registers, caller_register_count), NUMBER(opts.jobs))),
#undef BODY

#define BODY struct rootscan_threads_opts
	REQUEST(THREADS,
		ROWS(FLAGS(flags, ROOTSCAN_ASK_FRAMES), FLAGS(registers, REGISTER_GROUPS))),
#undef BODY

#define BODY struct rootscan_roots_opts
	REQUEST(ROOTS, ROWS(FLAGS(flags, ROOTSCAN_ASK_FRAMES | ROOTSCAN_ASK_ALL_SOURCES |
						 ROOTSCAN_ASK_PRECISE),
			    FLAGS(registers, REGISTER_GROUPS),
			    CHOICE(scanner, ROOTSCAN_SCAN_TAGGED_OR_ZERO), NUMBER(tag_mask),
			    NUMBER(tag_pattern), ITEMS(targets, target_count),
			    ITEMS(cold_ends, cold_end_count), ITEMS(stacks, stack_count))),
#undef BODY

#define BODY struct rootscan_leaks_opts
	REQUEST(LEAKS, ROWS(FLAGS(flags, ROOTSCAN_ASK_NO_CONTENTS), FLAGS(group_states, STATES),
			    FLAGS(block_states, STATES), STRING(suppressions))),
#undef BODY

	REQUEST(RESUME, .field_count = 0),

#define BODY struct rs_read_request
	REQUEST(READ, ROWS(NUMBER(address), NUMBER(size))),
#undef BODY

#define BODY struct rootscan_open_opts
	REQUEST(OPEN, ROWS(FLAGS(flags, ROOTSCAN_OPEN_PROGRESS | ROOTSCAN_OPEN_DEBUG_FILES),
			   NUMBER(jobs), ITEMS(threads, thread_count))),
#undef BODY

#define BODY struct rootscan_record_opts
	REQUEST(RECORD,
		ROWS(FLAGS(flags, ROOTSCAN_RECORDING_ONLY_ROOTS | ROOTSCAN_RECORDING_ZSTD))),
#undef BODY

#define BODY struct rootscan_heap_opts
	REQUEST(HEAP, ROWS(FLAGS(flags, ROOTSCAN_ASK_PATHS), NUMBER(limit))),
#undef BODY

#define BODY struct rootscan_why_opts
	REQUEST(WHY, ROWS(FLAGS(flags, ROOTSCAN_ASK_REFERRERS | ROOTSCAN_ASK_VARIABLES_FIRST),
			  NUMBER(address), STRING(type))),
#undef BODY

#define BODY struct rootscan_gcinfo_opts
	REQUEST(GCINFO, ROWS(FLAGS(flags, 0), NUMBER(address), STRING(name), NUMBER(limit))),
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
	return type < RS_COUNT(tables) ? tables[type] : NULL;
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
