#include "cli/show/text.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/util.h"
#include "cli/output/names.h"
#include "cli/output/output.h"
#include "cli/output/text.h"

enum {
	REGISTERS_PER_LINE = 3,
	REGISTER_NAME_WIDTH = 9,
	WORD_DIGITS = 16,
	FRAME_INDEX_WIDTH = 5,
	FUNCTION_WIDTH = 40,
	SOURCE_WIDTH = 10,
	ROOT_PLACE_WIDTH = 28,
	TYPE_WIDTH = 36,
};

static void show_registers(const struct rootscan_thread *thread)
{
	char digits[NUMBER_SIZE];
	size_t in_line = 0;

	for (size_t i = 0; i < thread->register_count; i++) {
		const struct rootscan_register *reg = &thread->registers[i];
		bool is_last = i + 1 == thread->register_count;

		put_string("  ");
		text_pad(text_styled(STYLE_FAINT, reg->name), REGISTER_NAME_WIDTH);
		put_string("0x");
		if (reg->bits <= 64)
			put_span(digits, format_hex(digits, reg->value[0], WORD_DIGITS));
		else
			put_span(digits, format_wide_hex(digits, reg->value, reg->bits));
		if (++in_line == REGISTERS_PER_LINE || is_last || reg->bits > 64 ||
		    reg[1].bits > 64) {
			put_char('\n');
			in_line = 0;
		}
	}
}

static void show_thread(const struct rootscan_thread *thread, const struct text_view *view)
{
	text_style(STYLE_HEADING);
	text_print("Thread %d \"%s\"", thread->tid, thread->name);
	text_style(STYLE_PLAIN);
	if (thread->flags & ROOTSCAN_THREAD_MAIN)
		put_string(" (main)");
	if (thread->flags & ROOTSCAN_THREAD_NOT_STOPPED)
		text_styled(STYLE_WARNING, " (did not stop)");
	if (thread->flags & ROOTSCAN_THREAD_FRAMES_CUT_SHORT)
		text_styled(STYLE_WARNING, " (outer frames unknown)");
	put_char('\n');
	if (view->registers)
		show_registers(thread);
}

static void show_stack(const struct rootscan_stack *stack)
{
	if (stack->tid)
		printf("  %s stack", rs_constant_name(rs_stack_kinds, stack->kind, "unknown"));
	else
		text_styled(STYLE_HEADING, "Given stack");
	put_char(' ');
	text_address(stack->start);
	put_char('-');
	text_address(stack->end);
	printf(", %s\n", as_size(stack->end - stack->start).text);
}

static size_t put_offset(uint64_t offset)
{
	char text[24];

	snprintf(text, sizeof text, "+0x%" PRIx64, offset);
	return text_styled(STYLE_FAINT, text);
}

static void put_frame_index(uint32_t index)
{
	text_pad((size_t)printf("#%" PRIu32, index), FRAME_INDEX_WIDTH);
}

static size_t put_function(const char *function)
{
	return *function ? text_styled(STYLE_FUNCTION, function) : text_styled(STYLE_FAINT, "?");
}

static void show_frame(const struct rootscan_frame *frame)
{
	put_string("  ");
	put_frame_index(frame->index);
	text_address(frame->pc);
	put_string("  ");
	size_t used = put_function(frame->function);

	if (*frame->function)
		used += put_offset(frame->function_offset);
	if (*frame->module) {
		text_pad(used, FUNCTION_WIDTH);
		text_escape(stdout, basename(frame->module));
		put_offset(frame->module_offset);
	}
	put_char('\n');
}

static void show_call(const struct rootscan_call *call)
{
	text_pad(0, 2 + FRAME_INDEX_WIDTH);
	text_pad(text_styled(STYLE_FAINT, call->language), ADDRESS_WIDTH + 2);
	text_pad(put_function(call->function), FUNCTION_WIDTH);
	text_escape(stdout, call->file);
	if (call->line)
		printf(":%" PRIu32, call->line);
	put_char('\n');
}

