/* The numbers and types that signatures are made of: ECMA-335 II.23.2, and ReadyToRun's
 * additions. */
#pragma once

#include "libclr/formats/bits.h"

enum rs_element {
	RS_ELEMENT_VOID = 0x01,
	RS_ELEMENT_BOOLEAN = 0x02,
	RS_ELEMENT_CHAR = 0x03,
	RS_ELEMENT_INT8 = 0x04, /* then the other integers by size, each signed and unsigned */
	RS_ELEMENT_UINT8 = 0x05,
	RS_ELEMENT_FLOAT = 0x0c,
	RS_ELEMENT_DOUBLE = 0x0d,
	RS_ELEMENT_STRING = 0x0e,
	RS_ELEMENT_POINTER = 0x0f,
	RS_ELEMENT_BYREF = 0x10,
	RS_ELEMENT_VALUE_TYPE = 0x11,
	RS_ELEMENT_CLASS = 0x12,
	RS_ELEMENT_TYPE_PARAMETER = 0x13,
	RS_ELEMENT_ARRAY = 0x14,
	RS_ELEMENT_INSTANCE = 0x15,
	RS_ELEMENT_TYPED_REFERENCE = 0x16,
	RS_ELEMENT_NATIVE_INT = 0x18,
	RS_ELEMENT_NATIVE_UINT = 0x19,
	RS_ELEMENT_FUNCTION_POINTER = 0x1b,
	RS_ELEMENT_OBJECT = 0x1c,
	RS_ELEMENT_VECTOR = 0x1d, /* an array of one dimension */
	RS_ELEMENT_METHOD_PARAMETER = 0x1e,
	RS_ELEMENT_REQUIRED_MODIFIER = 0x1f,
	RS_ELEMENT_OPTIONAL_MODIFIER = 0x20,
	RS_ELEMENT_R2R_PARAMETER = 0x3b,
	RS_ELEMENT_R2R_NATIVE_LAYOUT = 0x3d,
	RS_ELEMENT_R2R_CANON = 0x3e, /* any reference type, in shared generic code */
	RS_ELEMENT_R2R_MODULE = 0x3f,
	RS_ELEMENT_SENTINEL = 0x41,
	RS_ELEMENT_PINNED = 0x45,
};

/* The first byte of a method's signature. */
enum {
	RS_CONVENTION_KIND = 0x0f,
	RS_CONVENTION_DEFAULT = 0x00,
	RS_CONVENTION_GENERIC = 0x10,
	RS_CONVENTION_HAS_THIS = 0x20,
	RS_CONVENTION_EXPLICIT_THIS = 0x40,
};

/* The first number of a ReadyToRun method's signature. */
enum {
	RS_R2R_HAS_INSTANTIATION = 0x04,
	RS_R2R_BY_SLOT = 0x08,
	RS_R2R_BY_MEMBER_REF = 0x10,
	RS_R2R_HAS_CONSTRAINT = 0x20,
	RS_R2R_HAS_OWNER = 0x40,
	RS_R2R_IN_OTHER_MODULE = 0x80,
};

uint32_t rs_read_compressed(struct rs_bits *bits);
/* A TypeDef, TypeRef or TypeSpec, from the form that signatures and tables give it. 0 if bad. */
uint32_t rs_type_token(uint32_t coded);

/* Fails on a type that is nested too deeply. */
void rs_skip_type(struct rs_bits *bits);
