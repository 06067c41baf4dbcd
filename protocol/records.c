/* One row for each field of a record. Rows stand in the order of the wire: only append. */
#include "protocol/records.h"

#define HEX(member, ...) FIELD(member, __VA_ARGS__, .form = RS_FORM_HEX)
#define BOOL(member, ...) FIELD(member, __VA_ARGS__, .form = RS_FORM_BOOL)
#define NAME(member, list, ...) CODED(member, list, __VA_ARGS__, .form = RS_FORM_NAME)
#define BITS(member, list, ...) CODED(member, list, __VA_ARGS__, .form = RS_FORM_BITS)
#define COMPUTED(key, meaning)                        \
	{                                             \
		.name = #key, ABOUT(meaning, DERIVED) \
	}
#define DERIVED .form = RS_FORM_DERIVED
#define OPTIONAL .optional = true
#define WITH(member) .with = (&(const struct rs_field)RS_FIELD(BODY, member, KIND_OF(member)))
#define CONDITION(name, type, ...)            \
	static bool name(const void *body)    \
	{                                     \
		const struct type *it = body; \
		return __VA_ARGS__;           \
	}

CONDITION(in_register, rootscan_root, it->source == ROOTSCAN_SOURCE_REGISTER)
CONDITION(in_memory, rootscan_root, !in_register(it) && it->source != ROOTSCAN_SOURCE_KERNEL)
CONDITION(has_frame, rootscan_root, it->frame >= 0)
CONDITION(is_precise, rootscan_root, it->flags != 0)
CONDITION(has_function, rootscan_root, has_frame(it) || is_precise(it))
CONDITION(is_no_leak, rootscan_owner, !it->leaked)
CONDITION(is_block, rootscan_object, it->kind == ROOTSCAN_OBJECT_BLOCK)
CONDITION(is_inside, rootscan_member, !it->outside)
CONDITION(has_point, rootscan_gc_method, rs_constant_name(rs_gc_points, it->point, NULL) != NULL)
CONDITION(on_stack, rootscan_gc_slot, it->base < ROOTSCAN_GC_BASE_NONE)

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

/* Callers index the names, and the callers by `blamed`. */
static bool backtrace_is_valid(const struct rootscan_backtrace *stack)
{
	for (size_t i = 0; i < stack->caller_count; i++) {
		const struct rootscan_caller *caller = &stack->callers[i];

		if (rs_max(rs_max(caller->function, caller->file), caller->module) >=
			    stack->names_size ||
		    stack->names[stack->names_size - 1] != '\0')
			return false;
	}
	return stack->blamed < rs_max(stack->caller_count, 1);
}

static bool group_is_valid(const void *body)
{
	return backtrace_is_valid(&((const struct rootscan_group *)body)->stack);
}

static bool site_is_valid(const void *body)
{
	return backtrace_is_valid(&((const struct rootscan_site *)body)->stack);
}

/* The rows of a member `stack`. Its arguments go to each that JSON has. */
#define BACKTRACE(...)                                                                             \
	ITEMS(stack.callers, stack.caller_count, caller,                                           \
	      "The [calls](output.md#callers) that led to the allocation, innermost first.",       \
	      .key = "stack", .form = RS_FORM_CALLERS, __VA_ARGS__),                               \
		ITEMS(stack.names, stack.names_size, byte,                                         \
		      "The texts of the callers, each with a final zero.",                         \
		      .form = RS_FORM_HIDDEN),                                                     \
		FIELD(stack.blamed,                                                                \
		      "The index of the first call that is not the allocator's, a standard "       \
		      "library's or a wrapper's.",                                                 \
		      .key = "blamed", __VA_ARGS__),                                               \
		BOOL(stack.cut, "Whether there were more calls than could be seen.", .key = "cut", \
		     __VA_ARGS__)

