#include "libclr/statics.h"

#include "arch/arch.h"

enum {
	INDEX_KIND_SHIFT = 24, /* the kind is 0 in the array of types that are never unloaded */
};

/* These records end where the type's auxiliary data begin. */
static uint64_t record_of(struct rs_clr *clr, uint64_t type, enum rs_clr_field size)
{
	return rs_clr_get(clr, type, RS_CLR_TYPE_AUXILIARY) - rs_clr_offset(clr, size);
}

/* The contract does not give the last word of the record, which names its type. */
bool rs_clr_has_statics(struct rs_clr *clr, uint64_t type)
{
	struct rs_clr_type own;

	return rs_clr_read_type(clr, type, &own) &&
	       rs_clr_get(clr, own.class_record, RS_CLR_CLASS_STATIC_FIELDS) > 0 &&
	       rs_clr_word(clr, rs_clr_get(clr, type, RS_CLR_TYPE_AUXILIARY) - RS_WORD) == type;
}

/* A thread has an array of arrays: for each type, one of references and one of the rest. */
static uint64_t base_in_thread(struct rs_clr *clr, uint64_t type, bool references, uint64_t thread)
{
	uint64_t index = rs_clr_get(clr, record_of(clr, type, RS_CLR_THREAD_INDICES_SIZE),
				    references ? RS_CLR_THREAD_INDEX_OF_REFERENCES
					       : RS_CLR_THREAD_INDEX_OF_NUMBERS);
	uint64_t statics = rs_clr_get(clr, thread, RS_CLR_THREAD_STATICS);
	uint64_t unused = rs_clr_global(clr, RS_CLR_UNUSED_THREAD_INDICES);

	if (statics == 0 || index >> INDEX_KIND_SHIFT != 0 || index < unused ||
	    index >= rs_clr_get(clr, statics, RS_CLR_STATICS_COUNT))
		return 0;
	return rs_clr_word(clr, rs_clr_get(clr, statics, RS_CLR_STATICS_ARRAY) +
					rs_clr_offset(clr, RS_CLR_ARRAY_SIZE) +
					(index - unused) * RS_WORD);
}

uint64_t rs_clr_static_slot(struct rs_clr *clr, uint64_t type, const struct rs_clr_declared *field,
			    uint64_t thread)
{
	bool references =
		field->element == RS_ELEMENT_CLASS || field->element == RS_ELEMENT_VALUE_TYPE;
	uint64_t base = field->storage == RS_CLR_THREAD_STATIC
				? base_in_thread(clr, type, references, thread)
				: rs_clr_get(clr, record_of(clr, type, RS_CLR_BASES_SIZE),
					     references ? RS_CLR_BASE_OF_REFERENCES
							: RS_CLR_BASE_OF_NUMBERS) &
					  rs_clr_global(clr, RS_CLR_BASE_MASK);

	return base ? base + field->offset : 0;
}
