/* The live types, each with what is worked out once for all of its instances. */
#pragma once

#include "libheap/runtimes/cpython/python.h"

/* The built-in structure that an instance begins with; a subclass has that of its base. */
enum rs_py_kind {
	RS_PY_OTHER,
	RS_PY_STR,
	RS_PY_BYTES,
	RS_PY_BYTEARRAY,
	RS_PY_ARRAY,
	RS_PY_INT,
	RS_PY_FLOAT,
	RS_PY_TUPLE,
	RS_PY_LIST,
	RS_PY_DICT, /* OrderedDict and defaultdict too */
	RS_PY_SET,  /* frozenset too */
	RS_PY_DEQUE,
	RS_PY_TYPE,
	RS_PY_MODULE,
	RS_PY_FUNCTION,
	RS_PY_METHOD,
	RS_PY_BUILTIN_FUNCTION,
	RS_PY_CELL,
	RS_PY_CODE,
	RS_PY_WEAKREF,
	RS_PY_EXCEPTION,
	RS_PY_LRU_CACHE,
	RS_PY_FRAME,
	RS_PY_GENERATOR, /* coroutines and asynchronous generators too */
};

/* How a word holds what it points to. Those up to RS_PY_MAYBE are edges; the rest are muted. */
enum rs_py_hold {
	RS_PY_STRONG,   /* an object, whose count includes this reference */
	RS_PY_BUFFER,   /* a raw block of the object's own, whose references this visit gives too */
	RS_PY_RAW,      /* no object; if it is a block, this visit says nothing of its words */
	RS_PY_MAYBE,    /* a word of unknown meaning, which may be a counted reference */
	RS_PY_TWIN,     /* counted, but its container has a strong reference to the same object */
	RS_PY_BORROWED, /* not counted */
	RS_PY_WEAK,     /* of a weak reference, or to one */
	RS_PY_DATA,     /* no pointer; never visited */
};

/* How a programmer gets from the object to what the word points to. */
enum rs_py_naming {
	RS_PY_HIDDEN,    /* in no way; `member` may say what it is, as "keys" or "iterable" */
	RS_PY_MEMBER,    /* .`member`, such as __self__, cell_contents, or one of __slots__ */
	RS_PY_NAMESPACE, /* .__dict__: its keys are attributes of the object */
	RS_PY_ATTRIBUTE, /* .NAME, where `name` is a str */
	RS_PY_VALUE,     /* [KEY], where `name` is the key */
	RS_PY_KEY,       /* it is a key of the dict, or an element of the set */
	RS_PY_INDEX,     /* [`name`] */
	RS_PY_LOCAL,     /* the variable of `frame` whose name is the str `name` */
};

/* A word that all instances have. */
struct rs_py_field {
	uint32_t offset;
	uint8_t hold;   /* enum rs_py_hold */
	uint8_t naming; /* enum rs_py_naming */
	const char *member;
};

struct rs_py_visit;

/* A structure of CPython's own: a row of the table in structures.c. */
struct rs_py_structure {
	const char *type_name; /* its tp_name */
	enum rs_py_kind kind;
	/* The words that it adds to its base, parted by spaces. A row is passed over unless they
	 * add up to the type's basic size, so each release finds its own.
	 *   name    a strong reference that is an attribute     (name)  one that is hidden
	 *   -       data, or what `visit` or the type tells     -3      three such
	 *   ?       unknown       *  RS_PY_RAW        #  RS_PY_BUFFER, which holds only data
	 *   =       RS_PY_TWIN    ~  RS_PY_BORROWED   ^  RS_PY_WEAK
	 * A last "..." stands for any number of "-". */
	const char *words;
	/* For the references that are no fields, or NULL. With a kind or this, whatever lies beyond
	 * the fields and is not visited is data. */
	void (*visit)(struct rs_py_visit *visit);
};

struct rs_py_type {
	uint64_t address;
	uint32_t index;   /* in `py->types`, for tables of what is cached by type */
	const char *name; /* "app.models.Order", "dict"; the target's text, so not always UTF-8 */
	const struct rs_py_type *base; /* NULL for `object` */
	enum rs_py_kind kind;
	uint64_t flags; /* tp_flags */
	uint64_t basic_size;
	uint64_t item_size;
	uint64_t preheader; /* the bytes before an instance in its block */

	const struct rs_py_structure *structure; /* the nearest among it and its bases, or NULL */
	struct rs_py_field *fields;              /* by offset; those that are not RS_PY_DATA */
	uint32_t field_count;
	uint64_t fields_end;  /* the offset up to which they tell */
	uint64_t least_size;  /* of an instance, without items */
	uint64_t least_items; /* a struct sequence has more than its length */
	int64_t dict_offset;  /* from the end of the items if negative; 0 if there is none such */
	uint64_t shared_keys; /* of the attributes of its instances, or 0 */
	bool open_ended;      /* what follows the fields is unknown */
	bool exact;           /* no word of an instance is unknown */
};

static inline size_t rs_py_sieve_bit(uint64_t address)
{
	return address / RS_WORD % RS_PY_SIEVE_BITS;
}

/* NULL unless there is a live type at `address`, which may be any word. */
static inline const struct rs_py_type *rs_py_type_at(const struct rs_py *py, uint64_t address)
{
	size_t bit = rs_py_sieve_bit(address);

	return py->type_sieve[bit / 64] >> bit % 64 & 1
		       ? rs_map_find(&py->type_at, &address, sizeof address)
		       : NULL;
}

/* The type that is in the header of what is said to be an object, or NULL. */
static inline const struct rs_py_type *rs_py_type_of(const struct rs_py *py, uint64_t object)
{
	return rs_py_type_at(py, rs_py_word(py, object + py->layout.ob_type));
}

/* Finds them in the heap's blocks and the modules' data. False if memory ran out. */
bool rs_py_find_types(struct rs_py *py);
