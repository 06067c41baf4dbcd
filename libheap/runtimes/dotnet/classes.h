/* The types of objects, each with all of its fields in one row: those of its ancestors and of its
 * structs too. For an array they are those of one element. */
#pragma once

#include "libclr/formats/elements.h"
#include "libheap/runtimes/dotnet/dotnet.h"
#include "libheap/runtimes/dotnet/folds.h"

#define RS_DN_ENTRY_STEP "[]"
#define RS_DN_KEY_STEP "[]<key>"

struct rs_dn_field {
	uint32_t offset;
	enum rs_element element; /* RS_ELEMENT_CLASS exactly where the collector sees a reference */
	enum rs_dn_use use;
	const char *step;   /* ".home.street", or "[].value" in an array */
	const char *folded; /* the same in a part of a container */
};

struct rs_dn_class {
	const char *name;
	uint32_t base_size;
	uint32_t item_size;
	struct rs_ranges references; /* as libclr/references.h has them */
	uint64_t keeper;             /* see libclr/keepers.h */
	enum rs_dn_role role;
	enum rs_element scalar; /* of a boxed number or an array of numbers; else 0 */
	bool is_array;
	bool is_vector; /* an array of one dimension */
	bool is_string;
	bool is_frameworks;
	bool has_pointers; /* references, or fields that are meant for addresses */
	RS_ARRAY_OF(struct rs_dn_field);
	const struct rs_dn_field *key;    /* or NULL */
	const struct rs_dn_field *height; /* likewise */
	const struct rs_type *type;       /* once it has been named */
};

/* NULL unless a MethodTable is there. */
struct rs_dn_class *rs_dn_learn_class(struct rs_dn *dn, uint64_t address);
void rs_dn_free_classes(struct rs_dn *dn);

/* The collector keeps marks in the low bits. */
static inline uint64_t rs_dn_type_word(const struct rs_heap *heap, uint64_t object)
{
	return rs_align_down(rs_heap_word(heap, object), RS_WORD);
}

/* Whether an object begins at any word. */
static inline bool rs_dn_is_object(const struct rs_heap *heap, uint64_t word)
{
	const struct rs_tile *tile = rs_blocks_tile(&heap->blocks, word);

	return tile && rs_tile_has_start(tile, word) && rs_ranges_hold(&heap->traced, word);
}

/* Of any word: NULL unless an object begins there. */
struct rs_dn_class *rs_dn_class_of(const struct rs_dn *dn, uint64_t object);

/* Of an array or a string. */
static inline uint64_t rs_dn_length(const struct rs_dn *dn, uint64_t object)
{
	return (uint32_t)rs_heap_bits(dn->heap,
				      object + rs_clr_offset(dn->clr, RS_CLR_ARRAY_LENGTH));
}

static inline uint64_t rs_dn_elements(const struct rs_dn_class *class, uint64_t array)
{
	return array + class->base_size - RS_WORD;
}

static inline bool rs_dn_is_container(const struct rs_dn_class *class)
{
	return class->role == RS_DN_LIST || class->role == RS_DN_CONTAINER;
}

static inline bool rs_dn_is_address(enum rs_element element)
{
	return element == RS_ELEMENT_NATIVE_INT || element == RS_ELEMENT_NATIVE_UINT ||
	       element == RS_ELEMENT_POINTER || element == RS_ELEMENT_FUNCTION_POINTER;
}