static void show_root_heading(const struct rootscan_root *root, const struct text_view *view)
{
	put_string("  ");
	text_pad(text_styled(STYLE_FAINT, "ROOT"), ADDRESS_WIDTH + 2);
	text_pad(text_styled(STYLE_FAINT, "SOURCE"), SOURCE_WIDTH);
	size_t used = text_styled(STYLE_FAINT, "HELD IN");

	if (root->flags) {
		text_pad(used, ROOT_PLACE_WIDTH);
		used = text_styled(STYLE_FAINT, "OBJECT");
		if (root->tid) {
			text_pad(used, TYPE_WIDTH);
			text_styled(STYLE_FAINT, "METHOD");
		}
	} else if (view->frames) {
		text_pad(used, ROOT_PLACE_WIDTH);
		text_styled(STYLE_FAINT, "FRAME");
	}
	put_char('\n');
}

static size_t put_root_place(const struct rootscan_root *root)
{
	char digits[NUMBER_SIZE];
	char text[48];

	if (root->source == ROOTSCAN_SOURCE_REGISTER) {
		if (root->lane == 0)
			return text_escape(stdout, root->register_name);
		snprintf(text, sizeof text, "%s lane %" PRIu32, root->register_name, root->lane);
		return text_escape(stdout, text);
	}
	put_string("0x");
	put_span(digits, format_hex(digits, root->slot, ADDRESS_WIDTH - 2));
	if (!*root->register_name)
		return ADDRESS_WIDTH;
	snprintf(text, sizeof text, " (saved %s)", root->register_name);
	return ADDRESS_WIDTH + text_escape(stdout, text);
}

static void put_variable(const struct rootscan_root *root)
{
	put_string("  ");
	if (*root->symbol) {
		text_styled(STYLE_FUNCTION, root->symbol);
		if (root->offset)
			put_offset(root->offset);
		put_string(" in ");
	}
	text_escape(stdout, basename(root->module));
	if (!*root->symbol)
		put_offset(root->offset);
}

static void put_managed(const struct rootscan_root *root)
{
	size_t used = *root->object_type ? text_escape(stdout, root->object_type)
					 : text_styled(STYLE_FAINT, "?");

	if (root->flags & ROOTSCAN_ROOT_CONSERVATIVE)
		used += text_styled(STYLE_WARNING, " (conservative)");
	else if (root->flags & ROOTSCAN_ROOT_INTERIOR)
		used += text_styled(STYLE_FAINT, " (interior)");
	if (root->flags & ROOTSCAN_ROOT_PINNED)
		used += text_styled(STYLE_FAINT, " (pinned)");
	if (root->primary) {
		text_styled(STYLE_FAINT, " depends on ");
		text_address(root->primary);
	}
	if (!*root->function)
		return;
	text_pad(used, TYPE_WIDTH);
	if (root->frame >= 0)
		put_frame_index((uint32_t)root->frame);
	put_function(root->function);
}

static void show_root(const struct rootscan_root *root, struct text_view *view)
{
	bool leaves_threads =
		!view->of_process && !root->tid && root->source > ROOTSCAN_SOURCE_STACK;

	if (leaves_threads) {
		text_heading("Outside the threads");
		view->of_process = true;
	}
	if (leaves_threads || view->last_type != ROOTSCAN_RECORD_ROOT)
		show_root_heading(root, view);
	put_string("  ");
	text_address(root->value);
	put_string("  ");
	text_pad(text_escape(stdout, source_name(root->source)), SOURCE_WIDTH);
	size_t used = put_root_place(root);

	if (root->flags) {
		text_pad(used, ROOT_PLACE_WIDTH);
		put_managed(root);
	} else if (root->frame >= 0) {
		text_pad(used, ROOT_PLACE_WIDTH);
		put_frame_index((uint32_t)root->frame);
		put_function(root->function);
	}
	if (*root->module)
		put_variable(root);
	put_char('\n');
}

void show_note(const struct rootscan_note *note)
{
	text_styled(note->incomplete ? STYLE_WARNING : STYLE_HEADING,
		    note->incomplete ? "Incomplete: " : "Note: ");
	text_line("%s", note->message);
}