#define BODY struct rootscan_summary
static const struct rs_field summary[] = {
	BOOL(complete, "If false, notes say why, and the exit status is 4."),
	FIELD(pid, "Of the process."),
	FIELD(name, "Of the process."),
	FIELD(snapshot, "`core` for a core file, or the way really used: `copy` or `fork`."),
	FIELD(pause_us, "From first interrupt to last detach, summed over all stops so far."),
	FIELD(stops, "How often the process is stopped, with those yet to come. A fork takes two "
		     "or more."),
	FIELD(copied_bytes, "The memory that was captured."),
	FIELD(threads, "The threads that were captured."),
	FIELD(restarted_waits, "System calls from which the stop was hidden."),
	FIELD(interrupted_waits, "Those that got EINTR, as after SIGSTOP."),
	FIELD(roots, "The number of roots.", WITH(kernel)),
	FIELD(kernel, "After a scan: `scalar`, `avx2` or `avx512`.", OPTIONAL),
	FIELD(allocator,
	      "Of a heap, such as `glibc`; several are joined by `+`. It is `none` for a Go "
	      "program without `malloc`.",
	      OPTIONAL),
	FIELD(blocks, "All in use: leaked, possible, reachable and suppressed.", WITH(allocator)),
	FIELD(bytes, "Their usable sizes.", WITH(allocator)),
	FIELD(leaked_blocks, "Direct and indirect leaks together.", WITH(allocator)),
	FIELD(leaked_bytes, "Their size.", WITH(allocator)),
	FIELD(indirect_blocks, "The indirect part of those.", WITH(allocator)),
	FIELD(indirect_bytes, "Their size.", WITH(allocator)),
	FIELD(possible_blocks, "Those that are possibly leaked.", WITH(allocator)),
	FIELD(possible_bytes, "Their size.", WITH(allocator)),
	FIELD(reachable_blocks, "Those that are still referenced.", WITH(allocator)),
	FIELD(reachable_bytes, "Their size.", WITH(allocator)),
	FIELD(suppressed_blocks, "Those that a suppression excuses.", WITH(allocator)),
	FIELD(suppressed_bytes, "Their size.", WITH(allocator)),
	FIELD(unsplit_bytes,
	      "Memory in other mappings, which is scanned for pointers but not split into blocks.",
	      WITH(allocator)),
	FIELD(origin, "`live`, `recording` or `core`. A recording repeats its capture's figures."),
	FIELD(captured_at_us, "The time of the capture since 1970, if known.", OPTIONAL),
	FIELD(resident_bytes, "The RSS then, if known.", OPTIONAL),
	FIELD(content_hash, "Of a file, however named or compressed: 16 hex digits.", OPTIONAL),
	FIELD(written_bytes, "After `record`: the size of the file without its holes.", OPTIONAL),
	FIELD(swapped_bytes, "After `heap`: the memory that is swapped out.", OPTIONAL),
	FIELD(runtime, "With `--precise`: `coreclr`.", OPTIONAL),
	FIELD(conservative_roots, "The roots that were found conservatively.", WITH(runtime)),
	FIELD(conservative_threads, "The threads of which any part was scanned so.", WITH(runtime)),
	FIELD(unchecked_heaps,
	      "Runtimes whose own heaps were only scanned for pointers, such as `CPython`.",
	      OPTIONAL, WITH(allocator)),
	FIELD(garbage_blocks, "The part of the reachable ones that only waits for a collector.",
	      OPTIONAL, WITH(allocator)),
	FIELD(garbage_bytes, "Their size.", OPTIONAL, WITH(allocator)),
	FIELD(watched_us, "After `blame`: for how long allocations were watched.", OPTIONAL),
	FIELD(sampled_us, "The part of that in which they were sampled.", WITH(watched_us)),
	FIELD(sampled_allocations, "The samples, freed since or not.", WITH(watched_us)),
	FIELD(sampled_blocks, "Those that still exist, and so are in a site.", WITH(watched_us)),
	FIELD(dropped_samples, "Those of which that cannot be told.", WITH(watched_us)),
	FIELD(cost_us, "The time that watching took from the process.", WITH(watched_us)),
};
#undef BODY

#define BODY struct rootscan_note
static const struct rs_field note[] = {
	FIELD(code, "Stable, for programs."),
	FIELD(message, "For people."),
	BOOL(incomplete, "Whether it makes the report incomplete."),
	FIELD(tid, "The thread that it is about.", OPTIONAL),
	HEX(address, "The address that it is about.", OPTIONAL),
};
#undef BODY

