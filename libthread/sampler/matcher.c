#include "libthread/sampler/matcher.h"

/* Longer than this, a thread was preempted in our program. */
#define LONGEST_PROGRAM_NS 50000
/* Our estimate of the cost may exceed what an idle process has run. */
#define LEAST_OWN_SHARE 0.1
#define IDLE_SHARE 0.001
#define SURCHARGE_STEP 0.002
#define LEAST_SURCHARGE (-0.5)
#define MOST_SURCHARGE 1.0
#define QUICK_SIZE 256 /* allocating no more takes little beside a trap */

struct rs_sample {
	UT_hash_handle hh;
	uint64_t block;
	uint64_t size;
	const struct rs_probe *entry;
	const struct rs_probe *site;
	struct rs_stratum *stratum;
	unsigned endurance; /* how many halvings it survives */
	/* From here on, all that makes its trace. */
	uint64_t stack_size;
	uint64_t pc;
	uint64_t sp;
	uint64_t kept[RS_KEPT_COUNT];
	uint8_t stack[];
};

struct samples {
	RS_ARRAY_OF(struct rs_sample *);
};

static uint64_t size_of(const struct rs_sample *sample)
{
	return sizeof *sample + sample->stack_size;
}

static void discard(struct rs_matcher *matcher, struct rs_sample *sample)
{
	if (!sample)
		return;
	matcher->bytes -= size_of(sample);
	free(sample);
}

static void remove_live(struct rs_matcher *matcher, struct rs_sample *sample)
{
	HASH_DEL(matcher->live, sample);
	sample->stratum->bytes -= size_of(sample);
	discard(matcher, sample);
}

static void end_block(struct rs_matcher *matcher, uint64_t block)
{
	struct rs_sample *sample;

	HASH_FIND(hh, matcher->live, &block, sizeof block, sample);
	if (sample)
		remove_live(matcher, sample);
}

static void end_call(struct rs_matcher *matcher, struct rs_pending *pending)
{
	discard(matcher, pending->sample);
	*pending = (struct rs_pending){ .cost_ns = pending->cost_ns };
}

/* Rare calls keep all their samples, and each one that is left of the others stands for more. */
static void thin(struct rs_matcher *matcher)
{
	uint64_t largest = 0;

	for (size_t i = 0; i < RS_MATCHER_STRATA; i++)
		largest = rs_max(largest, matcher->strata[i].bytes);
	for (size_t i = 0; i < RS_MATCHER_STRATA; i++)
		matcher->strata[i].halvings += matcher->strata[i].bytes > largest / 2;
	for (struct rs_sample *sample = matcher->live, *next; sample; sample = next) {
		next = sample->hh.next;
		if (sample->endurance < sample->stratum->halvings)
			remove_live(matcher, sample);
	}
}

static unsigned draw_endurance(struct rs_matcher *matcher)
{
	matcher->random ^= matcher->random << 13;
	matcher->random ^= matcher->random >> 7;
	matcher->random ^= matcher->random << 17;
	return (unsigned)__builtin_clzll(matcher->random);
}

/* Behind one wrapper, the depth of the stack still tells most callers apart. */
static struct rs_stratum *stratum_of(struct rs_matcher *matcher, const struct rs_hit *call)
{
	const uint64_t key[] = { call->caller, call->sp % RS_PAGE,
				 (uint64_t)__builtin_clzll(call->size | 1) };

	return &matcher->strata[rs_map_hash(key, sizeof key) % RS_MATCHER_STRATA];
}

