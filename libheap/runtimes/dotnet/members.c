/* The members of an object. Those of a container's arrays and nodes count as its own. */
#include "libheap/graph/edges.h"
#include "libheap/runtimes/dotnet/names.h"

struct visit {
	struct rs_types *types;
	const struct rs_dn *dn;
	struct rs_member_visitor *visitor;
	bool folds;
	bool indexed;
	bool in_part;
	struct rs_addresses parts; /* still to be visited */
	uint64_t filled;           /* the entries that were met */
	int64_t count;             /* what the container says of them */
	bool counted;
};

/* An object, or an element of an array. */
struct whole {
	const struct rs_dn_class *class;
	uint64_t start;
	uint64_t index;
	uint64_t length; /* of that array */
};

const struct rs_dn_class *rs_dn_named_class(struct rs_types *types, uint64_t object)
{
	struct rs_dn_class *class = rs_dn_class_of(types->heap->runtime_state, object);

	if (!class || class->type)
		return class;
	for (size_t i = 0; i < class->count; i++) {
		class->at[i].step = rs_types_text(types, "%s", class->at[i].step);
		class->at[i].folded = rs_types_text(types, "%s", class->at[i].folded);
	}
	class->type = rs_types_add(
		types, (struct rs_type){ .name = class->name,
					 .evidence = RS_BY_RUNTIME,
					 .role = rs_dn_is_container(class) ? RS_ROLE_STORAGE
						 : class->is_frameworks || class->is_array
							 ? RS_ROLE_NODE
							 : RS_ROLE_NONE });
	return class;
}

/* All empty lists share one array, and all empty trees one node. A delegate may keep other things
 * in place of its list. */
static bool is_part(const struct visit *visit, uint64_t object)
{
	const struct rs_dn_class *class = rs_dn_class_of(visit->dn, object);

	if (class && class->height)
		return (uint8_t)rs_heap_bits(visit->dn->heap, object + class->height->offset) != 0;
	return class && (class->is_array ? rs_dn_length(visit->dn, object) > 0
					 : class->role == RS_DN_INNER || rs_dn_is_container(class));
}

static void give(struct visit *visit, const struct whole *whole, const struct rs_dn_field *field,
		 uint64_t value)
{
	const struct rs_dn_field *key = whole->class->key;
	struct rs_object_member member = {
		.kind = RS_MEMBER_ATTRIBUTE,
		.step = visit->in_part ? field->folded : field->step,
		.slot = whole->start + field->offset,
		.value = value,
		.index = whole->class->is_vector && (visit->indexed || !visit->in_part)
				 ? whole->index
				 : RS_DN_NO_INDEX,
		.scalar = value == 0 ? (uint8_t)field->element : 0,
	};

	if (visit->in_part && field->use == RS_DN_KEY) {
		member.kind = RS_MEMBER_KEY;
	} else if (visit->in_part && key && field->use == RS_DN_ENTRY) {
		member.kind = RS_MEMBER_VALUE;
		member.key = whole->start + key->offset;
		member.scalar_key = (uint8_t)key->element;
	} else if (*member.step == '[') {
		member.kind = RS_MEMBER_ELEMENT;
	}
	visit->visitor->see(visit->visitor, &member);
}

/* The block that the field leads to, or 0. */
static uint64_t target_of(const struct visit *visit, const struct rs_dn_field *field, uint64_t slot)
{
	const struct rs_heap *heap = visit->dn->heap;
	bool is_address = rs_dn_is_address(field->element) && slot % RS_WORD == 0;
	uint64_t word =
		is_address || field->element == RS_ELEMENT_CLASS ? rs_heap_word(heap, slot) : 0;

	return word == 0 || rs_is_muted(heap, slot) ||
			       (is_address && !rs_blocks_find(&heap->blocks, word))
		       ? 0
		       : word;
}

/* The length of its array, or 0. */
static uint64_t ring_length(const struct visit *visit, const struct whole *whole)
{
	for (size_t i = 0; i < whole->class->count; i++) {
		const struct rs_dn_field *field = &whole->class->at[i];
		uint64_t part = target_of(visit, field, whole->start + field->offset);
		const struct rs_dn_class *class = rs_dn_class_of(visit->dn, part);

		if (field->use == RS_DN_PART && class && class->is_array)
			return rs_dn_length(visit->dn, part);
	}
	return 0;
}

