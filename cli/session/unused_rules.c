#include "cli/session/unused_rules.h"

#include <string.h>

#include "cli/output/status.h"

static void notes_free(struct rule_notes *notes)
{
	for (size_t i = 0; i < notes->count; i++)
		free(notes->at[i]);
	rs_array_free(notes);
}

bool unused_rules_take(struct unused_rules *rules, const struct rootscan_record *record)
{
	if (record->type != ROOTSCAN_RECORD_NOTE || strcmp(record->note->code, UNUSED_RULE) != 0)
		return false;
	bool still = !rules->any_answer;

	for (size_t i = 0; !still && i < rules->so_far.count; i++)
		still = strcmp(rules->so_far.at[i], record->note->message) == 0;
	if (still)
		need_memory(
			rs_array_push(&rules->of_answer, must_get(strdup(record->note->message))));
	return true;
}

void unused_rules_end_answer(struct unused_rules *rules, bool counts)
{
	notes_free(counts ? &rules->so_far : &rules->of_answer);
	if (counts)
		rules->so_far = rules->of_answer;
	rules->of_answer = (struct rule_notes){ 0 };
	rules->any_answer |= counts;
}

void unused_rules_free(struct unused_rules *rules)
{
	notes_free(&rules->so_far);
	notes_free(&rules->of_answer);
}