/* False if there is no room for it. */
static bool keep_stack(struct rs_matcher *matcher, struct rs_pending *pending,
		       const struct rs_hit_stack *stack, size_t pages)
{
	const struct rs_hit *call = &pending->call;
	const struct rs_probe *entry = &matcher->probes->at[call->probe];
	struct rs_sample head = { .size = call->size,
				  .entry = entry,
				  .site = pending->site,
				  .stratum = stratum_of(matcher, call),
				  .endurance = draw_endurance(matcher),
				  .stack_size = pages * RS_PAGE - call->sp % RS_PAGE,
				  .pc = entry->address,
				  .sp = call->sp };

	if (head.endurance < head.stratum->halvings)
		return true;
	if (matcher->bytes > matcher->room || !(pending->sample = malloc(size_of(&head))))
		return false;
	memcpy(head.kept, stack->kept, sizeof head.kept);
	*pending->sample = head;
	memcpy(pending->sample->stack, stack->pages + call->sp % RS_PAGE, head.stack_size);
	matcher->bytes += size_of(&head);
	return true;
}

static struct rs_probe *site_of(struct rs_matcher *matcher, const struct rs_hit *call, bool add)
{
	struct rs_probes *probes = matcher->probes;
	const struct rs_probe *entry = &probes->at[call->probe];
	bool stored = entry->role == RS_PROBE_POSIX_MEMALIGN;
	const uint64_t key[] = { call->caller, stored };
	const size_t *index = rs_map_find(&matcher->sites, key, sizeof key);

	if (index)
		return &probes->at[*index];
	if (!add || probes->count == RS_MOST_PROBES ||
	    !rs_map_add(&matcher->sites, key, sizeof key, &probes->count, sizeof probes->count))
		return NULL;
	probes->at[probes->count] =
		(struct rs_probe){ .role = stored ? RS_PROBE_STORED_RESULT : RS_PROBE_RESULT,
				   .address = call->caller,
				   .since_ns = RS_NEVER,
				   .hit_ns = entry->hit_ns };
	return &probes->at[probes->count++];
}

/* Whether the pending call has passed its work on to this one, as realloc may to malloc. */
static bool is_nested(const struct rs_pending *pending, const struct rs_hit *call,
		      const struct rs_hit_stack *stack, size_t pages)
{
	const struct rs_hit *outer = &pending->call;
	uint64_t offset = outer->sp - rs_align_down(call->sp, RS_PAGE);

	if (outer->tid != call->tid || outer->sp < call->sp)
		return false;
	if (outer->sp == call->sp)
		return outer->caller == call->caller && outer->probe != call->probe;
	if (!stack)
		return pending->followed;
	return offset <= pages * RS_PAGE - RS_WORD &&
	       memcmp(stack->pages + offset, &outer->caller, RS_WORD) == 0;
}

/* musl's aligned_alloc gives an address within what it gets from malloc, and that is the one which
 * will be freed. */
static bool realigns(const struct rs_matcher *matcher, const struct rs_pending *pending,
		     const struct rs_hit *call)
{
	const struct rs_probe *probes = matcher->probes->at;

	return pending->site && probes[pending->call.probe].role == RS_PROBE_MEMALIGN &&
	       probes[call->probe].role == RS_PROBE_MALLOC;
}

/* Of other nested calls the innermost is followed: it has the fewest places to return to. */
static void take_call(struct rs_matcher *matcher, struct rs_pending *pending,
		      const struct rs_hit *call, const struct rs_hit_stack *stack, size_t pages)
{
	if (realigns(matcher, pending, call) && is_nested(pending, call, stack, pages))
		return;
	bool wanted = call->size >= matcher->least_size && call->size <= matcher->most_size &&
		      call->time_ns >= matcher->from_ns &&
		      call->time_ns >= matcher->probes->at[call->probe].since_ns;
	struct rs_probe *site = site_of(matcher, call, wanted);

	if (pending->site && is_nested(pending, call, stack, pages))
		pending->site->calls--;
	end_call(matcher, pending);
	matcher->unknown_calls += wanted && !site;
	if (site && !site->open)
		site->recent_ns += site->hit_ns;
	if (!site || !wanted)
		return;
	site->entry = call->probe;
	site->calls++;
	pending->call = *call;
	pending->site = site;
	pending->followed = call->time_ns >= site->since_ns;
	pending->complete =
		pending->followed && stack && keep_stack(matcher, pending, stack, pages);
}