#define BODY struct rootscan_process
static const struct rs_field process[] = {
	FIELD(pid, "Its id."),
	FIELD(parent, "That of the process that started it."),
	NAME(moment, rs_moments, "When it was looked at."),
	BITS(flags, rs_process_flags, ""),
	FIELD(program, "The path of its executable file, if known."),
	FIELD(command, "Its command line, up to 1,023 bytes."),
	FIELD(exit_status, "If it exited with another than 0.", OPTIONAL),
	FIELD(signal, "The number of the one that killed it.", OPTIONAL),
	FIELD(pss_bytes, "Its resident memory, with its share of shared pages.", OPTIONAL),
};
#undef BODY

#define BODY struct rootscan_thread
static const struct rs_field thread[] = {
	FIELD(tid, "Its id."),
	BITS(flags, rs_thread_flags, ""),
	FIELD(name, "Its name."),
	HEX(pc, "The instruction pointer."),
	HEX(sp, "The stack pointer."),
	ITEMS(registers, register_count, register, "From each register's name to its value.",
	      .form = RS_FORM_REGISTERS),
};
#undef BODY

#define BODY struct rootscan_stack
static const struct rs_field stack[] = {
	FIELD(tid, "Its thread; 0 for a given stack."),
	NAME(kind, rs_stack_kinds, "Whose it is."),
	HEX(start, "Of the part that is scanned."),
	HEX(end, "Of that part."),
};
#undef BODY

#define BODY struct rootscan_frame
static const struct rs_field frame[] = {
	FIELD(tid, "Its thread."),
	FIELD(index, "0 is innermost."),
	HEX(pc, "Above frame 0, the return address."),
	HEX(sp, "The stack pointer."),
	FIELD(function, "Demangled; empty if unknown."),
	HEX(function_offset, "Of `pc` in it.", WITH(function)),
	FIELD(module, "A path; empty if unknown."),
	HEX(module_offset, "`pc` as an address in that file.", WITH(module)),
};
#undef BODY

#define BODY struct rootscan_call
static const struct rs_field call[] = {
	FIELD(tid, "Its thread."),
	FIELD(frame, "The `index` of the frame that runs it; or the last, if they are cut short."),
	FIELD(language, "`Python`."),
	FIELD(function, "With its class or enclosing function, where the interpreter keeps those."),
	FIELD(file, "As the interpreter names it."),
	FIELD(line, "The one that is being run, if known.", OPTIONAL),
};
#undef BODY

#define BODY struct rootscan_root
static const struct rs_field root[] = {
	FIELD(tid, "0 if no thread owns it."),
	NAME(source, rs_sources, "Where it is."),
	HEX(value, "The pointer, without its tag."),
	HEX(slot, "Only in memory: the word's address.", .when = in_memory),
	FIELD(register_name, "Only in a register: its name.", .key = "register",
	      .when = in_register),
	FIELD(lane, "Only in a register: which of its 64-bit words, from 0.", .when = in_register),
	FIELD(frame, "Only if unwinding found it: the frame whose value it is.", .when = has_frame),
	FIELD(function, "Only with `frame` or `--precise`: the function or method; may be empty.",
	      .when = has_function),
	FIELD(module, "Of a global: the file's path.", OPTIONAL),
	FIELD(symbol, "The variable; may be empty.", WITH(module)),
	HEX(offset, "Of the slot in that variable, or else its address in the file.", WITH(module)),
	FIELD(member,
	      "With `why`: the slot's name within the variable, from DWARF. For the kernel: what "
	      "keeps it, such as `epoll descriptor 3`.",
	      OPTIONAL),
	BITS(flags, rs_root_flags, "Only with `--precise`.", OPTIONAL),
	FIELD(object_type, "Only with `--precise`; empty if unknown. A guess ends in `?`.",
	      .when = is_precise),
	HEX(primary, "Of a `dependent` root: the object without which it is no root.", OPTIONAL),
	FIELD(local, "With `why`: the local variable or parameter that holds it.", OPTIONAL),
	FIELD(local_function, "The function of that variable, which may be inlined.", OPTIONAL),
	NAME(weakness, rs_weaknesses, "With `why`: why the pointer yields to others.", OPTIONAL),
};
static const struct rs_field root_json[] = {
	FIELD(register_name, "The register that a callee saved in the slot.",
	      .key = "saved_register", OPTIONAL, .when = in_memory),
};
#undef BODY

#define BODY struct rootscan_progress
static const struct rs_field progress[] = {
	FIELD(phase, "`running`, `preparing`, `marking` and the like."),
	FIELD(done, "Of that phase."),
	FIELD(total, "0 if unknown."),
};
#undef BODY

