#include "libheap/findings/wording.h"

#include <inttypes.h>
#include <stdio.h>

#include "libheap/graph/edges.h"
#include "libheap/types/managed.h"

int rs_plain_length(const struct rs_type *type)
{
	const char *end =
		strstr(type->name, type->evidence == RS_BY_LOOK ? " [" : " (make_shared)");

	return (int)(end ? (size_t)(end - type->name) : strlen(type->name));
}

static void name_member(const struct rs_type *type, const char *member,
			char name[RS_LINK_NAME_SIZE])
{
	if (RS_BEGINS(type->name, "closure "))
		snprintf(name, RS_LINK_NAME_SIZE, "%s, captured by a %s", member, type->name);
	else
		snprintf(name, RS_LINK_NAME_SIZE, "%.*s%s%s", rs_plain_length(type), type->name,
			 *member == '['                    ? ""
			 : type->evidence == RS_BY_RUNTIME ? "."
							   : "::",
			 member);
}

void rs_link_name(const struct rs_link *link, char name[RS_LINK_NAME_SIZE])
{
	if (link->holder && *link->step)
		name_member(link->holder, rs_step_member(link->step), name);
	else
		snprintf(name, RS_LINK_NAME_SIZE, "%.*s%s", rs_plain_length(link->type),
			 link->type->name,
			 link->type->evidence == RS_BY_LOOK && strstr(link->type->name, " [") ? "s"
											      : "");
}

void rs_pointer_name(struct rs_types *types, uint64_t from, uint64_t to,
		     char name[RS_LINK_NAME_SIZE])
{
	const struct rs_type *type = rs_type_of_block(types, from);
	char member[RS_LINK_NAME_SIZE / 2] = "";
	struct rs_object_member found;
	uint64_t slot = 0;

	if (rs_managed_member(types, rs_managed_whole(types, from), to, &(uint64_t){ UINT64_MAX },
			      &found) &&
	    found.step) {
		type = rs_type_of_block(types, rs_managed_whole(types, from));
		snprintf(member, sizeof member, "%s", rs_step_member(found.step));
	}
	for (struct rs_reference_walk walk = rs_references_of(types->heap, from);
	     !*member && rs_reference_next(&walk);) {
		if (walk.target != to)
			continue;
		slot = slot ? slot : walk.slot;
		rs_type_member(type, walk.slot - from, member, sizeof member);
	}
	if (*member)
		name_member(type, member, name);
	else
		snprintf(name, RS_LINK_NAME_SIZE, "%.*s+%" PRIu64, rs_plain_length(type),
			 type->name, slot - from);
}

void rs_say_owner(struct rs_inquiry *inquiry, struct rs_finding *finding,
		  const struct rs_owner *owner, uint32_t threads)
{
	if (owner->what && owner->function)
		rs_say(inquiry, rs_evidence(inquiry, finding), "%s is %s of %s%s%s.", owner->name,
		       owner->what, owner->function, threads > 1 ? "; that is the sum over " : "",
		       threads > 1 ? as_count(threads, "call").text : "");
	else if (owner->what)
		rs_say(inquiry, rs_evidence(inquiry, finding), "%s is %s.", owner->name,
		       owner->what);
	else if (owner->module && owner->source == RS_SOURCE_TLS)
		rs_say(inquiry, rs_evidence(inquiry, finding),
		       "%s is a thread-local variable of %s; that is the sum over %s.", owner->name,
		       owner->module->name, as_count(threads, "thread").text);
	else if (owner->module)
		rs_say(inquiry, rs_evidence(inquiry, finding), "%s is a global variable of %s%s.",
		       owner->name, owner->module->name,
		       strstr(owner->name, "+0x") ? " that has no symbol" : "");
	else if (owner->layout && threads > 1)
		rs_say(inquiry, rs_evidence(inquiry, finding),
		       "%s is a local variable of %s; that is the sum over %s.", owner->name,
		       owner->function, as_count(threads, "thread").text);
	else if (owner->layout)
		rs_say(inquiry, rs_evidence(inquiry, finding), "%s is a local variable of %s.",
		       owner->name, owner->function);
	else if (threads > 1)
		rs_say(inquiry, rs_evidence(inquiry, finding), "That is the sum over %s.",
		       as_count(threads, "thread").text);
}

void rs_say_unwritten(struct rs_inquiry *inquiry, struct rs_finding *finding,
		      uint64_t allocated_bytes)
{
	if (allocated_bytes > finding->bytes + finding->bytes / 8)
		rs_say(inquiry, rs_evidence(inquiry, finding),
		       "%s is allocated; the rest was never written, and is not resident.",
		       as_size(allocated_bytes).text);
}
