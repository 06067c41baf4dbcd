#include "cli/show/json.h"

#include "cli/output/jsonl.h"
#include "cli/show/names.h"

static void begin_of_thread(const char *type, pid_t tid)
{
	jsonl_begin(type);
	jsonl_number("tid", (uint64_t)tid);
}

static void show_thread(const struct rootscan_thread *thread)
{
	begin_of_thread("thread", thread->tid);
	jsonl_string("name", thread->name);
	jsonl_bool("main", thread->flags & ROOTSCAN_THREAD_MAIN);
	jsonl_bool("stopped", !(thread->flags & ROOTSCAN_THREAD_NOT_STOPPED));
	jsonl_bool("frames_cut_short", thread->flags & ROOTSCAN_THREAD_FRAMES_CUT_SHORT);
	jsonl_hex("pc", thread->pc);
	jsonl_hex("sp", thread->sp);
	jsonl_begin_object("registers");
	for (size_t i = 0; i < thread->register_count; i++) {
		const struct rootscan_register *reg = &thread->registers[i];

		jsonl_foreign_key(reg->name);
		if (reg->bits <= 64)
			jsonl_hex(NULL, reg->value[0]);
		else
			jsonl_wide_hex(NULL, reg->value, reg->bits);
	}
	jsonl_end_object();
}

static void show_stack(const struct rootscan_stack *stack)
{
	begin_of_thread("stack", stack->tid);
	jsonl_string("kind", stack_kind_name(stack->kind));
	jsonl_hex("start", stack->start);
	jsonl_hex("end", stack->end);
}

static void show_frame(const struct rootscan_frame *frame)
{
	begin_of_thread("frame", frame->tid);
	jsonl_number("index", frame->index);
	jsonl_hex("pc", frame->pc);
	jsonl_hex("sp", frame->sp);
	jsonl_string("function", frame->function);
	if (*frame->function)
		jsonl_hex("function_offset", frame->function_offset);
	jsonl_string("module", frame->module);
	if (*frame->module)
		jsonl_hex("module_offset", frame->module_offset);
}

static void show_root(const struct rootscan_root *root)
{
	begin_of_thread("root", root->tid);
	jsonl_string("source", source_name(root->source));
	jsonl_hex("value", root->value);
	if (root->source == ROOTSCAN_SOURCE_REGISTER) {
		jsonl_string("register", root->register_name);
		jsonl_number("lane", root->lane);
	} else if (root->source != ROOTSCAN_SOURCE_KERNEL) {
		jsonl_hex("slot", root->slot);
		if (*root->register_name)
			jsonl_string("saved_register", root->register_name);
	}
	if (*root->module) {
		jsonl_string("module", root->module);
		jsonl_string("symbol", root->symbol);
		jsonl_hex("offset", root->offset);
	}
	if (*root->member)
		jsonl_string("member", root->member);
	if (root->frame >= 0)
		jsonl_number("frame", (uint64_t)root->frame);
	if (root->frame >= 0 || root->flags)
		jsonl_string("function", root->function);
	if (root->flags) {
		jsonl_bool("interior", root->flags & ROOTSCAN_ROOT_INTERIOR);
		jsonl_bool("pinned", root->flags & ROOTSCAN_ROOT_PINNED);
		jsonl_bool("conservative", root->flags & ROOTSCAN_ROOT_CONSERVATIVE);
		jsonl_string("object_type", root->object_type);
	}
	if (root->primary)
		jsonl_hex("primary", root->primary);
}

void show_json_state(uint32_t state, uint32_t reason)
{
	jsonl_string("state", state_name(state));
	if (reason)
		jsonl_string("reason", reason_name(reason));
}

static void show_group(const struct rootscan_group *group)
{
	jsonl_begin("group");
	jsonl_number("id", group->id);
	show_json_state(group->state, group->reason);
	jsonl_number("size", group->size);
	jsonl_string("shape", group->shape);
	if (*group->type)
		jsonl_string("block_type", group->type);
	jsonl_number("blocks", group->blocks);
	jsonl_number("indirect_blocks", group->indirect_blocks);
	jsonl_number("indirect_bytes", group->indirect_bytes);
	jsonl_number("bytes", group->bytes);
	jsonl_bool("cycle", group->cycle);
	if (group->cycle_member_count)
		jsonl_hex_list("cycle_members", group->cycle_members, group->cycle_member_count);
	jsonl_hex_list("addresses", group->addresses, group->address_count);
	if (group->preview_size)
		jsonl_bytes("preview", group->preview, group->preview_size);
	jsonl_string("suppression", group->suppression);
}

static void show_block(const struct rootscan_block *block)
{
	jsonl_begin("block");
	jsonl_hex("address", block->address);
	jsonl_number("size", block->size);
	show_json_state(block->state, block->reason);
	if (block->group)
		jsonl_number("group", block->group);
}