#define BODY struct rootscan_group
static const struct rs_field group[] = {
	FIELD(id, "From 1, by size. Groups that are not shown have ids too."),
	NAME(state, rs_states, "`leaked`, or with `--possible` also `possible`."),
	FIELD(size, "The usable size of each block."),
	FIELD(shape, "`text`, `zeros`, or a letter for each of the first words."),
	FIELD(type, "What the blocks seem to be.", .key = "block_type", OPTIONAL),
	FIELD(blocks, "Their number."),
	FIELD(indirect_blocks, "What they hold in turn."),
	FIELD(indirect_bytes, "The size of that."),
	FIELD(bytes, "Of the blocks and of what they hold."),
	BOOL(cycle, "Whether each block is part of a cycle."),
	ITEMS(addresses, address_count, address, "Of the first few blocks.", .form = RS_FORM_HEX),
	ITEMS(preview, preview_size, byte,
	      "Up to 64 bytes of the first; none with `--no-contents`.", .form = RS_FORM_HEX,
	      OPTIONAL),
	FIELD(suppression, "A rule that matches the group."),
	ITEMS(cycle_members, cycle_member_count, address,
	      "The first block's shortest cycle, in order, if that is among the 128 nearest "
	      "blocks.",
	      .form = RS_FORM_HEX, OPTIONAL),
	NAME(reason, rs_reasons, "Of a possible block: what keeps it. Else 0.", OPTIONAL),
	FIELD(name, "What `heap` calls the blocks; empty if they differ.", .form = RS_FORM_HIDDEN),
	FIELD(cycle_links, "The members that make up that cycle, for people to read.", OPTIONAL),
	BOOL(pooled,
	     "Whether a runtime dealt the first block out, so that `blame` cannot see such.",
	     OPTIONAL),
	BACKTRACE(WITH(stack.caller_count)),
};
#undef BODY

#define BODY struct rootscan_site
static const struct rs_field site[] = {
	NAME(state, rs_states, "The verdict."),
	FIELD(blocks, "Those that were sampled."),
	FIELD(bytes, "Their usable sizes."),
	FIELD(estimated_blocks, "All such that were allocated while the process was watched."),
	FIELD(estimated_bytes, "Their size, by which sites are ordered."),
	FIELD(least_size, "That was asked for."),
	FIELD(greatest_size, "Likewise."),
	FIELD(owner, "The path from a variable down to the blocks; empty if nothing keeps them."),
	FIELD(type, "What most of them seem to be.", .key = "block_type"),
	FIELD(message, "The verdict, the owner and the line to blame, in one line."),
	ITEMS(addresses, address_count, address, "Of the first few blocks, for `show` and `why`.",
	      .form = RS_FORM_HEX),
	BACKTRACE(.optional = false),
};
#undef BODY

#define BODY struct rootscan_block
static const struct rs_field block[] = {
	HEX(address, "As `malloc` returned it, or as Python's `id` gives it."),
	FIELD(size, "Its usable size."),
	NAME(state, rs_states, "The verdict."),
	FIELD(group, "Its group's `id`, if it heads a leak or is possible.", OPTIONAL),
	NAME(reason, rs_reasons, "Of a possible block: what keeps it. Else 0.", OPTIONAL),
};
#undef BODY

#define BODY struct rootscan_memory
static const struct rs_field memory[] = {
	HEX(address, "Of the first byte."),
	ITEMS(bytes, size, byte, "The process's memory."),
};
#undef BODY

#define BODY struct rootscan_usage
static const struct rs_field usage[] = {
	FIELD(kind, "A row of the report on resident memory, such as `reachable` or `free`."),
	FIELD(bytes, "Its size."),
};
#undef BODY

static const struct rs_constant leak_marks[] = {
	{ 1, "leaked", "it stands for all leaks" },
	{ 0 },
};

