/* Registers by name, from XSAVE areas as AMD's and Intel's CPUs lay them out. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "arch/arch.h"
#include "base/util.h"

enum {
	AREA = 2688,
	XSTATE_BV = 512,
	XMM = 160
};

/* Intel leaves room for MPX before the AVX-512 components, and AMD does not. */
static const struct rs_vector_layout layouts[] = {
	{ .offset = { [2] = 576, [5] = 1088, 1152, 1664 },
	  .size = { [2] = 256, [5] = 64, 512, 1024 } },
	{ .offset = { [2] = 576, [5] = 832, 896, 1408 },
	  .size = { [2] = 256, [5] = 64, 512, 1024 } },
};

static struct rs_register registers[RS_REGISTERS_MAX];
static size_t register_count;

/* Each word of the area holds its own offset. */
static void list(const struct rs_vector_layout *layout, uint32_t size, uint64_t in_use,
		 uint32_t groups)
{
	static uint64_t area[AREA / 8];
	struct rs_context context = { .groups = RS_GROUPS_ALL,
				      .vectors = (const uint8_t *)area,
				      .vectors_size = size };

	for (size_t i = 0; i < RS_COUNT(area); i++)
		area[i] = 8 * i;
	area[XSTATE_BV / 8] = in_use;
	register_count = rs_context_registers(&context, layout, groups, registers);
}

static const uint64_t *value_of(const char *name)
{
	for (size_t i = 0; i < register_count; i++)
		if (strcmp(registers[i].name, name) == 0)
			return registers[i].value;
	return NULL;
}

static void lanes_come_from_their_components(void **state)
{
	(void)state;
	for (const struct rs_vector_layout *cpu = layouts; cpu < layouts + RS_COUNT(layouts);
	     cpu++) {
		list(cpu, AREA, 0xff, RS_GROUPS_ALL);
		assert_null(value_of("ymm3"));
		assert_int_equal(value_of("zmm3")[1], XMM + 3 * 16 + 8);
		assert_int_equal(value_of("zmm3")[2], cpu->offset[2] + 3 * 16);
		assert_int_equal(value_of("zmm3")[7], cpu->offset[6] + 3 * 32 + 24);
		assert_int_equal(value_of("zmm31")[7], cpu->offset[7] + 1016);
		assert_int_equal(value_of("k7")[0], cpu->offset[5] + 56);
	}
}

static void unused_components_are_zero(void **state)
{
	(void)state;
	list(&layouts[0], AREA, 0x3, RS_GROUPS_ALL);
	assert_int_equal(value_of("zmm1")[0], XMM + 16);
	assert_int_equal(value_of("zmm1")[2], 0);
	assert_int_equal(value_of("zmm20")[0], 0);
}

static void the_width_follows_the_groups_and_the_area(void **state)
{
	(void)state;
	list(&layouts[0], AREA, 0xff, RS_GROUP_AVX);
	assert_int_equal(register_count, 16);
	assert_non_null(value_of("ymm15"));
	list(&layouts[0], 512, 0, RS_GROUPS_VECTOR);
	assert_int_equal(value_of("xmm15")[0], XMM + 15 * 16);
	assert_null(value_of("k0"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lanes_come_from_their_components),
		cmocka_unit_test(unused_components_are_zero),
		cmocka_unit_test(the_width_follows_the_groups_and_the_area),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
