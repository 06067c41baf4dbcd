/* The matching of hits, against a made-up process whose blocks are known. */
#include "libthread/sampler/matcher.h"
#include "tests/support/test.h"

enum {
	MALLOC,
	REALLOC,
	POSIX_MEMALIGN,
	FREE,
	POINTS,
	THREADS = 5,
	BLOCKS = 24, /* few, so that each is reused all the time */
	CALLERS = 6,
	HEAP = 0x10000,
	STACK = 0x7000f00,
	CODE = 0x400000
};

struct thread {
	uint64_t serial; /* of the call that it is in, or 0 */
	unsigned entry;
	uint64_t caller;
	uint64_t sp;
};

struct world {
	unsigned seed;
	uint64_t now;
	uint64_t serials[BLOCKS]; /* of the calls that made them; 0 if free */
	struct thread threads[THREADS];
	unsigned losing; /* how many more hits go unseen */
	bool lost;
	struct rs_probes probes;
	struct rs_matcher matcher;
	struct rs_image image;
};

static void free_world(void *object)
{
	struct world *world = object;

	rs_matcher_free(&world->matcher);
	rs_image_free(&world->image);
	free(world);
}

static struct world *new_world(unsigned seed, uint64_t room)
{
	static const unsigned roles[POINTS] = { RS_PROBE_MALLOC, RS_PROBE_REALLOC,
						RS_PROBE_POSIX_MEMALIGN, RS_PROBE_FREE };
	struct world *world = calloc(1, sizeof *world);

	assert_non_null(world);
	world->seed = seed;
	world->matcher.probes = &world->probes;
	world->matcher.most_size = UINT64_MAX;
	world->matcher.room = room;
	world->matcher.random = UINT64_C(0x9e3779b97f4a7c15) * (seed + 1);
	for (; world->probes.count < POINTS; world->probes.count++)
		world->probes.at[world->probes.count] =
			(struct rs_probe){ .role = roles[world->probes.count], .open = true };
	return world;
}

static unsigned draw(struct world *world, unsigned count)
{
	return (unsigned)rand_r(&world->seed) / 16 % count;
}

/* The call's serial number goes in its size, its registers and its stack. */
static void send(struct world *world, struct rs_hit hit, bool with_stack)
{
	static union {
		struct rs_hit_stack stack;
		uint8_t room[sizeof(struct rs_hit_stack) + RS_PAGE];
	} copy;

	hit.time_ns = ++world->now;
	if (!world->probes.at[hit.probe].open)
		return;
	if (world->losing > 0) {
		world->losing--;
		world->lost = true;
		return;
	}
	copy.stack.kept[0] = hit.size;
	memcpy(copy.stack.pages + hit.sp % RS_PAGE, (uint64_t[]){ hit.caller, hit.size },
	       2 * RS_WORD);
	rs_matcher_take(&world->matcher, &hit, with_stack ? &copy.stack : NULL, with_stack);
}

static void send_result(struct world *world, struct rs_hit call, uint64_t block)
{
	for (size_t i = POINTS; i < world->probes.count; i++)
		if (world->probes.at[i].address == call.caller)
			send(world,
			     (struct rs_hit){ .probe = i,
					      .tid = call.tid,
					      .sp = call.sp + RS_WORD,
					      .block = block,
					      .slot = call.slot },
			     false);
}

static void toggle(struct world *world, struct rs_probe *probe)
{
	probe->open = !probe->open;
	probe->since_ns = probe->open ? ++world->now : RS_NEVER;
	if (rs_probe_frees(probe))
		rs_matcher_restart(&world->matcher,
				   world->probes.at[FREE].open && world->probes.at[REALLOC].open
					   ? world->now
					   : RS_NEVER);
}

/* As the reader does, some time after the loss. */
static void notice_losses(struct world *world)
{
	if (world->lost && world->matcher.from_ns != RS_NEVER)
		rs_matcher_restart(&world->matcher, ++world->now);
	world->lost = false;
}

static struct rs_hit call_of(const struct thread *thread, uint32_t tid)
{
	return (struct rs_hit){ .probe = thread->entry,
				.tid = tid,
				.sp = thread->sp,
				.caller = thread->caller,
				.size = thread->serial,
				.slot = thread->entry == POSIX_MEMALIGN ? STACK + 64 : 0 };
}

static void enter(struct world *world, struct thread *thread, uint32_t tid)
{
	unsigned entry = draw(world, POINTS + 1);
	unsigned block = draw(world, BLOCKS);

	entry = entry == POINTS ? FREE : entry;
	*thread =
		(struct thread){ ++world->now, entry, CODE + entry * CALLERS + draw(world, CALLERS),
				 STACK - draw(world, 2) * 16 };
	struct rs_hit hit = call_of(thread, tid);

	if ((entry == FREE || entry == REALLOC) && world->serials[block] != 0) {
		hit.block = HEAP + block;
		world->serials[block] = 0;
	}
	send(world, hit, entry != FREE && draw(world, 8) != 0);
	if (entry == FREE)
		thread->serial = 0;
}

