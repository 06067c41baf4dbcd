#include "cli/service/merged.h"

#include <inttypes.h>
#include <string.h>

#include "base/phrase.h"
#include "base/util.h"
#include "cli/output/jsonl.h"
#include "protocol/records.h"

/* What a finding and a group both have. */
struct gist {
	const char *kind;
	const char *owner;
	const char *type;
	uint64_t bytes;
	uint64_t count;
	uint64_t address;
};

static struct gist gist_of(const struct rootscan_record *record)
{
	const struct rootscan_finding *finding = record->finding;
	const struct rootscan_group *group = record->group;

	if (record->type == ROOTSCAN_RECORD_FINDING)
		return (struct gist){ rs_constant_name(rs_finding_kinds, finding->kind, "unknown"),
				      finding->owner,
				      finding->type,
				      finding->bytes,
				      finding->count,
				      finding->address };
	return (struct gist){ group->state == ROOTSCAN_STATE_LEAKED ? "leak" : "possible",
			      "",
			      *group->type ? group->type : group->name,
			      group->bytes,
			      group->blocks,
			      group->address_count ? group->addresses[0] : 0 };
}

static bool is_of_kind(const struct merged *merged, const char *kind)
{
	return strcmp(gist_of(&merged->largest).kind, kind) == 0;
}

static bool is_shared(const struct merged *merged)
{
	return merged->largest.type == ROOTSCAN_RECORD_FINDING && merged->largest.finding->shared;
}

/* `rank` tells apart those of one process that are alike. */
static char *key_of(const struct member *member, const struct rootscan_record *record, size_t rank)
{
	const struct rootscan_group *group = record->group;
	struct gist gist = gist_of(record);
	const char *program = *member->program ? member->program : member->listed.name;

	if (record->type == ROOTSCAN_RECORD_FINDING)
		return formatted("%zu %s\n%s\n%s\n%s", rank, gist.kind, gist.owner, gist.type,
				 program);
	return formatted("%zu %s %" PRIu64 " %s %u %u\n%s\n%s", rank, gist.kind, group->size,
			 group->shape, group->cycle, group->reason, group->type, program);
}

static struct merged *place_for(struct merger *merger, const struct member *member,
				const struct rootscan_record *record)
{
	for (size_t rank = 0;; rank++) {
		RS_AUTO_FREE char *key = key_of(member, record, rank);
		const size_t *index = rs_map_find(&merger->by_key, key, strlen(key));

		if (index && merger->at[*index].last != member)
			return &merger->at[*index];
		if (index)
			continue;
		must_get(rs_map_add(&merger->by_key, key, strlen(key), &merger->count,
				    sizeof merger->count));
		need_memory(rs_array_push(
			merger, (struct merged){ .least_bytes = UINT64_MAX, .one_place = true }));
		return &merger->at[merger->count - 1];
	}
}

void merger_add(struct merger *merger, const struct member *member,
		const struct rootscan_record *record)
{
	struct merged *merged = place_for(merger, member, record);
	struct gist gist = gist_of(record);

	if (merged->processes > 0)
		merged->one_place &= gist.address != 0 && gist.bytes == merged->most_bytes &&
				     gist.address == gist_of(&merged->largest).address;
	if (merged->processes == 0 || gist.bytes > merged->most_bytes) {
		merged->largest =
			(struct rootscan_record){ record->type,
						  .body = copies_keep(&merger->copies, record) };
		merged->member = member;
		merged->most_bytes = gist.bytes;
	}
	merged->last = member;
	merged->processes++;
	merged->bytes = is_shared(merged) ? merged->most_bytes : merged->bytes + gist.bytes;
	merged->count += gist.count;
	merged->least_bytes = rs_min(merged->least_bytes, gist.bytes);
	merged->workers += member->is_worker;
}

static int in_order(const void *left, const void *right)
{
	const struct merged *one = left, *other = right;
	int order = is_of_kind(one, "possible") - is_of_kind(other, "possible");

	order = order ? order : rs_compare(other->bytes, one->bytes);
	return order ? order
		     : rs_compare(gist_of(&one->largest).address, gist_of(&other->largest).address);
}

void merger_sort(struct merger *merger)
{
	rs_map_free(&merger->by_key);
	rs_array_sort(merger, in_order);
}

void merger_free(struct merger *merger)
{
	rs_array_free(merger);
	rs_map_free(&merger->by_key);
	copies_free(&merger->copies);
}

static const char *verb_of(const struct merged *merged)
{
	if (is_of_kind(merged, "leak"))
		return "lose";
	if (is_of_kind(merged, "possible"))
		return "may lose";
	return is_of_kind(merged, "retained") ? "keep" : "could do without";
}

char *merged_sentence(const struct merged *merged)
{
	const char *program = member_program_name(merged->member);
	const char *owner = gist_of(&merged->largest).owner;
	struct phrase least = as_size(merged->least_bytes);
	struct phrase most = as_size(merged->most_bytes);
	bool alike = strcmp(least.text, most.text) == 0;

	if (merged->processes == 1)
		return formatted("Only in process %d (%s)", merged->member->listed.pid, program);
	RS_AUTO_FREE char *who =
		formatted("%s %s of %s", as_number(merged->processes).text,
			  merged->workers == merged->processes ? "workers" : "processes", program);
	/* Pages from before a fork may still be shared, and then do not add up. */
	RS_AUTO_FREE char *sum = formatted(", %s in all", as_size(merged->bytes).text);

	if (is_shared(merged))
		return formatted("%s share at least %s%s%s", who, most.text,
				 *owner ? " through " : "", owner);
	return formatted("%s each %s %s%s%s%s%s%s", who, verb_of(merged), alike ? "" : least.text,
			 alike ? "" : " to ", most.text, *owner ? " through " : "", owner,
			 merged_is_inherited(merged) ? "" : sum);
}

void show_merged_json(const struct merged *merged)
{
	struct gist gist = gist_of(&merged->largest);
	RS_AUTO_FREE char *sentence = merged_sentence(merged);

	jsonl_begin("merged");
	jsonl_string("kind", gist.kind);
	jsonl_string("program", merged->member->program);
	jsonl_string("owner", gist.owner);
	jsonl_string("block_type", gist.type);
	jsonl_number("processes", merged->processes);
	jsonl_number("bytes", merged->bytes);
	jsonl_number("count", merged->count);
	jsonl_number("least_bytes", merged->least_bytes);
	jsonl_number("most_bytes", merged->most_bytes);
	jsonl_number("pid", (uint64_t)merged->member->listed.pid);
	if (gist.address)
		jsonl_hex("address", gist.address);
	jsonl_bool("inherited", merged_is_inherited(merged));
	jsonl_string("message", sentence);
	jsonl_end();
}