void show_json_begin_note(const struct rootscan_note *note)
{
	jsonl_begin("note");
	jsonl_string("code", note->code);
	jsonl_string("message", note->message);
	jsonl_bool("incomplete", note->incomplete);
	if (note->tid)
		jsonl_number("tid", (uint64_t)note->tid);
	if (note->address)
		jsonl_hex("address", note->address);
}

void show_json_footprint(const struct rootscan_summary *summary)
{
	if (summary->captured_at_us)
		jsonl_number("captured_at_us", summary->captured_at_us);
	if (summary->resident_bytes)
		jsonl_number("resident_bytes", summary->resident_bytes);
	jsonl_number("pause_us", summary->pause_us);
	jsonl_string("snapshot", summary->snapshot);
	jsonl_number("bytes", summary->bytes);
	jsonl_number("blocks", summary->blocks);
	jsonl_number("leaked_bytes", summary->leaked_bytes);
	jsonl_number("leaked_blocks", summary->leaked_blocks);
}

static void show_heap_totals(const struct rootscan_summary *summary)
{
	jsonl_string("allocator", summary->allocator);
	jsonl_number("blocks", summary->blocks);
	jsonl_number("bytes", summary->bytes);
	jsonl_number("leaked_blocks", summary->leaked_blocks);
	jsonl_number("leaked_bytes", summary->leaked_bytes);
	jsonl_number("indirect_blocks", summary->indirect_blocks);
	jsonl_number("indirect_bytes", summary->indirect_bytes);
	jsonl_number("possible_blocks", summary->possible_blocks);
	jsonl_number("possible_bytes", summary->possible_bytes);
	jsonl_number("reachable_blocks", summary->reachable_blocks);
	jsonl_number("reachable_bytes", summary->reachable_bytes);
	jsonl_number("suppressed_blocks", summary->suppressed_blocks);
	jsonl_number("suppressed_bytes", summary->suppressed_bytes);
	jsonl_number("unsplit_bytes", summary->unsplit_bytes);
	if (*summary->unchecked_heaps)
		jsonl_string("unchecked_heaps", summary->unchecked_heaps);
}

static void show_summary(const struct rootscan_summary *summary)
{
	jsonl_begin("summary");
	jsonl_bool("complete", summary->complete);
	jsonl_number("pid", (uint64_t)summary->pid);
	jsonl_string("name", summary->name);
	jsonl_string("snapshot", summary->snapshot);
	jsonl_number("pause_us", summary->pause_us);
	jsonl_number("stops", summary->stops);
	jsonl_number("copied_bytes", summary->copied_bytes);
	jsonl_number("threads", summary->threads);
	jsonl_number("restarted_waits", summary->restarted_waits);
	jsonl_number("interrupted_waits", summary->interrupted_waits);
	jsonl_string("origin", summary->origin);
	if (summary->captured_at_us)
		jsonl_number("captured_at_us", summary->captured_at_us);
	if (summary->resident_bytes)
		jsonl_number("resident_bytes", summary->resident_bytes);
	if (summary->swapped_bytes)
		jsonl_number("swapped_bytes", summary->swapped_bytes);
	if (*summary->content_hash)
		jsonl_string("content_hash", summary->content_hash);
	if (summary->written_bytes)
		jsonl_number("written_bytes", summary->written_bytes);
	if (*summary->kernel) {
		jsonl_number("roots", summary->roots);
		jsonl_string("kernel", summary->kernel);
	}
	if (*summary->runtime) {
		jsonl_string("runtime", summary->runtime);
		jsonl_number("conservative_roots", summary->conservative_roots);
		jsonl_number("conservative_threads", summary->conservative_threads);
	}
	if (*summary->allocator)
		show_heap_totals(summary);
}

void show_json(const struct rootscan_record *record, void *view)
{
	(void)view;
	switch (record->type) {
	case ROOTSCAN_RECORD_THREAD:
		show_thread(record->thread);
		break;
	case ROOTSCAN_RECORD_STACK:
		show_stack(record->stack);
		break;
	case ROOTSCAN_RECORD_FRAME:
		show_frame(record->frame);
		break;
	case ROOTSCAN_RECORD_ROOT:
		show_root(record->root);
		break;
	case ROOTSCAN_RECORD_GROUP:
		show_group(record->group);
		break;
	case ROOTSCAN_RECORD_BLOCK:
		show_block(record->block);
		break;
	case ROOTSCAN_RECORD_NOTE:
		show_json_begin_note(record->note);
		break;
	case ROOTSCAN_RECORD_SUMMARY:
		show_summary(record->summary);
		break;
	default:
		show_json_of_heap(record);
		return;
	}
	jsonl_end();
}
