/* A suppression is unused only if no process has needed it. */
#pragma once

#include "base/array.h"
#include "rootscan.h"

struct rule_notes {
	RS_ARRAY_OF(char *);
};

/* A zeroed one has seen no answer. */
struct unused_rules {
	struct rule_notes so_far; /* the messages of the notes */
	struct rule_notes of_answer;
	bool any_answer;
};

#define UNUSED_RULE "suppression-unused"

/* False unless the record is such a note, which is then not to be shown. */
bool unused_rules_take(struct unused_rules *rules, const struct rootscan_record *record);
void unused_rules_end_answer(struct unused_rules *rules, bool counts);
void unused_rules_free(struct unused_rules *rules);