void show_process_name(const struct rootscan_summary *summary)
{
	text_style(STYLE_HEADING);
	text_print("Process %d \"%s\": ", summary->pid, summary->name);
}

static void show_file_origin(const struct rootscan_summary *summary)
{
	time_t seconds = (time_t)(summary->captured_at_us / 1000000);
	struct tm local;
	char when[64];

	put_string(strcmp(summary->origin, "core") == 0 ? "From a core file" : "From a recording");
	if (seconds && localtime_r(&seconds, &local) &&
	    strftime(when, sizeof when, "%F %T %Z", &local))
		printf(" of %s", when);
	put_string(".\n");
}

void show_capture_cost(const struct rootscan_summary *summary)
{
	if (*summary->content_hash) {
		show_file_origin(summary);
		return;
	}
	printf("Paused %s", as_duration(summary->pause_us).text);
	if (summary->stops > 1)
		printf(" in %s", as_count(summary->stops, "stop").text);
	if (strcmp(summary->snapshot, "fork") == 0)
		put_string(", forked");
	if (summary->copied_bytes > 0)
		printf(", copied %s", as_size(summary->copied_bytes).text);
	put_string(".\n");
	show_interrupted_waits(summary);
}

void show_interrupted_waits(const struct rootscan_summary *summary)
{
	if (summary->interrupted_waits)
		printf("%s got EINTR, as after SIGSTOP; see --restart-timed-waits.\n",
		       as_count(summary->interrupted_waits, "wait").text);
}

void show_totals(const struct rootscan_summary *summary, const char *found)
{
	show_process_name(summary);
	put_string(found);
	text_style(STYLE_PLAIN);
	if (!summary->complete)
		text_styled(STYLE_WARNING, " (incomplete)");
	put_string(". ");
	show_capture_cost(summary);
}

void show_caveats(const char *unchecked_heaps, bool complete)
{
	if (*unchecked_heaps)
		text_print("; the heap of %s was only scanned for pointers", unchecked_heaps);
	if (!complete)
		printf(", %s the report is incomplete: see above",
		       *unchecked_heaps ? "and" : "but");
	put_char('.');
}

static void show_summary(const struct rootscan_summary *summary)
{
	struct phrase roots = as_count(summary->roots, "root");
	struct phrase threads = as_count(summary->threads, "thread");
	RS_AUTO_FREE char *found =
		summary->conservative_threads || summary->conservative_roots
			? formatted("%s (%" PRIu64 " conservative) in %s", roots.text,
				    summary->conservative_roots, threads.text)
			: formatted("%s in %s", roots.text, threads.text);

	show_totals(summary, *summary->kernel ? found : threads.text);
}

/* Whether a blank line goes before the record. */
static bool starts_paragraph(const struct rootscan_record *record, uint32_t last_type)
{
	switch (record->type) {
	case ROOTSCAN_RECORD_THREAD:
	case ROOTSCAN_RECORD_SUMMARY:
		return true;
	case ROOTSCAN_RECORD_STACK:
		return record->stack->tid == 0;
	case ROOTSCAN_RECORD_NOTE:
		return last_type != ROOTSCAN_RECORD_NOTE;
	default:
		return false;
	}
}

void show_text(const struct rootscan_record *record, void *view)
{
	struct text_view *text = view;

	if (text->last_type && starts_paragraph(record, text->last_type))
		put_char('\n');
	switch (record->type) {
	case ROOTSCAN_RECORD_THREAD:
		show_thread(record->thread, text);
		break;
	case ROOTSCAN_RECORD_STACK:
		show_stack(record->stack);
		break;
	case ROOTSCAN_RECORD_FRAME:
		show_frame(record->frame);
		break;
	case ROOTSCAN_RECORD_CALL:
		show_call(record->call);
		break;
	case ROOTSCAN_RECORD_ROOT:
		show_root(record->root, text);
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
	text->last_type = record->type;
}
