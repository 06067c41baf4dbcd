/* The sampler, on a process that signs its blocks. */
#include "libthread/sampler/sampler.h"

#include <signal.h>

#include "tests/support/code.h"
#include "tests/support/files.h"
#include "tests/support/forks.h"
#include "tests/support/served.h"
#include "tests/support/test.h"

/* As tests/targets/signed_blocks.c has them. */
enum {
	WAYS = 5,
	WORKERS = 3,
	LEAST_SIZE = 96,
	SIGNED_AT = 4 * RS_WORD
};

struct trial {
	struct target *target;
	struct rs_target opened;
	struct rs_probe_point points[RS_PROBE_ROLES];
	struct rs_sampling sampling;
	void (*meanwhile)(struct trial *trial); /* once there are breakpoints */
	pid_t bystander;
	pid_t child;
	struct rs_space space;
	struct rs_sampler_run *run;
	struct rs_image image;
	struct rs_error err;
};

static void free_trial(void *object)
{
	struct trial *trial = object;

	rs_sampler_end(&trial->run);
	rs_image_free(&trial->image);
	rs_space_close(&trial->space);
	rs_target_close(&trial->opened);
}

static int go_on(void *context, struct rs_error *err)
{
	struct trial *trial = context;

	if (trial->meanwhile && count_changed_code(trial->target->pid) > 0) {
		trial->meanwhile(trial);
		trial->meanwhile = NULL;
	}
	return trial->meanwhile || trial->bystander == 0 ? RS_OK
							 : rs_fail(err, RS_EDAEMON, "enough");
}

/* With the first `allocating` of the ways to allocate, and with realloc and free. */
static struct trial *new_trial(size_t allocating, uint64_t window_us)
{
	require_probes();
	struct trial *trial = defer(free_trial, allocate(sizeof *trial));
	struct target *target = trial->target = target_start("signed_blocks");

	assert_int_equal(rs_space_open(&trial->space, target->pid), 0);
	trial->sampling = (struct rs_sampling){ .points = trial->points,
						.window_us = window_us,
						.budget = 100,
						.go_on = go_on,
						.context = trial };
	for (const struct fact *fact = target->facts.at; fact < rs_array_end(&target->facts);
	     fact++)
		if (fact->second < allocating || fact->second == RS_PROBE_REALLOC ||
		    fact->second == RS_PROBE_FREE)
			trial->points[trial->sampling.point_count++] =
				(struct rs_probe_point){ fact->first, fact->second };
	assert_int_equal(rs_target_open(&trial->opened, target->pid, target->pid, 0, &trial->err),
			 RS_OK);
	return trial;
}

static int sample(struct trial *trial)
{
	const struct rs_capture_plan plan = { .target = &trial->opened,
					      .max_pause_us = 60 * RS_SECOND,
					      .jobs = 1,
					      .all_memory = true };
	int status = rs_sampler_capture(&trial->sampling, &plan, &trial->image, &trial->space,
					&(struct rs_capture_cost){ 0 }, &trial->run, &trial->err);

	rs_sampler_end(&trial->run);
	return status;
}

static void assert_fails(struct trial *trial, int status, const char *cause)
{
	assert_int_equal(sample(trial), status);
	assert_contains(trial->err.message, cause);
	assert_int_equal(trial->image.mappings.count, 0);
}

static void assert_image_has_no_breakpoint(const struct trial *trial)
{
	uint8_t copied[RS_LANDING_BYTES];
	uint8_t running[RS_LANDING_BYTES];

	for (size_t i = 0; i < trial->sampling.point_count; i++) {
		uint64_t address = trial->points[i].address;
		size_t size = rs_memory_read(&trial->image.memory, address, copied, sizeof copied);

		assert_int_equal(rs_space_touch(&trial->space, address, running, size), size);
		assert_memory_equal(copied, running, size);
	}
}

/* Other tracers can keep the kernel from setting probes for seconds. */
static int go_on_until_all_are_probed(void *context, struct rs_error *err)
{
	const struct trial *trial = context;

	(void)err;
	return count_changed_code(trial->target->pid) >= trial->sampling.point_count + WAYS
		       ? RS_SAMPLED_ENOUGH
		       : RS_OK;
}