/* Both probes must have been open all the while, or this could be the return of another call. */
static bool answers(const struct rs_matcher *matcher, const struct rs_pending *pending,
		    const struct rs_hit *result)
{
	const struct rs_hit *call = &pending->call;
	const struct rs_probe *probes = matcher->probes->at;

	return pending->site == &probes[result->probe] && call->tid == result->tid &&
	       call->sp + RS_WORD == result->sp && call->slot == result->slot &&
	       call->time_ns >= matcher->from_ns && call->time_ns >= probes[call->probe].since_ns &&
	       call->time_ns >= probes[result->probe].since_ns;
}

/* Between a quick call and its return lies little more than one trap. This seeks their median. */
static void check_price(struct rs_matcher *matcher, const struct rs_hit *call,
			const struct rs_hit *result)
{
	double price = matcher->probes->at[call->probe].hit_ns * (1 + matcher->surcharge);
	double paid = (double)(result->time_ns - call->time_ns) - call->took_ns;

	if (call->size > QUICK_SIZE)
		return;
	if (paid > price && matcher->surcharge < MOST_SURCHARGE)
		matcher->surcharge += SURCHARGE_STEP;
	if (paid < price && matcher->surcharge > LEAST_SURCHARGE)
		matcher->surcharge -= SURCHARGE_STEP;
}

static void take_result(struct rs_matcher *matcher, struct rs_pending *pending,
			const struct rs_hit *result)
{
	struct rs_sample *sample = pending->sample;

	if (!answers(matcher, pending, result))
		return;
	check_price(matcher, &pending->call, result);
	end_block(matcher, result->block);
	pending->site->caught += pending->complete;
	matcher->allocations += pending->complete && result->block != 0;
	if (sample && result->block != 0 && sample->endurance >= sample->stratum->halvings) {
		sample->block = result->block;
		HASH_ADD(hh, matcher->live, block, sizeof sample->block, sample);
		if (sample->hh.tbl) {
			sample->stratum->bytes += size_of(sample);
			pending->sample = NULL;
		}
	}
	end_call(matcher, pending);
	while (matcher->bytes > matcher->room && matcher->live)
		thin(matcher);
}

void rs_matcher_take(struct rs_matcher *matcher, const struct rs_hit *hit,
		     const struct rs_hit_stack *stack, size_t pages)
{
	struct rs_probe *probe = &matcher->probes->at[hit->probe];
	struct rs_pending *pending = &matcher->threads[hit->tid % RS_MATCHER_THREADS];
	double cost_ns = probe->hit_ns * (1 + matcher->surcharge) +
			 (double)rs_min(hit->took_ns, LONGEST_PROGRAM_NS);

	probe->recent_ns += cost_ns;
	matcher->cost_ns += cost_ns;
	pending->cost_ns += cost_ns;
	if (pending->cost_ns > matcher->busiest_ns)
		matcher->busiest_ns = pending->cost_ns;

	if (rs_probe_frees(probe))
		end_block(matcher, hit->block);
	if (rs_probe_allocates(probe))
		take_call(matcher, pending, hit, stack, pages);
	else if (rs_probe_is_result(probe))
		take_result(matcher, pending, hit);
}

void rs_matcher_restart(struct rs_matcher *matcher, uint64_t from_ns)
{
	matcher->from_ns = from_ns;
	matcher->dropped += HASH_COUNT(matcher->live);
	matcher->allocations = matcher->unknown_calls = 0;
	while (matcher->live)
		remove_live(matcher, matcher->live);
	for (size_t i = 0; i < RS_MATCHER_THREADS; i++)
		end_call(matcher, &matcher->threads[i]);
	memset(matcher->strata, 0, sizeof matcher->strata);
	for (size_t i = 0; i < matcher->probes->count; i++) {
		struct rs_probe *probe = &matcher->probes->at[i];

		probe->calls = probe->caught = 0;
		probe->exposure = (struct rs_lapse){ 0 };
	}
}

