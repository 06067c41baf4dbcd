#include "libclr/types.h"

#include "arch/arch.h"
#include "libclr/formats/metadata.h"

enum {
	TYPE_GENERICS = 0x30,
	TYPE_SHARED = 0x20,
	TYPE_STACK_ONLY = 0x1000,
	TYPE_ITEM_SIZE = 0xffff, /* in place of the three above */
	TYPE_IS_VECTOR = 0x20000,
	TYPE_CATEGORY = 0xc0000,
	TYPE_VALUE = 0x40000,
	TYPE_ARRAY = 0x80000,
	TYPE_HAS_REFERENCES = 0x1000000,
	TYPE_HAS_ITEMS_BIT = 31,
	TYPE_ROW_SHIFT = 8,
	CLASS_IS_CANONICAL_TYPE = 1,

	METHOD_KIND = 0x7,
	METHOD_SIZE_CLASS = 0x3f, /* its kind, and which optional members follow it */
	METHOD_STATIC = 0x80,
	METHOD_UNBOXING = 0x4000,
	INSTANCE_KIND = 0x7,
	INSTANCE_SHARED = 3,
	INSTANCE_STUB = 4,
	DYNAMIC_EMITTED = 0x4000,
	CHUNK_ENDS_IN_LOADER = 0x8000,

	TOKEN_ROW_BITS = 24,
	LONGEST_CHAIN = 4096,
};

static enum rs_clr_category category_of(uint64_t flags)
{
	switch (flags & TYPE_CATEGORY) {
	case 0:
		return RS_CLR_CLASS;
	case TYPE_VALUE:
		return RS_CLR_VALUE_TYPE;
	case TYPE_ARRAY:
		return flags & TYPE_IS_VECTOR ? RS_CLR_VECTOR : RS_CLR_ARRAY;
	default:
		return RS_CLR_INTERFACE;
	}
}

/* It has a dictionary for each generic ancestor, its own last, which begins with its arguments. */
static struct rs_clr_instantiation arguments_of(struct rs_clr *clr, uint64_t dictionaries)
{
	uint64_t counts = dictionaries - RS_WORD;
	uint64_t last = rs_clr_get(clr, counts, RS_CLR_GENERICS_DICTIONARIES) - 1;

	return (struct rs_clr_instantiation){ rs_clr_word(clr, dictionaries + last * RS_WORD),
					      (uint32_t)rs_clr_get(clr, counts,
								   RS_CLR_GENERICS_ARGUMENTS) };
}

bool rs_clr_read_type(struct rs_clr *clr, uint64_t address, struct rs_clr_type *type)
{
	uint64_t faults = clr->faults;
	uint64_t canonical = address;
	uint64_t class_record = address % RS_WORD ? 0 : rs_clr_get(clr, address, RS_CLR_TYPE_CLASS);

	if (class_record & CLASS_IS_CANONICAL_TYPE) {
		canonical = class_record - CLASS_IS_CANONICAL_TYPE;
		class_record = rs_clr_get(clr, canonical, RS_CLR_TYPE_CLASS);
	}
	if (class_record == 0 || rs_clr_get(clr, class_record, RS_CLR_CLASS_TYPE) != canonical)
		return false;
	uint64_t flags = rs_clr_get(clr, address, RS_CLR_TYPE_FLAGS);
	uint64_t instance = rs_clr_get(clr, address, RS_CLR_TYPE_INSTANCE);

	*type = (struct rs_clr_type){
		.category = category_of(flags),
		.class_record = class_record,
		.module = rs_clr_get(clr, address, RS_CLR_TYPE_MODULE),
		.token = RS_TOKEN_TYPE_DEF |
			 (uint32_t)(rs_clr_get(clr, address, RS_CLR_TYPE_FLAGS2) >> TYPE_ROW_SHIFT),
		.base_size = (uint32_t)rs_clr_get(clr, address, RS_CLR_TYPE_BASE_BYTES),
		.has_references = flags & TYPE_HAS_REFERENCES,
	};
	if (flags >> TYPE_HAS_ITEMS_BIT) {
		type->item_size = flags & TYPE_ITEM_SIZE;
		type->element = type->category == RS_CLR_CLASS ? 0 : instance;
	} else {
		type->stack_only = flags & TYPE_STACK_ONLY;
		type->shared = (flags & TYPE_GENERICS) == TYPE_SHARED;
		if (flags & TYPE_GENERICS)
			type->arguments = arguments_of(clr, instance);
	}
	return clr->faults == faults;
}

/* The low bits of a row are the method's own, and the others its chunk's. */
static uint32_t token_of(struct rs_clr *clr, uint64_t method, uint64_t chunk)
{
	uint64_t bits = rs_min(rs_clr_global(clr, RS_CLR_TOKEN_BITS), TOKEN_ROW_BITS);
	uint64_t low = rs_clr_get(clr, method, RS_CLR_METHOD_TOKEN) % (UINT64_C(1) << bits);
	uint64_t high = rs_clr_get(clr, chunk, RS_CLR_CHUNK_TOKEN) << bits;

	return RS_TOKEN_METHOD_DEF | (uint32_t)((high | low) & RS_TOKEN_ROW);
}

