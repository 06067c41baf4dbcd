/* Which instruction is probed for a function's entry, or for the place that a call returns to. */
#include "libthread/sampler/program.h"
#include "tests/support/test.h"

#define CODE(text) text, sizeof(text) - 1
#define AT(name) offsetof(struct user_regs_struct, name)

static const struct example {
	const char *name;
	const char *code;
	size_t size;
	unsigned role;
	int distance;
	bool stepped;
	size_t value_at; /* the first argument, or the result */
} examples[] = {
	{ "push", CODE("\x41\x54"), RS_PROBE_MALLOC, 0, false, AT(rdi) },
	{ "endbr64, test, je", CODE("\xf3\x0f\x1e\xfa\x48\x85\xff\x74\x10"), RS_PROBE_FREE, 7,
	  false, AT(rdi) },
	{ "the argument moves", CODE("\x48\x89\xfe\x64\x48\x8b\x38\x48\x81\xfe\0\4\0\0\x77\x29"),
	  RS_PROBE_MALLOC, 14, false, AT(rsi) },
	{ "half of it moves", CODE("\x89\xfe\x31\xff\x74\x02"), RS_PROBE_MALLOC, 0, true, AT(rdi) },
	{ "a kept register is lost", CODE("\x48\x89\xfb\x74\x02"), RS_PROBE_MALLOC, 0, true,
	  AT(rdi) },
	{ "the stack pointer moves", CODE("\x48\x83\xec\x08\x53"), RS_PROBE_FREE, 0, true,
	  AT(rdi) },
	{ "the result is published", CODE("\x48\x89\x03\x74\x02"), RS_PROBE_RESULT, 0, true,
	  AT(rax) },
	{ "the result is lost", CODE("\x48\x8b\x04\x24\x74\x02"), RS_PROBE_RESULT, 0, true,
	  AT(rax) },
	{ "operands of every length",
	  CODE("\x48\x8d\x0c\xc5\1\2\3\4\x49\xb8\1\2\3\4\5\6\7\x08\x80\x3d\1\2\3\4\0\x4c\x8b\x4c"
	       "\x24"
	       "\x08\xeb\x02"),
	  RS_PROBE_RESULT, 30, false, AT(rax) },
	{ "a no-op of five bytes", CODE("\x0f\x1f\x44\0\0\xc3"), RS_PROBE_RESULT, 5, true,
	  AT(rax) },
	{ "one of ten", CODE("\x66\x2e\x0f\x1f\x84\0\0\0\0\0\xc3"), RS_PROBE_FREE, 10, true,
	  AT(rdi) },
};

static bool find(const char *text, size_t size, unsigned role, bool shadow_stack,
		 struct rs_landing *landing)
{
	uint8_t code[RS_LANDING_BYTES];

	memset(code, RS_BREAKPOINT, sizeof code);
	memcpy(code, text, size);
	return rs_landing_find(code, rs_program_needs(role), shadow_stack, landing);
}

static void it_lands_on_the_first_cheap_instruction_that_has_the_values(void **state)
{
	struct rs_landing landing;

	(void)state;
	for (const struct example *it = examples; it < examples + RS_COUNT(examples); it++)
		if (!find(it->code, it->size, it->role, false, &landing) ||
		    landing.distance != it->distance || landing.stepped != it->stepped ||
		    landing.at[it->role == RS_PROBE_RESULT ? RS_RETURNED : RS_ARGUMENT_0] !=
			    it->value_at)
			fail_msg("%s", it->name);
}

static void no_call_is_probed_under_a_shadow_stack(void **state)
{
	struct rs_landing landing;

	(void)state;
	assert_true(find(CODE("\x48\x89\xc7\xe8\0\0\0\0"), RS_PROBE_RESULT, true, &landing));
	assert_int_equal(landing.distance, 0);
	assert_false(find(CODE("\x41\xff\xd4"), RS_PROBE_RESULT, true, &landing));
}

static void only_a_call_precedes_a_return_address(void **state)
{
	(void)state;
	assert_true(rs_follows_call((const uint8_t *)"\0\0\xe8\1\2\3\4"));
	assert_true(rs_follows_call((const uint8_t *)"\0\xff\x15\1\2\3\4"));
	assert_true(rs_follows_call((const uint8_t *)"\0\0\0\xff\x54\x24\x08"));
	assert_true(rs_follows_call((const uint8_t *)"\0\0\0\0\0\xff\xd0"));
	assert_false(rs_follows_call((const uint8_t *)"\0\0\0\0\0\xff\xe0"));
	assert_false(rs_follows_call((const uint8_t *)"\0\0\0\xe8\1\2\3"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_lands_on_the_first_cheap_instruction_that_has_the_values),
		cmocka_unit_test(no_call_is_probed_under_a_shadow_stack),
		cmocka_unit_test(only_a_call_precedes_a_return_address),
	};

	return cmocka_run_group_tests_name("landing", tests, NULL, NULL);
}