#define BODY struct rootscan_owner
static const struct rs_field owner[] = {
	FIELD(id, "By which paths name it."),
	FIELD(name, "Of the variable, thread or mapping."),
	NAME(source, rs_sources, "As a root's, unless it stands for the leaks.",
	     .when = is_no_leak),
	NAME(leaked, leak_marks, "Of the one that does.", .key = "source", OPTIONAL),
	FIELD(tid, "Its thread.", OPTIONAL),
	FIELD(module, "Of a global: the file's path.", OPTIONAL),
	HEX(address, "Of a global or a named mapping.", OPTIONAL),
	FIELD(retained_blocks, "What only it keeps."),
	FIELD(retained_bytes, "Their size."),
	FIELD(shared_blocks, "What it keeps together with others."),
	FIELD(shared_bytes, "Their size."),
	FIELD(shared_with, "The foremost of those others.", OPTIONAL),
	FIELD(type, "What it mostly keeps.", .key = "block_type"),
	FIELD(type_blocks, "How many of that type."),
	FIELD(function, "Of a local variable: its function.", OPTIONAL),
};
#undef BODY

#define BODY struct rootscan_type
static const struct rs_field type[] = {
	FIELD(name, "A guess ends in `?`."),
	FIELD(blocks, "Their number."),
	FIELD(bytes, "Their size."),
	FIELD(retained_bytes, "With what only such blocks keep."),
	FIELD(owner, "The name of the owner of most."),
};
#undef BODY

#define BODY struct rootscan_holder
static const struct rs_field holder[] = {
	HEX(address, "Of the block."),
	FIELD(size, "Its usable size."),
	FIELD(type, "What it seems to be.", .key = "block_type"),
	FIELD(retained_blocks, "What would be lost without it."),
	FIELD(retained_bytes, "Their size."),
	FIELD(owner, "Its owner's name."),
};
#undef BODY

#define BODY struct rootscan_path
static const struct rs_field path[] = {
	FIELD(id, "By which its children name it."),
	FIELD(parent, "An id; 0 at the top."),
	FIELD(owner, "An owner's id; 0 for the node that sums up those left out."),
	BOOL(shared, "Whether it is the top of what an owner keeps together with others."),
	FIELD(name, "Of the owner or the type."),
	FIELD(blocks,
	      "Its own, and those of children that were left out. They add up to the heap."),
	FIELD(bytes, "Their size."),
	FIELD(retained_blocks, "With all that is below it."),
	FIELD(retained_bytes, "Their size."),
	FIELD(own_blocks, "Of this type alone."),
	FIELD(member, "By which the parent's blocks hold these.", OPTIONAL),
	FIELD(trail, "From the owner down to here, such as `server->bus.subscribers`."),
	FIELD(entries, "That its own blocks store for a container.", OPTIONAL),
};
#undef BODY

#define BODY struct rootscan_finding
static const struct rs_field finding[] = {
	NAME(kind, rs_finding_kinds, "The cause."),
	FIELD(bytes, "What it costs; see `kind`."),
	FIELD(count, "See `kind`."),
	FIELD(owner, "The path from a variable down to where memory piles up; empty if none."),
	FIELD(message, "How much and whose, in one line."),
	FIELD(advice, "What to do, in one line."),
	FIELD(evidence, "Lines, joined by line feeds."),
	FIELD(type, "Of what piles up.", .key = "block_type", OPTIONAL),
	HEX(address, "Of one of the blocks, for `show` and `why`.", OPTIONAL),
	FIELD(path, "The id of the `path` where it piles up.", OPTIONAL),
	BOOL(shared, "Whether it is of shared memory, which exists once for all processes.",
	     OPTIONAL),
};
#undef BODY

#define BODY struct rootscan_step
static const struct rs_field step[] = {
	HEX(address, "Of the block."),
	FIELD(size, "Its usable size."),
	FIELD(type, "What it seems to be.", .key = "block_type"),
	NAME(state, rs_states, "The verdict."),
	HEX(slot, "The pointer's address. A path's first step has none.", OPTIONAL),
	HEX(value, "Of that pointer, which may be interior or disguised.", WITH(slot)),
	FIELD(member, "The slot's name, if known.", OPTIONAL),
	NAME(reason, rs_reasons, "Of a possible block: what keeps it. Else 0.", OPTIONAL),
	NAME(weakness, rs_weaknesses, "Why the pointer yields to others.", OPTIONAL),
	FIELD(path, "Of the last step through Python's objects: the path as an expression.",
	      OPTIONAL),
};
#undef BODY

static const struct rs_constant compilers[] = {
	{ 0, "jit", "from the JIT" },
	{ 1, "r2r", "from a ReadyToRun image" },
	{ 0 },
};

