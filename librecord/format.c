#include "librecord/format.h"

/* A table's rows name members of the struct that BODY stands for. */
#define NUMBER(member) RS_NUMBER(BODY, member)
#define STRING(member) RS_STRING(BODY, member)
#define ENTRY(kind, ...) \
	[RS_ENTRY_##kind] = { .type = RS_ENTRY_##kind, .name = #kind, RS_LAYOUT(BODY, __VA_ARGS__) }

static const struct rs_table tables[RS_ENTRY_TYPES] = {
#define BODY struct rs_process_entry
	ENTRY(PROCESS, NUMBER(version), NUMBER(oldest_reader), STRING(release), NUMBER(pid),
	      STRING(name), NUMBER(all_memory), NUMBER(incomplete), NUMBER(dropped_notes),
	      NUMBER(captured_at_us), NUMBER(residence.anonymous), NUMBER(residence.files),
	      NUMBER(residence.shared), NUMBER(residence.swapped), STRING(provenance.snapshot),
	      NUMBER(provenance.pause_us), NUMBER(provenance.stops),
	      NUMBER(provenance.copied_bytes), NUMBER(provenance.restarted_waits),
	      NUMBER(provenance.interrupted_waits)),
#undef BODY
#define BODY struct rs_thread_entry
	ENTRY(THREAD, NUMBER(tid), STRING(name), NUMBER(main), NUMBER(groups), NUMBER(partial),
	      RS_ITEMS(BODY, debug, debug_count)),
#undef BODY
#define BODY struct rs_stack_entry
	ENTRY(STACK, NUMBER(tid), NUMBER(kind), NUMBER(live.start), NUMBER(live.end)),
#undef BODY
#define BODY struct rs_mapping
	ENTRY(MAPPING, NUMBER(range.start), NUMBER(range.end), NUMBER(access), NUMBER(offset),
	      NUMBER(device), NUMBER(inode), STRING(name)),
#undef BODY
#define BODY struct rs_module_entry
	ENTRY(MODULE, NUMBER(range.start), NUMBER(range.end), NUMBER(bias), STRING(path),
	      RS_ITEMS(BODY, build_id, build_id_size)),
#undef BODY
#define BODY struct rs_note_entry
	ENTRY(NOTE, STRING(code), STRING(message), NUMBER(gap), NUMBER(tid), NUMBER(address)),
#undef BODY
#define BODY struct rs_extent_entry
	ENTRY(EXTENT, NUMBER(range.start), NUMBER(range.end), NUMBER(offset)),
#undef BODY
#define BODY struct rs_attachment_entry
	ENTRY(ATTACHMENT, NUMBER(module), NUMBER(kind), NUMBER(offset), NUMBER(size)),
#undef BODY
#define BODY struct rs_deposits_entry
	ENTRY(DEPOSITS, RS_ITEMS(BODY, at, count)),
#undef BODY
};

const struct rs_table *rs_entry_table(uint32_t type)
{
	return type > 0 && type < RS_ENTRY_TYPES ? &tables[type] : NULL;
}
