/* The rows of a runtime's object. */
#include "libheap/contents/object.h"
#include "libheap/types/managed.h"

struct lister {
	struct rs_member_visitor visitor;
	struct rs_listing *listing;
	uint64_t counts[2]; /* of attributes, and of entries */
};

static void put_value(struct rs_listing *listing, struct rootscan_member row, uint64_t object)
{
	const struct rs_naming *naming = rs_naming_of(listing->types);
	size_t size = rs_listing_text_size(listing) + 1;
	RS_AUTO_FREE char *text = malloc(size);
	struct rs_literal literal = { .text = text, .size = size };
	uint64_t block = rs_blocks_find(&listing->types->heap->blocks, object);
	bool is_object = !block || rs_managed_object(listing->types, block) == object;
	const struct rs_type *type = is_object ? naming->type_of(listing->types, object) : NULL;

	listing->types->failed |= !text;
	if (!type || !text) {
		rs_listing_put_pointer(listing, row, object, RS_TEXT_NO);
		return;
	}
	if (!naming->express(listing->types, object, &literal)) {
		row.target = object;
		row.target_name = type->name;
	} else if (literal.is_text && *text) {
		row.type = type->name;
		row.text = text;
		row.text_cut = literal.cut;
	} else {
		row.type = type->name;
		row.value = literal.is_text ? "\"\"" : text;
	}
	rs_listing_put(listing, row);
}

static void list_member(struct rs_member_visitor *visitor, const struct rs_object_member *member)
{
	struct lister *lister = (struct lister *)visitor;
	struct rs_listing *listing = lister->listing;
	char name[RS_PHRASE_SIZE], value[RS_PHRASE_SIZE];

	if (member->kind == RS_MEMBER_PART || member->kind == RS_MEMBER_KEY ||
	    member->kind == RS_MEMBER_CLASS ||
	    lister->counts[member->kind != RS_MEMBER_ATTRIBUTE]++ >= listing->limit)
		return;
	rs_naming_of(listing->types)
		->spell(listing->types, member, listing->contents, name, sizeof name);
	struct rootscan_member row = { .address = member->slot,
				       .size = RS_WORD,
				       .name = name + (*name == '.') };

	if (member->scalar == 0) {
		put_value(listing, row, member->value);
		return;
	}
	row.size = rs_naming_of(listing->types)
			   ->write_scalar(listing->types, member, value, sizeof value);
	row.value = value;
	rs_listing_put(listing, row);
}

void rs_list_members(struct rs_listing *listing, uint64_t object)
{
	struct rs_types *types = listing->types;
	struct lister lister = { .visitor = { list_member, .wants_scalars = true },
				 .listing = listing };
	char text[RS_PHRASE_SIZE];

	if (rs_naming_of(types)->express(types, object,
					 &(struct rs_literal){ .text = text, .size = sizeof text }))
		put_value(listing, (struct rootscan_member){ .name = "(value)" }, object);
	rs_naming_of(types)->visit(types, object, &lister.visitor);
	for (size_t i = 0; i < RS_COUNT(lister.counts); i++)
		if (lister.counts[i] > listing->limit)
			rs_listing_put(listing,
				       (struct rootscan_member){ .kind = ROOTSCAN_MEMBER_CUT,
								 .count = lister.counts[i] -
									  listing->limit });
}