static void leave(struct world *world, struct thread *thread, uint32_t tid)
{
	unsigned block = draw(world, BLOCKS);
	bool fails = world->serials[block] != 0;
	struct rs_hit inner = call_of(thread, tid);

	if (!fails)
		world->serials[block] = thread->serial;
	if (thread->entry == REALLOC && draw(world, 2)) {
		inner.probe = MALLOC;
		inner.sp -= 64;
		inner.caller = CODE - 1;
		send(world, inner, true);
		send_result(world, inner, fails ? 0 : HEAP + block);
	}
	if (!fails || draw(world, 2)) /* or else it throws */
		send_result(world, call_of(thread, tid), fails ? 0 : HEAP + block);
	thread->serial = 0;
}

static void step(struct world *world)
{
	unsigned event = draw(world, 1000);
	unsigned index = draw(world, THREADS);
	struct thread *thread = &world->threads[index];
	struct rs_probe *probe = &world->probes.at[draw(world, (unsigned)world->probes.count)];
	/* Two of them share a place in the matcher. */
	uint32_t tid = index == 0 ? 1 + RS_MATCHER_THREADS : index;

	if (event < 2)
		world->losing = 1 + draw(world, 5);
	else if (event < 30)
		notice_losses(world);
	else if (event < 50 || (event < 300 && !probe->open))
		toggle(world, probe);
	else
		(thread->serial ? leave : enter)(world, thread, tid);
}

static const struct rs_births *conclude(struct world *world)
{
	struct rs_error err;

	notice_losses(world);
	assert_int_equal(rs_matcher_conclude(&world->matcher, NULL, &world->image, &err), RS_OK);
	return &world->image.births;
}

static void no_block_gets_the_stack_of_another(void **state)
{
	size_t checked = 0;

	(void)state;
	for (unsigned seed = 1; seed <= 600; seed++) {
		struct world *world = new_world(seed, seed % 3 ? RS_MIB : 4 * RS_KIB);

		for (unsigned steps = 200 + draw(world, 2000); steps > 0; steps--)
			step(world);
		const struct rs_births *births = conclude(world);

		for (size_t i = 0; i < births->count; i++, checked++) {
			const struct rs_birth *birth = &births->at[i];
			const struct rs_trace *trace = &births->traces.at[birth->trace];
			uint64_t serial = 0;

			rs_trace_word(trace, rs_sp(&trace->context) + RS_WORD, &serial);
			if (serial != world->serials[birth->address - HEAP] ||
			    serial != birth->size || birth->weight < 1 ||
			    (i > 0 && birth[-1].address >= birth->address))
				fail_msg("seed %u, birth %zu", seed, i);
		}
		free_world(world);
	}
	assert_in_range(checked, 3000, SIZE_MAX);
}

/* The first call from each place only makes that known. */
static void allocate_from(struct world *world, uint64_t caller, uint64_t size)
{
	struct rs_hit call = { .probe = MALLOC, .sp = STACK, .caller = caller, .size = size };
	struct rs_probe *newest;

	send(world, call, true);
	send_result(world, call, HEAP + world->now);
	if (!(newest = &world->probes.at[world->probes.count - 1])->open)
		toggle(world, newest);
}

static void short_of_memory_rare_callers_keep_all_and_weights_add_up(void **state)
{
	struct world *world = defer(free_world, new_world(1, 256 * RS_KIB));
	double weights[2] = { 0 };
	size_t rare = 0;

	(void)state;
	for (unsigned i = 0; i < 50000; i++) {
		allocate_from(world, CODE + (i % 1000 == 0), 48 + (i % 1000 == 0));
		assert_in_range(world->matcher.bytes, 0, world->matcher.room);
	}
	const struct rs_births *births = conclude(world);

	for (size_t i = 0; i < births->count; i++) {
		weights[births->at[i].size - 48] += births->at[i].weight;
		rare += births->at[i].size == 49;
	}
	assert_int_equal(rare, 49);
	assert_int_equal(weights[1] + 0.5, 50);
	assert_in_range(weights[0], 42000, 58000);
	assert_int_equal(births->traces.count, 2);
	assert_int_equal(births->allocations, 49998);
}

static void other_sizes_are_neither_sampled_nor_counted(void **state)
{
	struct world *world = defer(free_world, new_world(1, RS_MIB));

	(void)state;
	world->matcher.least_size = 10;
	world->matcher.most_size = 12;
	for (unsigned i = 0; i < 40; i++)
		allocate_from(world, CODE, i % 20);
	allocate_from(world, CODE + 1, 11);
	assert_int_equal(conclude(world)->count, 5);
	assert_int_equal(world->image.births.unfollowed, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(no_block_gets_the_stack_of_another),
		live_test(short_of_memory_rare_callers_keep_all_and_weights_add_up),
		live_test(other_sizes_are_neither_sampled_nor_counted),
	};

	return cmocka_run_group_tests_name("matcher", tests, NULL, NULL);
}
