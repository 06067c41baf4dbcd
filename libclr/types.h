/* The runtime's records of types (MethodTable) and methods (MethodDesc). */
#pragma once

#include "libclr/runtime.h"

/* A list of type handles in the target. A handle is a MethodTable, unless rs_clr_is_description. */
struct rs_clr_instantiation {
	uint64_t handles;
	uint32_t count;
};

enum rs_clr_category {
	RS_CLR_CLASS,
	RS_CLR_VALUE_TYPE,
	RS_CLR_VECTOR, /* an array of one dimension that counts from 0 */
	RS_CLR_ARRAY,
	RS_CLR_INTERFACE,
};

struct rs_clr_type {
	enum rs_clr_category category;
	uint64_t class_record; /* its EEClass, which instantiations may share */
	uint64_t module;
	uint32_t token;
	uint32_t base_size; /* of an object, with the word before it */
	uint32_t item_size; /* of an array or a string, else 0 */
	uint64_t element;   /* of an array: a type handle */
	bool shared;        /* an instantiation that stands for all with references */
	bool has_references;
	bool stack_only; /* a ref struct */
	struct rs_clr_instantiation arguments;
};

/* A pointer, a reference or a type parameter. */
static inline bool rs_clr_is_description(uint64_t handle)
{
	return handle & 2;
}

/* False unless a MethodTable is there: its class must lead back to it. */
bool rs_clr_read_type(struct rs_clr *clr, uint64_t address, struct rs_clr_type *type);

enum rs_clr_method_kind {
	RS_CLR_METHOD_IL,
	RS_CLR_METHOD_INTERNAL,
	RS_CLR_METHOD_PINVOKE,
	RS_CLR_METHOD_OF_DELEGATE,
	RS_CLR_METHOD_OF_ARRAY,
	RS_CLR_METHOD_INSTANTIATED,
	RS_CLR_METHOD_COM,
	RS_CLR_METHOD_DYNAMIC, /* also the runtime's stubs in IL */
};

struct rs_clr_method {
	enum rs_clr_method_kind kind;
	struct rs_clr_type owner;
	uint64_t owner_address;
	uint64_t chunk;
	uint32_t token; /* in the owner's module; none for a dynamic method or one of an array */
	bool is_static;
	bool emitted;       /* a DynamicMethod, which is unloaded on its own */
	bool unboxing;      /* a stub that takes a boxed `this` */
	bool instantiating; /* a stub that adds the hidden argument of shared code */
	bool shared;        /* between instantiations of the method itself */
	struct rs_clr_instantiation arguments;
};

/* False unless a MethodDesc is there. */
bool rs_clr_read_method(struct rs_clr *clr, uint64_t address, struct rs_clr_method *method);

/* The Module with which a type or a method is unloaded. An instantiation may have that of one of
 * its arguments. */
uint64_t rs_clr_loader_of_type(struct rs_clr *clr, uint64_t type);
uint64_t rs_clr_loader_of_method(struct rs_clr *clr, const struct rs_clr_method *method);

/* The MethodDesc that a type itself declares for a slot, or 0. */
uint64_t rs_clr_method_in_slot(struct rs_clr *clr, uint64_t type, uint32_t slot);

/* The type that a module has loaded for a TypeDef or TypeRef, or 0. */
uint64_t rs_clr_loaded_type(struct rs_clr *clr, uint64_t module, uint32_t token);
