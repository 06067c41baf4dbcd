/* One process's turn. What goes wrong is kept with that member, and spoils no other. */
#pragma once

#include "cli/service/members.h"

/* `work` has a client with the member's image. Only EXIT_USAGE is reported, and concerns them all.
 */
typedef enum exit_status member_work(struct rootscan_client *client, void *context);
enum exit_status member_visit(struct member *member, member_work *work, void *context);

/* For `work` to call with each record of its main answer. */
void member_take(struct member *member, const struct rootscan_record *record);

/* Whether the service's figures lack something of it. One that has ended has nothing. */
bool member_is_gap(const struct member *member);
/* Of one that has ended or is a gap: a word or two, and the note that says so. */
const char *member_fate_words(const struct member *member);
struct rootscan_note member_note(const struct member *member);