static void each_birth_is_of_the_call_that_signed_its_block(void **state)
{
	struct trial *trial = new_trial(WAYS, PATIENCE_US);
	const struct rs_births *births = &trial->image.births;
	size_t ways[WAYS] = { 0 };
	size_t unsigned_blocks = 0;

	(void)state;
	trial->sampling.go_on = go_on_until_all_are_probed;
	trial->sampling.least_size = LEAST_SIZE;
	trial->sampling.most_size = LEAST_SIZE + WAYS - 1;
	if (sample(trial) < 0)
		fail_msg("%s", trial->err.message);
	for (const struct rs_birth *birth = births->at; birth < rs_array_end(births); birth++) {
		const struct rs_trace *trace = &births->traces.at[birth->trace];
		uint64_t signature[2] = { 0 };

		rs_memory_read(&trial->image.memory, birth->address + SIGNED_AT, signature,
			       sizeof signature);
		if (signature[0] == 0 ||
		    !memmem(trace->stack, trace->stack_size, signature, RS_WORD))
			unsigned_blocks++; /* it was about to be signed, or freed */
		else
			assert_int_equal(signature[1], birth->size);
		assert_in_range(birth->size, LEAST_SIZE, LEAST_SIZE + WAYS - 1);
		ways[birth->size - LEAST_SIZE]++;
	}
	assert_in_range(unsigned_blocks, 0, 2 * WORKERS);
	for (size_t i = 0; i < WAYS; i++)
		assert_in_range(ways[i], 1, births->allocations);
	assert_image_has_no_breakpoint(trial);
	assert_int_equal(count_changed_code(trial->target->pid), 0);
	target_finish(trial->target);
}

static void look_at_others(struct trial *trial)
{
	trial->bystander = target_start("signed_blocks")->pid;
	trial->child = (pid_t)strtol(prompt(trial->target, 'f'), NULL, 10);
	assert_int_equal(count_changed_code(trial->bystander), 0);
}

static void an_interruption_leaves_nothing_in_it_or_in_others(void **state)
{
	struct trial *trial = new_trial(0, PATIENCE_US);

	(void)state;
	trial->meanwhile = look_at_others;
	assert_fails(trial, RS_EDAEMON, "enough");
	assert_int_equal(count_changed_code(trial->target->pid), 0);
	assert_int_equal(count_changed_code(trial->child), 0);
	target_finish(trial->target);
}

static void make_it_start_again(struct trial *trial)
{
	assert_int_equal(write(trial->target->process->input, "x", 1), 1);
}

static void an_exec_ends_it_and_leaves_nothing(void **state)
{
	struct trial *trial = new_trial(0, PATIENCE_US);

	(void)state;
	trial->meanwhile = make_it_start_again;
	assert_fails(trial, RS_ENOPROCESS, "replaced its program");
	while (strcmp(process_read_line(trial->target->process), "ready") != 0)
		;
	assert_int_equal(count_changed_code(trial->target->pid), 0);
	target_finish(trial->target);
}

static void points_of_an_earlier_program_are_not_probed(void **state)
{
	struct trial *trial = new_trial(0, PATIENCE_US);

	(void)state;
	make_it_start_again(trial);
	await(!rs_space_lives(&trial->space));
	assert_fails(trial, RS_ENOPROCESS, "replaced its program");
}

static void points_must_be_few_and_in_code(void **state)
{
	struct trial *trial = new_trial(1, RS_SECOND);

	(void)state;
	assert_int_equal(rs_space_read_mappings(&trial->space, &trial->err), RS_OK);
	trial->points[0].address =
		trial->space.mappings.at[0].range.start; /* the program's header */
	assert_fails(trial, RS_EUNSUPPORTED, "not code");
	trial->points[0].role = RS_PROBE_ROLES;
	assert_fails(trial, RS_EPROTOCOL, "malformed");
	trial->sampling.point_count = RS_SAMPLER_MOST_POINTS + 1;
	assert_fails(trial, RS_EPROTOCOL, "malformed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(each_birth_is_of_the_call_that_signed_its_block),
		live_test(an_interruption_leaves_nothing_in_it_or_in_others),
		live_test(an_exec_ends_it_and_leaves_nothing),
		live_test(points_of_an_earlier_program_are_not_probed),
		live_test(points_must_be_few_and_in_code),
	};

	return cmocka_run_group_tests_name("sampler", tests, NULL, NULL);
}
