/* The shape of a frame, from the code that follows its call. */
#include "arch/arch.h"
#include "base/util.h"
#include "tests/support/test.h"

#define SHAPE_OF(bytes, shape) shape_of((struct text){ bytes, sizeof(bytes) - 1 }, shape)

#define POP_RBX "\x5b"
#define POP_RBP "\x5d"
#define PUSH_RBX "\x53"
#define DROP_16 "\x48\x83\xc4\x10"
#define LEAVE "\xc9"
#define RETURN "\xc3"
#define CALL_RAX "\xff\xd0"
#define JUMP_RAX "\xff\xe0"
#define MAY_SKIP(length) "\x78" length

struct text {
	const char *at;
	size_t size;
};

static size_t read_text(void *context, uint64_t address, void *into, size_t length)
{
	const struct text *text = context;

	if (address >= text->size)
		return 0;
	length = rs_min(length, text->size - address);
	memcpy(into, text->at + address, length);
	return length;
}

static bool shape_of(struct text text, struct rs_frame_shape *shape)
{
	return rs_follow_to_return(&(struct rs_code){ read_text, &text }, 0, shape);
}

static void returns_and_tail_calls_give_it(void **state)
{
	struct rs_frame_shape shape;

	(void)state;
	assert_true(SHAPE_OF(DROP_16 POP_RBX JUMP_RAX, &shape));
	assert_int_equal(shape.base, RS_STACK_REGISTER);
	assert_int_equal(shape.height, 32);
	assert_int_equal(shape.depths[0], 16);
	assert_int_equal(shape.depths[1], 0);
	assert_true(SHAPE_OF(LEAVE RETURN, &shape));
	assert_int_equal(shape.base, RS_FRAME_REGISTER);
	assert_int_equal(shape.height, 16);
	assert_int_equal(shape.depths[1], 16);
}

static void a_switch_and_the_function_after_an_abort_do_not(void **state)
{
	struct rs_frame_shape shape;

	(void)state;
	assert_false(SHAPE_OF(JUMP_RAX, &shape));
	assert_false(SHAPE_OF(CALL_RAX PUSH_RBX POP_RBX RETURN, &shape));
	assert_true(
		SHAPE_OF(MAY_SKIP("\x05") CALL_RAX PUSH_RBX POP_RBX RETURN POP_RBP RETURN, &shape));
	assert_int_equal(shape.height, 16);
}

static void returns_that_disagree_give_none(void **state)
{
	struct rs_frame_shape shape;

	(void)state;
	assert_false(SHAPE_OF(MAY_SKIP("\x04") DROP_16 POP_RBX RETURN, &shape));
	assert_false(SHAPE_OF(MAY_SKIP("\x02") POP_RBP RETURN POP_RBX RETURN, &shape));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(returns_and_tail_calls_give_it),
		cmocka_unit_test(a_switch_and_the_function_after_an_abort_do_not),
		cmocka_unit_test(returns_that_disagree_give_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