static void count_entries(struct visit *visit, const struct whole *whole)
{
	const struct rs_dn_class *class = whole->class;
	const struct rs_heap *heap = visit->dn->heap;
	int64_t count = 0;
	bool has_turn = false, has_entry = false, filled = false;

	for (const struct rs_dn_field *field = class->at; field < rs_array_end(class); field++) {
		uint64_t bits = field->use ? rs_heap_bits(heap, whole->start + field->offset) : 0;

		if (field->use == RS_DN_COUNT || field->use == RS_DN_VACANT) {
			count +=
				field->use == RS_DN_COUNT ? (int32_t)bits : -(int64_t)(int32_t)bits;
			visit->counted = true;
		} else if (field->use == RS_DN_TURN && whole->length > 0) {
			has_turn = true;
			filled = (bits - whole->index) % whole->length == 1;
		}
		has_entry |= field->use == RS_DN_ENTRY && (!class->is_array || bits != 0);
	}
	visit->count += count < 0 ? count + (int64_t)ring_length(visit, whole) : count;
	visit->filled += has_turn ? filled : has_entry;
}

static void visit_whole(struct visit *visit, const struct whole *whole)
{
	const struct rs_dn_class *class = whole->class;
	bool shows = visit->visitor->wants_scalars && !visit->in_part;

	if (visit->folds && (!visit->counted || !class->is_array))
		count_entries(visit, whole);
	for (size_t i = 0; i < class->count && !visit->visitor->done; i++) {
		const struct rs_dn_field *field = &class->at[i];
		uint64_t slot = whole->start + field->offset;
		uint64_t target = target_of(visit, field, slot);
		bool leads_on = visit->folds && field->use == RS_DN_PART && is_part(visit, target);
		bool hidden =
			field->use == RS_DN_CURSOR || (visit->in_part && field->use == RS_DN_PART);

		visit->types->failed |= leads_on && !rs_array_push(&visit->parts, target);
		if (shows || (target != 0 && !leads_on && !hidden))
			give(visit, whole, field, target);
	}
}

static void visit_fields(struct visit *visit, const struct rs_dn_class *class, uint64_t object)
{
	struct whole whole = { .class = class, .start = object };
	/* Only its entries tell how full a container is that keeps no count. */
	bool wanted = class->has_pointers ||
		      (visit->in_part ? !visit->counted : visit->visitor->wants_scalars);

	if (!class->is_array) {
		visit_whole(visit, &whole);
		return;
	}
	uint64_t length = wanted ? rs_dn_length(visit->dn, object) : 0;

	for (whole = (struct whole){ class, rs_dn_elements(class, object), 0, length };
	     whole.index < length && !visit->visitor->done;
	     whole.index++, whole.start += class->item_size)
		visit_whole(visit, &whole);
}

/* Damaged nodes may form a ring, so there are no more steps than blocks. */
static void visit_parts(struct visit *visit)
{
	struct rs_member_visitor *visitor = visit->visitor;

	visit->in_part = true;
	for (uint64_t left = visit->dn->heap->blocks.count;
	     left > 0 && visit->parts.count > 0 && !visitor->done; left--) {
		struct rs_object_member part = { RS_MEMBER_PART, "",
						 .value = visit->parts.at[--visit->parts.count] };
		const struct rs_dn_class *class = rs_dn_named_class(visit->types, part.value);

		visitor->knows_part = false;
		visitor->see(visitor, &part);
		visitor->entry_size = rs_max(visitor->entry_size,
					     class->is_array ? class->item_size : class->base_size);
		if (!visitor->knows_part)
			visit_fields(visit, class, part.value);
	}
}

static void visit_ties(struct visit *visit, const struct rs_dn_class *class, uint64_t object)
{
	const struct rs_disguises *ties = &visit->dn->heap->disguised;

	for (size_t i = rs_disguises_from(ties, object);
	     i < ties->count && ties->at[i].slot == object && !visit->visitor->done; i++) {
		uint64_t target = ties->at[i].target;
		struct rs_object_member member = {
			RS_MEMBER_ATTRIBUTE,
			rs_types_text(visit->types, target == class->keeper ? ".<assembly>"
									    : RS_DN_DEPENDENT_STEP),
			object, .value = target
		};

		visit->visitor->see(visit->visitor, &member);
	}
}

uint64_t rs_dn_visit_members(struct rs_types *types, uint64_t object,
			     struct rs_member_visitor *visitor)
{
	const struct rs_dn_class *class = rs_dn_named_class(types, object);

	if (!class)
		return 0;
	struct visit visit = { types, types->heap->runtime_state, visitor,
			       .folds = rs_dn_is_container(class) || class->role == RS_DN_DELEGATE,
			       .indexed = class->role != RS_DN_CONTAINER };

	visit_fields(&visit, class, object);
	visit_ties(&visit, class, object);
	visit_parts(&visit);
	rs_array_free(&visit.parts);
	return visit.counted ? (uint64_t)(visit.count > 0 ? visit.count : 0) : visit.filled;
}
