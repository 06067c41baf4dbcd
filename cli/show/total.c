#include "cli/show/total.h"

#include <string.h>

#include "cli/output/jsonl.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/show/text.h"

enum {
	BYTES_WIDTH = 12,
	MOST_NAMED = 8
};

static struct leaker *leaker_for(struct total *total, const struct rootscan_process *process)
{
	bool counts = process_counts(process);

	for (size_t i = 0; i < total->leakers.count; i++)
		if (total->leakers.at[i].counts == counts &&
		    strcmp(total->leakers.at[i].program, process->program) == 0)
			return &total->leakers.at[i];
	need_memory(rs_array_push(&total->leakers,
				  (struct leaker){ .program = must_get(strdup(process->program)),
						   .counts = counts }));
	return &total->leakers.at[total->leakers.count - 1];
}

static void add_leaks(struct leaker *leaker, const struct rootscan_process *process, uint64_t bytes)
{
	leaker->processes++;
	leaker->bytes += bytes;
	if (leaker->command && bytes <= leaker->most_bytes)
		return;
	free(leaker->command);
	leaker->command = must_get(strdup(process->command));
	leaker->pid = process->pid;
	leaker->most_bytes = bytes;
}

void total_add(struct total *total, const struct rootscan_process *process,
	       const struct rootscan_summary *summary)
{
	bool complete = summary && summary->complete;

	total->incomplete |= process_counts(process) && !complete;
	total->has_faults |= !complete || summary->leaked_blocks > 0;
	if (!summary) {
		total->unchecked++;
		return;
	}
	total->processes++;
	total->pss_bytes += process->pss_bytes;
	if (summary->leaked_blocks > 0)
		add_leaks(leaker_for(total, process), process, summary->leaked_bytes);
	if (!process_counts(process))
		return;
	total->counted++;
	total->leaking += summary->leaked_blocks > 0;
	total->leaked_blocks += summary->leaked_blocks;
	total->leaked_bytes += summary->leaked_bytes;
	total->has_unchecked_heaps |= *summary->unchecked_heaps != '\0';
	total->has_suppressed |=
		summary->suppressed_blocks > 0 && !(process->flags & ROOTSCAN_PROCESS_FORKED);
}

void total_free(struct total *total)
{
	for (size_t i = 0; i < total->leakers.count; i++) {
		free(total->leakers.at[i].program);
		free(total->leakers.at[i].command);
	}
	rs_array_free(&total->leakers);
}

void show_process_heading(const struct rootscan_process *process)
{
	text_style(STYLE_HEADING);
	text_print("== Process %d: %s", process->pid, process->command);
	text_style(STYLE_PLAIN);
	if (process->flags & ROOTSCAN_PROCESS_FORKED)
		printf(" (forked from %d)", process->parent);
	if (process->signal)
		printf(" (killed by signal %u)", process->signal);
	else if (process->exit_status)
		printf(" (exit status %u)", process->exit_status);
	put_string("\n\n");
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct leaker *one = left, *other = right;

	if (one->bytes != other->bytes)
		return one->bytes < other->bytes ? 1 : -1;
	return strcmp(one->program, other->program);
}

struct phrase as_processes(uint64_t count)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof phrase.text, "%.40s process%s", as_number(count).text,
		 count == 1 ? "" : "es");
	return phrase;
}

static void show_leaker(const struct leaker *leaker)
{
	text_print("%*s  process %d", BYTES_WIDTH, as_size(leaker->bytes).text, leaker->pid);
	if (leaker->processes > 1)
		printf(" and %s more", as_number(leaker->processes - 1).text);
	text_line(": %s", leaker->command);
}

static void show_uncounted(const struct total *total)
{
	size_t named = 0;

	for (const struct leaker *leaker = total->leakers.at;
	     leaker < rs_array_end(&total->leakers); leaker++)
		if (!leaker->counts && named++ < MOST_NAMED)
			text_print("%s%s (%s)",
				   named == 1 ? "Not counted: the leaks of the system's own "
					      : ", ",
				   basename(leaker->program), as_size(leaker->bytes).text);
	if (named > MOST_NAMED)
		printf(" and %zu more", named - MOST_NAMED);
	if (named > 0)
		put_string(".\n");
}

static void show_conclusion(const struct total *total)
{
	text_style(total->leaking || total->incomplete ? STYLE_WARNING : STYLE_HEADING);
	if (total->leaking)
		printf("%s leaked in %s by %s of %s", as_size(total->leaked_bytes).text,
		       as_count(total->leaked_blocks, "block").text, as_number(total->leaking).text,
		       as_processes(total->processes).text);
	else if (total->counted == 0 && (total->incomplete || total->processes == 0))
		put_string("None of your programs was checked");
	else
		printf("No leaks %s in %s", total->has_suppressed ? "but suppressed ones" : "found",
		       as_processes(total->counted ? total->counted : total->processes).text);
	if (!total->leaking && total->counted && total->counted < total->processes)
		printf(", beside %s of the system's",
		       as_number(total->processes - total->counted).text);
	if (total->unchecked)
		printf("; %s went unchecked", as_processes(total->unchecked).text);
	show_caveats(total->has_unchecked_heaps ? "a runtime" : "", !total->incomplete);
	text_style(STYLE_PLAIN);
	put_char('\n');
}

void show_total(struct total *total, bool narrowed)
{
	rs_array_sort(&total->leakers, compare_largest_first);
	if (total->leaking)
		text_styled_line(STYLE_HEADING, "Programs that leak");
	for (size_t i = 0; i < total->leakers.count; i++)
		if (total->leakers.at[i].counts)
			show_leaker(&total->leakers.at[i]);
	if (total->leaking)
		put_char('\n');
	show_uncounted(total);
	if (!narrowed && (total->leakers.count > 0 || total->incomplete) &&
	    total->processes + total->unchecked > 1)
		put_string(
			"To choose the programs that are checked and count, give --only PATTERN, "
			"such as --only 'test_*'.\n");
	show_conclusion(total);
}

void show_total_json(const struct total *total)
{
	jsonl_begin("total");
	jsonl_number("processes", total->processes);
	jsonl_number("pss_bytes", total->pss_bytes);
	jsonl_number("leaked_bytes", total->leaked_bytes);
	jsonl_number("leaked_blocks", total->leaked_blocks);
	jsonl_number("leaking_processes", total->leaking);
	jsonl_number("unchecked_processes", total->unchecked);
	jsonl_bool("complete", !total->incomplete);
	jsonl_end();
}
