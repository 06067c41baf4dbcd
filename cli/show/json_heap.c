/* The records of `heap` and `why` as JSON Lines. */
#include "cli/output/jsonl.h"
#include "cli/show/json.h"
#include "cli/show/names.h"

static void put_retained(uint64_t blocks, uint64_t bytes)
{
	jsonl_number("retained_blocks", blocks);
	jsonl_number("retained_bytes", bytes);
}

static void show_owner(const struct rootscan_owner *owner)
{
	jsonl_begin("owner");
	jsonl_number("id", owner->id);
	jsonl_string("name", owner->name);
	jsonl_string("source", owner->leaked ? "leaked" : source_name(owner->source));
	if (owner->tid)
		jsonl_number("tid", (uint64_t)owner->tid);
	if (*owner->module)
		jsonl_string("module", owner->module);
	if (owner->address)
		jsonl_hex("address", owner->address);
	put_retained(owner->retained_blocks, owner->retained_bytes);
	jsonl_number("shared_blocks", owner->shared_blocks);
	jsonl_number("shared_bytes", owner->shared_bytes);
	if (*owner->shared_with)
		jsonl_string("shared_with", owner->shared_with);
	jsonl_string("block_type", owner->type);
	jsonl_number("type_blocks", owner->type_blocks);
}

static void show_type(const struct rootscan_type *type)
{
	jsonl_begin("block_type");
	jsonl_string("name", type->name);
	jsonl_number("blocks", type->blocks);
	jsonl_number("bytes", type->bytes);
	jsonl_number("retained_bytes", type->retained_bytes);
	jsonl_string("owner", type->owner);
}

static void begin_of_block(const char *record, uint64_t address, uint64_t size, const char *type)
{
	jsonl_begin(record);
	jsonl_hex("address", address);
	jsonl_number("size", size);
	jsonl_string("block_type", type);
}

static void show_holder(const struct rootscan_holder *holder)
{
	begin_of_block("holder", holder->address, holder->size, holder->type);
	put_retained(holder->retained_blocks, holder->retained_bytes);
	jsonl_string("owner", holder->owner);
}

static void show_path(const struct rootscan_path *path)
{
	jsonl_begin("path");
	jsonl_number("id", path->id);
	jsonl_number("parent", path->parent);
	jsonl_number("owner", path->owner);
	jsonl_bool("shared", path->shared);
	jsonl_string("name", path->name);
	jsonl_number("own_blocks", path->own_blocks);
	jsonl_number("blocks", path->blocks);
	jsonl_number("bytes", path->bytes);
	put_retained(path->retained_blocks, path->retained_bytes);
}

static void show_step(const char *record, const struct rootscan_step *step)
{
	begin_of_block(record, step->address, step->size, step->type);
	show_json_state(step->state, step->reason);
	if (step->slot) {
		jsonl_hex("slot", step->slot);
		jsonl_hex("value", step->value);
	}
	if (*step->member)
		jsonl_string("member", step->member);
}

void show_json_of_heap(const struct rootscan_record *record)
{
	switch (record->type) {
	case ROOTSCAN_RECORD_USAGE:
		jsonl_begin("usage");
		jsonl_string("kind", record->usage->kind);
		jsonl_number("bytes", record->usage->bytes);
		break;
	case ROOTSCAN_RECORD_OWNER:
		show_owner(record->owner);
		break;
	case ROOTSCAN_RECORD_TYPE:
		show_type(record->block_type);
		break;
	case ROOTSCAN_RECORD_HOLDER:
		show_holder(record->holder);
		break;
	case ROOTSCAN_RECORD_PATH:
		show_path(record->path);
		break;
	case ROOTSCAN_RECORD_STEP:
		show_step("step", record->step);
		break;
	case ROOTSCAN_RECORD_REFERRER:
		show_step("referrer", record->referrer);
		break;
	default:
		return;
	}
	jsonl_end();
}