bool rs_clr_read_method(struct rs_clr *clr, uint64_t address, struct rs_clr_method *method)
{
	uint64_t faults = clr->faults;
	uint64_t flags = rs_clr_get(clr, address, RS_CLR_METHOD_FLAGS);
	uint64_t chunk = address - rs_clr_offset(clr, RS_CLR_CHUNK_SIZE) -
			 rs_clr_get(clr, address, RS_CLR_METHOD_CHUNK_INDEX) *
				 rs_clr_global(clr, RS_CLR_METHOD_ALIGNMENT);

	*method = (struct rs_clr_method){
		.kind = (enum rs_clr_method_kind)(flags & METHOD_KIND),
		.owner_address = rs_clr_get(clr, chunk, RS_CLR_CHUNK_TYPE),
		.chunk = chunk,
		.token = token_of(clr, address, chunk),
		.is_static = flags & METHOD_STATIC,
		.unboxing = rs_clr_get(clr, address, RS_CLR_METHOD_TOKEN) & METHOD_UNBOXING,
	};
	if (method->kind == RS_CLR_METHOD_DYNAMIC)
		method->emitted = rs_clr_get(clr, address, RS_CLR_DYNAMIC_FLAGS) & DYNAMIC_EMITTED;
	if (method->kind == RS_CLR_METHOD_INSTANTIATED) {
		uint64_t kind = rs_clr_get(clr, address, RS_CLR_INSTANCE_FLAGS) & INSTANCE_KIND;

		method->shared = kind == INSTANCE_SHARED;
		method->instantiating = kind == INSTANCE_STUB && !method->unboxing;
		method->arguments = (struct rs_clr_instantiation){
			rs_clr_get(clr, address, RS_CLR_INSTANCE_TYPES),
			(uint32_t)rs_clr_get(clr, address, RS_CLR_INSTANCE_COUNT)
		};
	}
	return rs_clr_read_type(clr, method->owner_address, &method->owner) &&
	       clr->faults == faults;
}

uint64_t rs_clr_loader_of_type(struct rs_clr *clr, uint64_t type)
{
	return rs_clr_get(clr, rs_clr_get(clr, type, RS_CLR_TYPE_AUXILIARY),
			  RS_CLR_AUXILIARY_LOADER);
}

uint64_t rs_clr_loader_of_method(struct rs_clr *clr, const struct rs_clr_method *method)
{
	if (!(rs_clr_get(clr, method->chunk, RS_CLR_CHUNK_TOKEN) & CHUNK_ENDS_IN_LOADER))
		return rs_clr_loader_of_type(clr, method->owner_address);
	uint64_t units = rs_clr_get(clr, method->chunk, RS_CLR_CHUNK_LAST_UNIT) + 1;

	return rs_clr_word(clr, method->chunk + rs_clr_offset(clr, RS_CLR_CHUNK_SIZE) +
					units * rs_clr_global(clr, RS_CLR_METHOD_ALIGNMENT));
}

uint64_t rs_clr_method_in_slot(struct rs_clr *clr, uint64_t type, uint32_t slot)
{
	struct rs_clr_type owner;
	uint64_t faults = clr->faults;

	if (!rs_clr_read_type(clr, type, &owner))
		return 0;
	uint64_t chunk = rs_clr_get(clr, owner.class_record, RS_CLR_CLASS_CHUNKS);

	for (int chunks = 0; chunk != 0 && chunks < LONGEST_CHAIN; chunks++) {
		uint64_t method = chunk + rs_clr_offset(clr, RS_CLR_CHUNK_SIZE);
		uint64_t last = rs_clr_get(clr, chunk, RS_CLR_CHUNK_LAST);

		for (uint64_t i = 0; i <= last; i++) {
			uint64_t flags = rs_clr_get(clr, method, RS_CLR_METHOD_FLAGS);

			if (rs_clr_get(clr, method, RS_CLR_METHOD_SLOT) == slot)
				return clr->faults == faults ? method : 0;
			method += rs_clr_number(clr,
						rs_clr_global(clr, RS_CLR_METHOD_SIZES) +
							(flags & METHOD_SIZE_CLASS),
						1);
		}
		chunk = rs_clr_get(clr, chunk, RS_CLR_CHUNK_NEXT);
	}
	return 0;
}

uint64_t rs_clr_loaded_type(struct rs_clr *clr, uint64_t module, uint32_t token)
{
	uint64_t row = token & RS_TOKEN_ROW;
	uint64_t map = module + rs_clr_offset(clr, token - row == RS_TOKEN_TYPE_DEF
							   ? RS_CLR_MODULE_TYPE_DEFS
							   : RS_CLR_MODULE_TYPE_REFS);

	for (int i = 0; map != 0 && i < LONGEST_CHAIN; i++) {
		uint64_t count = rs_clr_get(clr, map, RS_CLR_LOOKUP_COUNT);

		if (row < count)
			return rs_align_down(
				rs_clr_word(clr, rs_clr_get(clr, map, RS_CLR_LOOKUP_ITEMS) +
							 row * RS_WORD),
				RS_WORD);
		row -= count;
		map = rs_clr_get(clr, map, RS_CLR_LOOKUP_NEXT);
	}
	return 0;
}