/* How far a process has come. The clock would not do: it is slower while it is watched. */
static double progress(const struct rs_lapse *lapse)
{
	double own = lapse->cpu - lapse->cost;
	double least = LEAST_OWN_SHARE * lapse->cpu;

	return (own > least ? own : least) + IDLE_SHARE * lapse->wall + 1;
}

static double weigh(const struct rs_sample *sample, const struct rs_lapse *whole)
{
	double spread = whole ? progress(whole) / progress(&sample->entry->exposure) : 1;

	return (spread > 1 ? spread : 1) * (double)(UINT64_C(1) << sample->stratum->halvings) *
	       (double)sample->site->calls / (double)sample->site->caught;
}

static int compare_traces(const void *left, const void *right)
{
	const struct rs_sample *a = *(struct rs_sample *const *)left;
	const struct rs_sample *b = *(struct rs_sample *const *)right;
	const size_t first = offsetof(struct rs_sample, stack_size);

	if (a->stack_size != b->stack_size)
		return rs_compare(a->stack_size, b->stack_size);
	return memcmp((const char *)a + first, (const char *)b + first, size_of(a) - first);
}

static int compare_births(const void *left, const void *right)
{
	return rs_compare(((const struct rs_birth *)left)->address,
			  ((const struct rs_birth *)right)->address);
}

/* Equal traces lie side by side in `samples`, and are kept once. */
static bool add_births(const struct samples *samples, const struct rs_lapse *whole, uint8_t *stacks,
		       struct rs_births *births)
{
	for (size_t i = 0; i < samples->count; i++) {
		const struct rs_sample *sample = samples->at[i];

		if (i == 0 || compare_traces(&samples->at[i - 1], &samples->at[i]) != 0) {
			struct rs_trace trace = {
				.context =
					rs_context_of_entry(sample->pc, sample->sp, sample->kept),
				.stack = memcpy(stacks, sample->stack, sample->stack_size),
				.stack_size = sample->stack_size,
			};

			stacks += rs_align_up(sample->stack_size, RS_WORD);
			if (!rs_array_push(&births->traces, trace))
				return false;
		}
		struct rs_birth birth = { .address = sample->block,
					  .size = sample->size,
					  .trace = (uint32_t)(births->traces.count - 1),
					  .weight = weigh(sample, whole) };

		if (!rs_array_push(births, birth))
			return false;
	}
	rs_array_sort(births, compare_births);
	return true;
}

int rs_matcher_conclude(struct rs_matcher *matcher, const struct rs_lapse *whole,
			struct rs_image *image, struct rs_error *err)
{
	struct rs_births *births = &image->births;
	RS_AUTO_FREE struct samples samples = { 0 };
	uint8_t *stacks = rs_image_allocate(image, matcher->bytes + 1);

	for (struct rs_sample *sample = matcher->live; sample; sample = sample->hh.next)
		if (!rs_array_push(&samples, sample))
			return rs_fail_memory(err);
	rs_array_sort(&samples, compare_traces);
	if (!stacks || !add_births(&samples, whole, stacks, births))
		return rs_fail_memory(err);
	births->allocations = matcher->allocations;
	births->dropped = matcher->dropped;
	births->cost_us = (uint64_t)(matcher->cost_ns / 1000);
	births->unfollowed = matcher->unknown_calls;
	for (size_t i = 0; i < matcher->probes->count; i++)
		if (matcher->probes->at[i].caught == 0)
			births->unfollowed += matcher->probes->at[i].calls;
	return RS_OK;
}

void rs_matcher_free(struct rs_matcher *matcher)
{
	rs_matcher_restart(matcher, RS_NEVER);
	rs_map_free(&matcher->sites);
}