#define BODY struct rootscan_gc_method
static const struct rs_field gc_method[] = {
	FIELD(name, "Its full name."),
	FIELD(module, "A path; may be empty."),
	HEX(token, "In its assembly.", OPTIONAL),
	NAME(precompiled, compilers, "Where the code came from.", .key = "code"),
	HEX(start, "The address of the code."),
	HEX(table, "The address of its table."),
	FIELD(table_bits, "The length of that."),
	FIELD(version, "Of the encoding."),
	FIELD(slim, "1 if the header has the short form.", .form = RS_FORM_HIDDEN),
	RS_FIELD(BODY, fields, RS_ITEMS_OF(BODY, fields, field_count), .constants = rs_gc_fields,
		 ABOUT("An object with `slim`, and the kinds of field that apply.", .key = "header",
		       .item = "gc_field", DERIVED)),
	ITEMS(encoding, encoding_size, byte, "With `--bytes`: at most 512 KiB of the table.",
	      DERIVED),
	NAME(point, rs_gc_points, "Only for an address: what it is.", .when = has_point),
	FIELD(offset, "Only for an address: its offset in the code.", .when = has_point),
};
static const struct rs_field gc_method_json[] = {
	COMPUTED(header_bits,
		 "With `--bytes`: `first_bit` and `bits` of each field of the header."),
};
#undef BODY

#define BODY struct rootscan_gc_slot
static const struct rs_field gc_slot[] = {
	FIELD(index, "From 0."),
	NAME(base, rs_gc_bases, "Only on the stack: from where `offset` counts.", .when = on_stack),
	FIELD(reg, "Only for a register: its name. On the wire, the processor's number for it.",
	      .key = "register", DERIVED),
	FIELD(offset, "Only on the stack: from `base`.", .when = on_stack),
	BITS(flags, rs_gc_slot_flags, ""),
	FIELD(first_bit, "With `--bytes`: where its encoding begins.", DERIVED),
	FIELD(bit_count, "With `--bytes`: that encoding, as 0s and 1s.", .key = "bits", DERIVED),
};
static const struct rs_field gc_slot_json[] = {
	COMPUTED(start, "Its method's."),
	COMPUTED(place, "As in the text, such as `[caller_sp+0x8]`."),
	COMPUTED(live, "For an address that is not unsafe: whether the slot is live there."),
};
#undef BODY

#define BODY struct rootscan_gc_event
static const struct rs_field gc_event[] = {
	FIELD(offset, "In the code."),
	NAME(kind, rs_gc_events, "What happens there.", .key = "event"),
	FIELD(slot, "Only for `dead` and `live`: the slot's `index`.", DERIVED),
	FIELD(first_bit, "With `--bytes`: where its encoding begins.", DERIVED),
	FIELD(bit_count, "With `--bytes`: that encoding, as 0s and 1s.", .key = "bits", DERIVED),
};
static const struct rs_field gc_event_json[] = {
	COMPUTED(start, "Its method's."),
	COMPUTED(place, "With `slot`: that slot's."),
};
#undef BODY

#define BODY struct rootscan_object
static const struct rs_field object[] = {
	NAME(kind, rs_object_kinds, "What it is."),
	HEX(address, "Of its start."),
	FIELD(size, "Of a block, the usable size."),
	FIELD(type, "What it seems to be.", .key = "block_type", OPTIONAL),
	NAME(state, rs_states, "Only of a block: the verdict.", .when = is_block),
	NAME(reason, rs_reasons, "Why it is `possible`.", OPTIONAL),
	FIELD(owner, "A block's path from its owner, or a variable's name.", OPTIONAL),
	FIELD(place, "For all but a block: where it is, in words.", OPTIONAL),
};
#undef BODY

#define BODY struct rootscan_member
static const struct rs_field member[] = {
	NAME(kind, rs_member_kinds, "What the row is."),
	FIELD(depth, "From 0. A row is part of the last one with a lesser depth."),
	HEX(offset, "In the object; absent for what lies outside it, as a container's elements do.",
	    .when = is_inside),
	FIELD(outside, "1 if it lies outside the object.", .form = RS_FORM_HIDDEN),
	HEX(address, "Of its first byte.", OPTIONAL),
	FIELD(size, "In bytes."),
	FIELD(count, "The equal rows that it stands for; for `cut`, the elements.", OPTIONAL),
	FIELD(name, "Such as `next` or `[3]`.", OPTIONAL),
	FIELD(type, "Its type.", .key = "member_type", OPTIONAL),
	FIELD(value, "As text, such as `42`, `RED` or `3 elements`.", OPTIONAL),
	HEX(target, "Where it points.", OPTIONAL),
	FIELD(target_name, "What is there.", OPTIONAL),
	FIELD(text, "That it is, or points to.", OPTIONAL),
	BOOL(text_cut, "There is more of that text.", OPTIONAL),
};
#undef BODY

