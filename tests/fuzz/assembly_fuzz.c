/* The input is a .NET assembly: PE headers, metadata, signatures, ReadyToRun tables and GCRefMaps.
 */
#include "base/util.h"
#include "libclr/formats/gcinfo.h"
#include "libclr/formats/r2r_names.h"
#include "libclr/formats/signature.h"
#include "tests/encoders/assembly.h"
#include "tests/encoders/own_input.h"
#include "tests/fuzz/fuzz.h"

enum {
	FEW = 8 /* of each table's rows are tried */
};

void fuzz_prepare(void)
{
	for (int wide = 0; wide < 2; wide++) {
		struct writer image = { 0 };

		put_sample_assembly(&(struct sample){ RS_PE_FILE, wide, 2, 12 }, &image);
		fuzz_add_seed(image.bytes.at, image.bytes.count);
		rs_bytes_free(&image.bytes);
	}
}

static void check_arguments(enum rs_decoded result, const struct rs_arguments *arguments)
{
	require(arguments->count <= (result == RS_DECODED ? RS_ARGUMENTS_MOST : 0));
	for (uint32_t i = 0; i < arguments->count; i++) {
		uint32_t offset = arguments->at[i].offset;

		require(offset % 8 == 0 &&
			(offset < 8 * RS_TRANSITION_REGISTERS || offset >= RS_TRANSITION_STACK));
	}
}

/* Any layout at all, so that each way of passing a value is reached. */
static bool describe(void *context, const struct rs_type_question *question,
		     struct rs_value_layout *layout)
{
	uint32_t choice = (question->token & RS_TOKEN_ROW) + question->index;

	(void)context;
	layout->size = choice % 600;
	layout->in_memory = choice % 7 == 0;
	for (size_t i = 0; i < RS_VALUE_MOST_WORDS; i++)
		layout->words[i] = (uint8_t)((choice + i) % 4);
	return choice % 5 != 0;
}

static void check_name(enum rs_decoded result, const char *name, size_t size)
{
	require(strlen(name) < (result == RS_DECODED ? size : 1));
}

static void read_metadata(const struct rs_metadata *metadata)
{
	static const uint32_t kinds[] = { RS_TOKEN_TYPE_REF, RS_TOKEN_TYPE_DEF,
					  RS_TOKEN_METHOD_DEF };
	char name[24];

	for (uint32_t i = 0; i < FEW * RS_COUNT(kinds); i++) {
		uint32_t token = kinds[i / FEW] + i % FEW;
		struct rs_call call = { .input = metadata->input,
					.generic_context = i % 3,
					.describe = describe };
		struct rs_arguments arguments;

		check_name(rs_metadata_type_name(metadata, token, name, sizeof name), name,
			   sizeof name);
		check_name(rs_metadata_method_name(metadata, token, name, sizeof name), name,
			   sizeof name);
		check_name(rs_metadata_member_name(metadata, token, name, sizeof name), name,
			   sizeof name);
		if (rs_metadata_signature(metadata, token, &call.signature) == RS_DECODED)
			check_arguments(rs_signature_arguments(&call, &arguments), &arguments);
	}
}

static void read_code(const struct rs_r2r *r2r, const struct rs_metadata *metadata)
{
	struct rs_r2r_methods methods = { 0 };

	require(rs_r2r_methods(r2r, &methods) == RS_DECODED || methods.count == 0);
	for (uint32_t i = 0; i < FEW; i++) {
		struct rs_r2r_function function;
		struct rs_r2r_method method;
		struct rs_arguments arguments;
		struct rs_gcinfo info;
		uint64_t address;
		uint32_t index;
		char name[200];

		if (rs_gcrefmap_find(r2r, SAMPLE_CELLS + 8 * i, &address) == RS_DECODED)
			check_arguments(rs_gcrefmap_decode(r2r->pe.input, address, &arguments),
					&arguments);
		if (rs_function_table_find(&r2r->table, SAMPLE_CODE + 32 * i, &index,
					   &(struct rs_r2r_function){ 0 }) != RS_DECODED ||
		    rs_r2r_method_of(r2r, &methods, index, &method) != RS_DECODED)
			continue;
		require(method.function < r2r->table.count);
		check_name(rs_r2r_method_name(r2r, metadata, &method, name, sizeof name), name,
			   sizeof name);
		if (rs_function_table_get(&r2r->table, method.function, &function) == RS_DECODED &&
		    rs_r2r_gcinfo(r2r, &function, &address) == RS_DECODED)
			rs_gcinfo_open(&info, r2r->pe.input, address);
	}
	rs_array_free(&methods);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct rs_cursor bytes = rs_cursor_over(data, size);

	for (enum rs_pe_layout layout = RS_PE_FILE; layout <= RS_PE_MAPPED; layout++) {
		struct rs_metadata metadata;
		struct rs_r2r r2r;
		struct rs_pe pe;

		if (rs_pe_open(&pe, input_over(&bytes), 0, layout) != RS_DECODED)
			continue;
		if (rs_metadata_open(&metadata, &pe) == RS_DECODED)
			read_metadata(&metadata);
		if (rs_r2r_open(&r2r, &pe) == RS_DECODED)
			read_code(&r2r, &metadata);
	}
}
