/* PE headers, ReadyToRun tables, GCRefMaps and metadata. */
#include "tests/unit/unit.h"

#include "libclr/formats/metadata_tables.h"
#include "libclr/formats/r2r_names.h"
#include "tests/encoders/assembly.h"
#include "tests/encoders/gc_table.h"
#include "tests/encoders/own_input.h"

#define assert_decoded(call) assert_int_equal(call, RS_DECODED)

static struct {
	struct writer image;
	struct rs_cursor bytes;
	struct rs_pe pe;
	struct rs_r2r r2r;
	struct rs_metadata metadata;
	struct rs_r2r_methods methods;
} the;

static struct rs_input written(void)
{
	the.bytes = rs_cursor_over(the.image.bytes.at, the.image.bytes.count);
	the.image.bits = the.image.bytes.count = 0;
	return input_over(&the.bytes);
}

static void open_sample(struct sample sample)
{
	put_sample_assembly(&sample, &the.image);
	assert_decoded(rs_pe_open(&the.pe, written(), 0, sample.layout));
	assert_decoded(rs_r2r_open(&the.r2r, &the.pe));
	assert_decoded(rs_metadata_open(&the.metadata, &the.pe));
}

static const char *type_name(uint32_t token, enum rs_decoded result)
{
	static char name[RS_METADATA_NAME_SIZE];

	assert_int_equal(rs_metadata_type_name(&the.metadata, token, name, sizeof name), result);
	return name;
}

static const char *method_name(uint32_t row, size_t size, enum rs_decoded result)
{
	static char name[RS_METADATA_NAME_SIZE];

	assert_int_equal(
		rs_metadata_method_name(&the.metadata, RS_TOKEN_METHOD_DEF + row, name, size),
		result);
	return name;
}

static void names_are_found_at_every_width(void **state)
{
	static const uint32_t parameters[] = { 0, (1 << 14) - 1, 1 << 14, (1 << 16) - 1, 1 << 16 };

	(void)state;
	for (size_t i = 0; i < 2 * RS_COUNT(parameters); i++) {
		open_sample((struct sample){ i % 3 ? RS_PE_FILE : RS_PE_MAPPED, i % 2,
					     parameters[i / 2], 1 });
		assert_string_equal(type_name(RS_TOKEN_TYPE_DEF + 3, RS_DECODED), "Shop.Cart+Line");
		assert_string_equal(type_name(RS_TOKEN_TYPE_REF + 4, RS_DECODED),
				    "System.Object+Inner");
		assert_string_equal(method_name(1, 99, RS_DECODED), "Shop.Cart.Add");
		assert_string_equal(method_name(SAMPLE_METHODS, 99, RS_DECODED),
				    "Shop.Cart+Line.Total");
		assert_string_equal(method_name(2, 12, RS_DECODED), "Shop.Cart.S");
	}
}

static void a_token_without_a_row_has_no_name(void **state)
{
	(void)state;
	open_sample((struct sample){ 0 });
	assert_string_equal(method_name(0, 99, RS_DECODE_ABSENT), "");
	assert_string_equal(method_name(SAMPLE_METHODS + 1, 99, RS_DECODE_ABSENT), "");
	assert_string_equal(type_name(RS_TOKEN_TYPE_DEF + 5, RS_DECODE_ABSENT), "");
	assert_string_equal(type_name(RS_TOKEN_METHOD_DEF + 1, RS_DECODE_ABSENT), "");
}

static void a_type_nested_in_itself_is_malformed(void **state)
{
	(void)state;
	open_sample((struct sample){ 0 });
	the.image.bytes.at[the.metadata.tables[RS_TABLE_NESTED_CLASS].address + 2] = 3;
	assert_string_equal(type_name(RS_TOKEN_TYPE_DEF + 3, RS_DECODE_MALFORMED), "");
}

static void methods_have_signatures(void **state)
{
	struct rs_blob signature;

	(void)state;
	open_sample((struct sample){ 0 });
	assert_decoded(rs_metadata_signature(&the.metadata, RS_TOKEN_METHOD_DEF + 1, &signature));
	assert_int_equal(signature.size, 6);
	assert_memory_equal(the.bytes.at + signature.address, "\x20\x02\x01\x1c\x10\x08", 6);
}

static void functions_lead_to_their_methods_and_tables(void **state)
{
	static const uint32_t bodies[] = { 0, 0, 2, 3, 4, 0 },
			      rows[] = { 1, 1, 2, 0, SAMPLE_METHODS, 1 };
	static struct gc_model model;

	(void)state;
	open_sample((struct sample){ .layout = RS_PE_MAPPED });
	assert_decoded(rs_r2r_methods(&the.r2r, &the.methods));
	assert_int_equal(the.methods.count, 4);
	for (uint32_t i = 0; i < SAMPLE_FUNCTIONS; i++) {
		struct rs_r2r_function function;
		struct rs_r2r_method method;
		struct rs_gcinfo info;
		uint64_t address;
		uint32_t index;

		assert_int_equal(rs_function_table_find(&the.r2r.table, SAMPLE_CODE + 32 * i + 16,
							&index, &(struct rs_r2r_function){ 0 }),
				 RS_DECODE_ABSENT);
		assert_decoded(rs_function_table_find(&the.r2r.table, SAMPLE_CODE + 32 * i + 15,
						      &index, &(struct rs_r2r_function){ 0 }));
		assert_int_equal(index, i);
		assert_decoded(rs_r2r_method_of(&the.r2r, &the.methods, i, &method));
		assert_int_equal(method.function, bodies[i]);
		assert_int_equal(method.token, rows[i] ? RS_TOKEN_METHOD_DEF + rows[i] : 0);
		assert_decoded(rs_function_table_get(&the.r2r.table, i, &function));
		assert_decoded(rs_r2r_gcinfo(&the.r2r, &function, &address));
		assert_decoded(rs_gcinfo_open(&info, the.pe.input, address));
		gc_model_make(&model, i);
		assert_int_equal(info.code_length, model.header.code_length);
	}
}