/* `rows` is also the name of the struct. A record's name in JSON and its meaning come last. */
#define CHECKED(kind, rows, check, ...)                           \
	[ROOTSCAN_RECORD_##                                       \
		kind] = { .type = ROOTSCAN_RECORD_##kind,         \
			  .name = #kind,                          \
			  .size = sizeof(struct rootscan_##rows), \
			  .fields = (rows),                       \
			  .field_count = RS_COUNT(rows),          \
			  .valid = (check),                       \
			  .about = &(const struct rs_table_about){ .key = __VA_ARGS__ } }
#define RECORD(kind, rows, ...) CHECKED(kind, rows, NULL, __VA_ARGS__)
#define AND(rows) rows, RS_COUNT(rows)

static const struct rs_table tables[] = {
	RECORD(SUMMARY, summary, "summary", "The last record of every answer."),
	RECORD(NOTE, note, "note", "What a report has to say about itself."),
	RECORD(PROCESS, process, "process", "With `--children`: whose report follows."),
	CHECKED(THREAD, thread, thread_is_valid, "thread",
		"Its stacks, frames and roots follow it."),
	RECORD(STACK, stack, "stack", "A thread's first stack is the one that it runs on."),
	RECORD(FRAME, frame, "frame", "A call on a thread's stack."),
	RECORD(ROOT, root, "root", "A pointer that keeps memory alive.", AND(root_json)),
	RECORD(PROGRESS, progress, NULL, "How far the work has come."),
	CHECKED(GROUP, group, group_is_valid, "group",
		"Of `leaks`: blocks of one state, size and shape, and with `--stacks` of one "
		"stack."),
	RECORD(BLOCK, block, "block", "Of `leaks --blocks`: one block."),
	RECORD(MEMORY, memory, NULL, "A piece of what READ asked for."),
	RECORD(USAGE, usage, "usage", "Of `heap`: one use of resident memory."),
	RECORD(OWNER, owner, "owner", "Of `heap`: what keeps blocks alive."),
	RECORD(TYPE, type, "block_type", "Of `heap`: the blocks of one type."),
	RECORD(HOLDER, holder, "holder", "Of `heap`: one block that keeps much."),
	RECORD(PATH, path, "path", "Of `heap`: a node of the folded tree, after its parent."),
	RECORD(STEP, step, "step", "Of `why`: a block on the path, and the pointer to it."),
	RECORD(REFERRER, step, "referrer",
	       "Of `why`: a block, and its pointer to the one asked about."),
	RECORD(GC_METHOD, gc_method, "gc_method",
	       "Of `gcinfo`: a body of code. Its slots follow, then its events by offset.",
	       AND(gc_method_json)),
	RECORD(GC_SLOT, gc_slot, "gc_slot", "Of `gcinfo`: a place that may hold a reference.",
	       AND(gc_slot_json)),
	RECORD(GC_EVENT, gc_event, "gc_event", "Of `gcinfo`: a change in the table.",
	       AND(gc_event_json)),
	RECORD(FINDING, finding, "finding",
	       "Of `heap`: one cause of resident memory. The largest comes first."),
	RECORD(OBJECT, object, "object",
	       "Of `show`: what lies at the address. Its members follow."),
	RECORD(MEMBER, member, "member", "Of `show`: one row of the contents."),
	RECORD(CALL, call, "call",
	       "Of `threads`: a call of an interpreted function. Those of one frame follow it, "
	       "innermost first."),
	CHECKED(SITE, site, site_is_valid, "site",
		"Of `blame`: sampled blocks that still exist, and have one stack, state and owner. "
		"Leaked ones come first, and the largest of each state."),
};

const struct rs_table *rs_record_table(uint32_t kind)
{
	return kind < RS_COUNT(tables) && tables[kind].name ? &tables[kind] : NULL;
}
