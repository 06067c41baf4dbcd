#include "libscan/roots.h"

#include "arch/arch.h"

struct run {
	const struct rs_root_scan *scan;
	const char *register_name;
	uint64_t address; /* of the first word; 0 for a register */
};

static int visit_word(void *context, size_t index, uint64_t reference)
{
	const struct run *run = context;
	struct rs_root root = { .value = reference, .register_name = run->register_name };

	if (run->address != 0)
		root.slot = run->address + index * RS_WORD;
	else
		root.lane = (uint32_t)index;
	return run->scan->visit(run->scan->context, &root);
}

static int end_scan(void *context, size_t index, uint64_t reference)
{
	(void)context, (void)index, (void)reference;
	return -1;
}

static bool holds_reference(const struct rs_root_scan *scan, const void *words, size_t size)
{
	return rs_area_scan(scan->scanner, words, size / RS_WORD, end_scan, NULL) < 0;
}

/* Most hold no reference, and to list them by name takes longer than to find that out. A register
 * is either aligned words of the area, or zero. */
static bool vectors_may_refer(const struct rs_root_scan *scan, const struct rs_context *context)
{
	return (uintptr_t)context->vectors % RS_WORD != 0 ||
	       holds_reference(scan, &(uint64_t){ 0 }, RS_WORD) ||
	       holds_reference(scan, context->vectors, context->vectors_size);
}

int rs_scan_registers(const struct rs_root_scan *scan, const struct rs_thread *thread)
{
	struct rs_register registers[RS_REGISTERS_MAX];
	uint32_t groups = vectors_may_refer(scan, &thread->context)
				  ? RS_GROUPS_ALL
				  : RS_GROUPS_ALL & ~RS_GROUPS_VECTOR;

	if (!holds_reference(scan, &thread->context.general, sizeof thread->context.general))
		groups &= ~(uint32_t)RS_GROUPS_GENERAL;
	size_t count =
		rs_context_registers(&thread->context, &scan->image->vector_layout,
				     rs_is_kernel_worker(&thread->context) ? 0 : groups, registers);
	int status = RS_OK;

	for (size_t i = 0; status >= 0 && i < count; i++) {
		struct run run = { scan, registers[i].name, 0 };

		status = rs_area_scan(scan->scanner, registers[i].value, registers[i].bits / 64,
				      visit_word, &run);
	}
	return status;
}

int rs_scan_memory(const struct rs_root_scan *scan, struct rs_range range, pid_t tid)
{
	struct rs_range rest = { rs_align_up(rs_min(range.start, INT64_MAX), RS_WORD),
				 rs_align_down(range.end, RS_WORD) };
	struct rs_extent extent;
	struct rs_window window;
	int status = RS_OK;

	while (status >= 0 && rs_memory_next_bytes(&scan->image->memory, &rest, &extent, &window)) {
		struct run run = { scan, "", extent.range.start };

		if (extent.content == RS_PRESENT)
			status = rs_area_scan(scan->scanner, (const void *)extent.bytes,
					      rs_range_size(extent.range) / RS_WORD, visit_word,
					      &run);
		else if (extent.content == RS_MISSING && scan->notes)
			rs_notes_missing(scan->notes, tid, extent.range);
	}
	return status;
}

bool rs_writable_ranges(const struct rs_mappings *mappings, struct rs_ranges *writable)
{
	for (size_t i = 0; i < mappings->count; i++)
		if ((mappings->at[i].access & RS_WRITE) &&
		    !rs_ranges_add(writable, mappings->at[i].range))
			return false;
	return true;
}