static void an_instantiation_is_named_with_its_arguments(void **state)
{
	static const char *const names[] = { "Shop.Cart.Add", "Shop.Cart.Sort<System.__Canon>", "",
					     "Shop.Cart+Line.Total" };
	char name[RS_METADATA_NAME_SIZE];

	(void)state;
	open_sample((struct sample){ 0 });
	assert_decoded(rs_r2r_methods(&the.r2r, &the.methods));
	for (size_t i = 0; i < RS_COUNT(names); i++) {
		assert_int_equal(rs_r2r_method_name(&the.r2r, &the.metadata, &the.methods.at[i],
						    name, sizeof name),
				 *names[i] ? RS_DECODED : RS_DECODE_ABSENT);
		assert_string_equal(name, names[i]);
	}
}

static void every_cell_has_its_map(void **state)
{
	const uint32_t cells = 2100;
	struct rs_arguments arguments;
	uint64_t address;

	(void)state;
	open_sample((struct sample){ .cells = cells });
	for (uint32_t i = 0; i < cells; i++) {
		assert_decoded(rs_gcrefmap_find(&the.r2r, SAMPLE_CELLS + 8 * i, &address));
		assert_decoded(rs_gcrefmap_decode(the.pe.input, address, &arguments));
		assert_int_equal(arguments.count, 1);
		assert_int_equal(arguments.at[0].offset, i % 5 * 8);
	}
	assert_int_equal(rs_gcrefmap_find(&the.r2r, SAMPLE_CELLS - 8, &address), RS_DECODE_ABSENT);
	assert_int_equal(rs_gcrefmap_find(&the.r2r, SAMPLE_CELLS + 4, &address), RS_DECODE_ABSENT);
	assert_int_equal(rs_gcrefmap_find(&the.r2r, SAMPLE_CELLS + 8 * cells, &address),
			 RS_DECODE_ABSENT);
}

static void maps_come_back(void **state)
{
	(void)state;
	for (int round = 0; round < 2000; round++) {
		struct rs_arguments made = { 0 }, found;

		for (uint32_t word = 0; random_below(12) != 0; word++) {
			word += (uint32_t)random_of(0, 0, 0, 1, 3, 4, 5, 70);
			if (word < RS_TRANSITION_REGISTERS || word >= RS_TRANSITION_STACK / 8)
				made.at[made.count++] = (struct rs_argument){
					8 * word, (enum rs_argument_kind)random_below(4)
				};
		}
		put_gcrefmap(&made, &the.image);
		assert_decoded(rs_gcrefmap_decode(written(), 0, &found));
		assert_int_equal(found.count, made.count);
		assert_memory_equal(found.at, made.at, made.count * sizeof *made.at);
	}
}

static enum rs_decoded refusal_of_map(const char *bytes)
{
	struct rs_arguments arguments;
	enum rs_decoded result;

	put_data(&the.image, bytes, strlen(bytes));
	result = rs_gcrefmap_decode(written(), 0, &arguments);
	assert_int_equal(arguments.count, 0);
	return result;
}

static void odd_maps_are_refused(void **state)
{
	(void)state;
	assert_int_equal(refusal_of_map("\x5d"), RS_DECODE_CANNOT_TELL); /* variable arguments */
	assert_int_equal(refusal_of_map("\x81"), RS_DECODE_UNREADABLE);
	assert_int_equal(refusal_of_map("\x81\x20"), RS_DECODE_MALFORMED); /* a saved register */
	assert_int_equal(refusal_of_map("\xff\xff\xff\xff\xff\xff"), RS_DECODE_MALFORMED);
}

static void a_cut_image_is_unreadable(void **state)
{
	(void)state;
	open_sample((struct sample){ 0 });
	while (the.bytes.left-- > 0)
		assert_int_equal(rs_pe_open(&the.pe, the.pe.input, 0, RS_PE_FILE),
				 RS_DECODE_UNREADABLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_found_at_every_width),
		cmocka_unit_test(a_token_without_a_row_has_no_name),
		cmocka_unit_test(a_type_nested_in_itself_is_malformed),
		cmocka_unit_test(methods_have_signatures),
		cmocka_unit_test(functions_lead_to_their_methods_and_tables),
		cmocka_unit_test(an_instantiation_is_named_with_its_arguments),
		cmocka_unit_test(every_cell_has_its_map),
		cmocka_unit_test(maps_come_back),
		cmocka_unit_test(odd_maps_are_refused),
		cmocka_unit_test(a_cut_image_is_unreadable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
