#include "cli/show_json.h"

#include "cli/jsonl.h"
#include "cli/names.h"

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
	} else {
		jsonl_hex("slot", root->slot);
		if (*root->register_name)
			jsonl_string("saved_register", root->register_name);
	}
	if (root->frame >= 0) {
		jsonl_number("frame", (uint64_t)root->frame);
		jsonl_string("function", root->function);
	}
}

static void show_note(const struct rootscan_note *note)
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
	if (*summary->kernel) {
		jsonl_number("roots", summary->roots);
		jsonl_string("kernel", summary->kernel);
	}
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
	case ROOTSCAN_RECORD_NOTE:
		show_note(record->note);
		break;
	case ROOTSCAN_RECORD_SUMMARY:
		show_summary(record->summary);
		break;
	default:
		return;
	}
	jsonl_end();
}
