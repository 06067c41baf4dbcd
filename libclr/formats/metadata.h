/* ECMA-335 metadata: the names of types, methods and fields, and the signatures of the last two. */
#pragma once

#include "libclr/formats/pe.h"

/* A token is one of these plus a row, which counts from 1. */
enum rs_token_kind {
	RS_TOKEN_TYPE_REF = 0x01000000,
	RS_TOKEN_TYPE_DEF = 0x02000000,
	RS_TOKEN_FIELD = 0x04000000,
	RS_TOKEN_METHOD_DEF = 0x06000000,
	RS_TOKEN_TYPE_SPEC = 0x1b000000,
};

enum {
	RS_TOKEN_ROW = 0x00ffffff,
	RS_METADATA_TABLES = 45,
	RS_METADATA_COLUMNS = 9,
	RS_METADATA_NAME_SIZE = 512, /* enough for nearly all names */
};

/* A run of the input's bytes. */
struct rs_blob {
	uint64_t address;
	uint32_t size;
};

struct rs_metadata {
	struct rs_input input;
	struct rs_blob strings, blobs;
	struct rs_metadata_table {
		uint64_t address;
		uint32_t rows;
		uint8_t row_size;
		uint8_t widths[RS_METADATA_COLUMNS];
	} tables[RS_METADATA_TABLES];
};

/* Reads a page or two. Does not keep `pe`. */
enum rs_decoded rs_metadata_open(struct rs_metadata *metadata, const struct rs_pe *pe);

/* A name is the target's text, in UTF-8 if it is sound. One that does not fit is cut short; after
 * a failure it is empty. A token without a row is RS_DECODE_ABSENT. */

/* "System.Collections.Generic.List`1+Enumerator", for a TypeDef or a TypeRef. */
enum rs_decoded rs_metadata_type_name(const struct rs_metadata *metadata, uint32_t token,
				      char *name, size_t size);
/* "System.Threading.Monitor.Wait", for a MethodDef. */
enum rs_decoded rs_metadata_method_name(const struct rs_metadata *metadata, uint32_t token,
					char *name, size_t size);

/* "Wait": the name of a MethodDef or a Field, without that of the type. */
enum rs_decoded rs_metadata_member_name(const struct rs_metadata *metadata, uint32_t token,
					char *name, size_t size);

/* The TypeDef that declares a MethodDef. */
enum rs_decoded rs_metadata_method_owner(const struct rs_metadata *metadata, uint32_t token,
					 uint32_t *type);
/* Of a MethodDef, as signature.h reads it, or of a Field. */
enum rs_decoded rs_metadata_signature(const struct rs_metadata *metadata, uint32_t token,
				      struct rs_blob *signature);
