/* The keeping of the budget, against a made-up busy process and a kernel that is slow to close. */
#include "libthread/sampler/pacer.h"
#include "tests/support/test.h"

#define STEP 1e6
#define SECOND 1e9
#define CLOSING 80e6

enum {
	FREE,
	MALLOC,
	FIRST_SITE
};

/* Costs are for each unit of the process's own time. */
struct service {
	double seconds;
	double frees;
	double allocations; /* at the entry, and as much again at the results */
	size_t sites;       /* the second has half of the first one's calls, and so on */
	double surge_at;    /* the second from which it allocates twenty times as much; or 0 */
};

struct outcome {
	double slowdown;
	double seconds;
	double sampled;       /* seconds, since frees were last unwatched */
	double longest_crawl; /* seconds at less than half speed */
	size_t followed;      /* sites */
	bool whole;
};

static double cost_of(const struct service *service, size_t probe, double now)
{
	double surge = service->surge_at > 0 && now > service->surge_at * SECOND ? 20 : 1;
	double shares = 0;

	if (probe < FIRST_SITE)
		return surge * (probe == FREE ? service->frees : service->allocations);
	for (size_t i = 1; i <= service->sites; i++)
		shares += 1 / (double)i;
	return surge * service->allocations / shares / (double)(probe - FIRST_SITE + 1);
}

/* Gives the share of the step that went on probes. */
static double run_step(const struct service *service, struct rs_probes *probes, double now)
{
	double all = 1;

	for (size_t i = 0; i < probes->count; i++)
		all += probes->at[i].open ? cost_of(service, i, now) : 0;
	for (size_t i = 0; i < probes->count; i++) {
		probes->at[i].recent_ns = STEP * cost_of(service, i, now) / all;
		probes->at[i].calls += i >= FIRST_SITE && probes->at[MALLOC].open;
	}
	return 1 - 1 / all;
}

static struct rs_probes *probes_for(size_t sites)
{
	struct rs_probes *probes = allocate(sizeof *probes);

	probes->count = FIRST_SITE + sites;
	for (size_t i = 0; i < probes->count; i++)
		probes->at[i] = (struct rs_probe){ .entry = MALLOC, .role = RS_PROBE_RESULT };
	probes->at[FREE].role = RS_PROBE_FREE;
	probes->at[MALLOC].role = RS_PROBE_MALLOC;
	return probes;
}

static struct outcome simulate(struct service service)
{
	struct rs_probes *probes = probes_for(service.sites);
	struct rs_pacer pacer = rs_pacer_new(0.1, service.seconds * SECOND, CLOSING);
	struct rs_lapse lapse = { 0 };
	struct outcome outcome = { 0 };
	double busy_until = 0;
	double crawl = 0;

	while (!pacer.due || rs_hottest_probe(probes)) {
		double load = run_step(&service, probes, lapse.wall);
		struct rs_probe *probe = NULL;

		lapse.cpu = lapse.wall += STEP;
		lapse.cost += load * STEP;
		crawl = load > 0.5 ? crawl + STEP / SECOND : 0;
		if (crawl > outcome.longest_crawl)
			outcome.longest_crawl = crawl;
		if (!pacer.due) {
			pacer.ready = pacer.end - pacer.now <= rs_pacer_lead(&pacer) || pacer.ready;
			rs_pacer_tick(&pacer, probes, &lapse, lapse.cost);
			outcome.seconds = lapse.wall / SECOND;
			outcome.whole = !pacer.interrupted;
			outcome.sampled += probes->at[MALLOC].open ? STEP / SECOND : 0;
			outcome.sampled *= probes->at[FREE].open;
		}
		if (lapse.wall >= busy_until)
			probe = pacer.due ? rs_hottest_probe(probes)
					  : rs_pacer_choose(&pacer, probes);
		if (probe) {
			pacer.interrupted |= probe->open;
			busy_until = lapse.wall + (probe->open ? CLOSING : STEP);
			outcome.followed += rs_probe_is_result(probe) && probe->caught++ == 0;
			probe->open = !probe->open;
		}
		assert_true(lapse.wall < (service.seconds + 30) * SECOND);
	}
	outcome.slowdown = lapse.cost / (service.seconds * SECOND - lapse.cost);
	print_message("%.1f%% slower; %.2f of %.2f s sampled; %.2f s of crawling; %zu sites\n",
		      100 * outcome.slowdown, outcome.sampled, outcome.seconds,
		      outcome.longest_crawl, outcome.followed);
	assert_true(outcome.slowdown <= 0.06);
	assert_true(outcome.longest_crawl <= 1.3);
	assert_true(outcome.seconds <= service.seconds + 1.2);
	return outcome;
}

static void a_calm_process_is_watched_all_the_time(void **state)
{
	struct outcome outcome = simulate((struct service){ 10, 0.01, 0.015, 40, 0 });

	(void)state;
	assert_true(outcome.whole);
	assert_int_equal(outcome.followed, 40);
}

static void a_busier_one_is_sampled_in_bursts(void **state)
{
	(void)state;
	assert_true(simulate((struct service){ 10, 0.03, 0.1, 3, 0 }).sampled > 1);
	assert_true(simulate((struct service){ 5, 0.03, 0.035, 60, 0 }).sampled > 0.5);
}

static void a_hot_one_is_sampled_at_the_end(void **state)
{
	(void)state;
	assert_true(simulate((struct service){ 10, 0.7, 0.8, 1, 0 }).sampled > 0.5);
	assert_true(simulate((struct service){ 2, 0.7, 0.8, 1, 0 }).followed == 1);
	assert_true(simulate((struct service){ 100, 20, 25, 1, 0 }).sampled > 0.5);
	assert_true(simulate((struct service){ 10, 0.2, 0.3, 100, 0 }).followed >= 50);
}

static void a_surge_neither_breaks_the_budget_nor_leaves_nothing(void **state)
{
	(void)state;
	for (int at = 1; at < 10; at += 2)
		assert_true(simulate((struct service){ 10, 0.015, 0.02, 3, at }).sampled > 0.1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(a_calm_process_is_watched_all_the_time),
		live_test(a_busier_one_is_sampled_in_bursts),
		live_test(a_hot_one_is_sampled_at_the_end),
		live_test(a_surge_neither_breaks_the_budget_nor_leaves_nothing),
	};

	return cmocka_run_group_tests_name("pacer", tests, NULL, NULL);
}
