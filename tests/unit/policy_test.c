/* The rows of the policy that depend on Yama, which a test cannot set. */
#include "daemon/policy.h"

#include "tests/support/test.h"

#define EQUAL .same_ids = true, .dumpable = true, .same_user_namespace = true

static void each_scope_allows_what_yama_does(void **state)
{
	static const struct {
		struct rs_policy_facts facts;
		int highest_scope; /* that allows it; -1 for none */
	} rows[] = {
		{ { EQUAL }, 0 },
		{ { EQUAL, .descendant = true }, 1 },
		{ { EQUAL, .invites = true }, 1 },
		{ { EQUAL, .yama_exempt = true }, 2 },
		{ { .dumpable = true, .peer_is_over = true }, 2 },
		{ { .peer_is_root = true }, 3 },
		{ { .itself = true }, 3 },
		/* What satisfies Yama lifts no other rule. */
		{ { EQUAL, .more_capable = true, .yama_exempt = true }, -1 },
		{ { .dumpable = true, .same_user_namespace = true, .yama_exempt = true }, -1 },
		{ { .same_ids = true, .same_user_namespace = true, .invites = true }, -1 },
		{ { .same_ids = true, .dumpable = true, .descendant = true }, -1 },
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(rows); i++) {
		for (int scope = 0; scope <= 3; scope++) {
			struct rs_policy_facts facts = rows[i].facts;

			facts.yama_scope = scope;
			const char *objection = rs_policy_objection(&facts);

			if (!objection != (scope <= rows[i].highest_scope))
				fail_msg("row %zu, scope %d: %s", i, scope,
					 objection ? objection : "allowed");
			if (objection && rows[i].highest_scope >= 0)
				assert_contains(objection, "kernel.yama.ptrace_scope");
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_scope_allows_what_yama_does) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
