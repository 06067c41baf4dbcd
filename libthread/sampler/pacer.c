#include "libthread/sampler/pacer.h"

#define MILLISECOND 1e6
#define TRIAL (6 * MILLISECOND)
#define ENDING (15 * MILLISECOND)
#define MEMORY (100 * MILLISECOND)        /* of a load */
#define LONGEST_BURST (400 * MILLISECOND) /* in cost */
#define LAST_STRETCH (1000 * MILLISECOND)

#define AIM 0.5            /* of the budget, since prices and the time to close vary */
#define LEAST_BUSY 0.25    /* an idler process has the budget of one that is this busy */
#define MOST_LASTING 0.33  /* a greater load is kept to bursts, unless the budget is greater */
#define FIRST_SLACK 0.2    /* of what is left */
#define SPARE_SHARE 0.2    /* likewise: for probes that stay open though they need not */
#define NEGLIGIBLE 0.0005  /* of the whole allowance */
#define WORTH_KEEPING 0.66 /* of the window: we end early rather than drop so much */

enum {
	MOST_OPEN = 256, /* since each takes so long to close */
	TRIALS = 4
};

enum need {
	OF_FREES = 1,
	OF_ENTRIES = 2, /* that only allocate */
	OF_RESULTS = 4,
	OF_OTHERS = OF_ENTRIES | OF_RESULTS,
	OF_ALL = OF_FREES | OF_OTHERS
};

static double least(double a, double b)
{
	return a < b ? a : b;
}

static double most(double a, double b)
{
	return a > b ? a : b;
}

static bool is_among(const struct rs_probe *probe, enum need need)
{
	return need & (rs_probe_frees(probe)       ? OF_FREES
		       : rs_probe_is_result(probe) ? OF_RESULTS
						   : OF_ENTRIES);
}

/* A slowdown by the budget is this share of the slowed process's time. */
static double bearable_load(const struct rs_pacer *pacer)
{
	return pacer->budget / (1 + pacer->budget);
}

static double limit(const struct rs_pacer *pacer)
{
	return bearable_load(pacer) * most(pacer->window, pacer->now);
}

static double left(const struct rs_pacer *pacer)
{
	return AIM * limit(pacer) - pacer->spent;
}

double rs_pacer_lead(const struct rs_pacer *pacer)
{
	return least(LAST_STRETCH, pacer->window / 2);
}

void rs_pacer_hurry(struct rs_pacer *pacer)
{
	pacer->window = least(pacer->window, pacer->now + rs_pacer_lead(pacer));
	pacer->end = least(pacer->end, pacer->window);
}

static bool in_last_stretch(const struct rs_pacer *pacer)
{
	return pacer->ready && pacer->end - pacer->now <= rs_pacer_lead(pacer);
}

/* For how long what is open now may have to be paid for. */
static double horizon(const struct rs_pacer *pacer)
{
	return most(pacer->end - pacer->now, rs_pacer_lead(pacer));
}

/* Of the probes that are open, or also of those that have been. */
static double load_of(const struct rs_probes *probes, enum need need, bool only_open)
{
	double load = 0;

	for (const struct rs_probe *probe = probes->at; probe < rs_array_end(probes); probe++)
		if (is_among(probe, need) && (probe->open || !only_open))
			load += probe->load;
	return load;
}

static int compare_loads(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Hottest first. With each that goes, a busy process runs faster, and hits the others more often.
 */
double rs_pacer_cost_of_closing(const struct rs_pacer *pacer, const struct rs_probes *probes,
				const struct rs_probe *another)
{
	double loads[RS_SAMPLER_MOST_POINTS + MOST_OPEN + 1];
	double own = most(1 - load_of(probes, OF_ALL, true), 0.05);
	double remaining = 0;
	double cost = 0;
	size_t count = 0;

	for (const struct rs_probe *probe = probes->at; probe < rs_array_end(probes); probe++)
		if (probe->open || probe == another)
			loads[count++] = probe->load;
	qsort(loads, count, sizeof *loads, compare_loads);
	for (size_t i = 0; i + 1 < count; i++) {
		remaining += loads[i];
		cost += pacer->closing * remaining / (own + remaining);
	}
	return cost;
}

static void change_pace(struct rs_pacer *pacer, enum rs_pace pace)
{
	if (pacer->pace == RS_PACE_RESTING) {
		pacer->guarded_since = pacer->now;
		pacer->slack = FIRST_SLACK * left(pacer);
	}
	pacer->interrupted |= pace == RS_PACE_RESTING || pace == RS_PACE_ENDING;
	pacer->pace = pace;
	pacer->since = pacer->now;
}

struct rs_pacer rs_pacer_new(double budget, double window, double closing)
{
	struct rs_pacer pacer = { .budget = budget,
				  .window = window,
				  .closing = closing,
				  .pace = RS_PACE_RESTING,
				  .end = window };

	change_pace(&pacer, RS_PACE_TRIAL);
	return pacer;
}

static bool can_afford(const struct rs_pacer *pacer, double load, double share)
{
	return load * horizon(pacer) <= share * left(pacer) &&
	       load <= most(MOST_LASTING, bearable_load(pacer));
}

static struct rs_probe *closed_point(struct rs_probes *probes, enum need need)
{
	struct rs_probe *coldest = NULL;

	for (struct rs_probe *probe = probes->at; probe < rs_array_end(probes); probe++)
		if (!probe->open && is_among(probe, need) &&
		    (!coldest || probe->load < coldest->load))
			coldest = probe;
	return coldest;
}

static void try_frees(struct rs_pacer *pacer, struct rs_probes *probes)
{
	double frees = load_of(probes, OF_FREES, true);

	if (closed_point(probes, OF_FREES) && can_afford(pacer, frees, 0.6))
		pacer->since = pacer->now;
	if (pacer->now - pacer->since >= TRIAL || pacer->slack < 0)
		change_pace(pacer,
			    can_afford(pacer, frees, 0.6) ? RS_PACE_SAMPLING : RS_PACE_RESTING);
}

static void rest(struct rs_pacer *pacer, const struct rs_probes *probes)
{
	double frees = load_of(probes, OF_FREES, false);
	double remaining = pacer->end - pacer->now;

	if (in_last_stretch(pacer)) {
		/* It lasts until the budget is spent, which should be about at the end. */
		if (remaining * least(1, 3 * frees) > most(left(pacer), 0))
			return;
		pacer->end = pacer->now + rs_pacer_lead(pacer);
		change_pace(pacer, left(pacer) > 0 ? RS_PACE_SAMPLING : RS_PACE_ENDING);
	} else if (remaining > 2 * rs_pacer_lead(pacer) &&
		   (can_afford(pacer, frees, 0.5) ||
		    (pacer->now - pacer->since > pacer->window / TRIALS &&
		     pacer->spent < left(pacer) / TRIALS))) {
		change_pace(pacer, RS_PACE_TRIAL);
	}
}

/* Between bursts, only the hottest few close. The closing of all is set aside for the end. */
static double cost_of_pausing(const struct rs_pacer *pacer, const struct rs_probes *probes)
{
	return 2 * pacer->closing * load_of(probes, OF_ALL, true);
}

static void sample(struct rs_pacer *pacer, const struct rs_probes *probes)
{
	double closing = rs_pacer_cost_of_closing(pacer, probes, NULL);

	if (!in_last_stretch(pacer)) {
		if (pacer->slack < least(closing, cost_of_pausing(pacer, probes)) ||
		    left(pacer) < closing)
			change_pace(pacer, RS_PACE_GUARDING);
	} else if (pacer->now >= pacer->end && !pacer->interrupted) {
		pacer->due = true;
	} else if (pacer->now >= pacer->end ||
		   left(pacer) < closing + ENDING * load_of(probes, OF_ALL, true)) {
		change_pace(pacer, RS_PACE_ENDING);
	}
}

static void guard(struct rs_pacer *pacer, const struct rs_probes *probes)
{
	double closing = rs_pacer_cost_of_closing(pacer, probes, NULL);
	double burst = 4 * pacer->closing * least(1, load_of(probes, OF_ALL, false));

	if (in_last_stretch(pacer) && pacer->now >= pacer->end)
		pacer->due = true;
	else if (pacer->slack > least(closing, cost_of_pausing(pacer, probes)) +
					least(burst, LONGEST_BURST / 2) &&
		 left(pacer) > closing + burst / 2 && pacer->now - pacer->since > pacer->closing)
		change_pace(pacer, RS_PACE_SAMPLING);
	else if (pacer->slack > 0 || can_afford(pacer, load_of(probes, OF_FREES, true), 1))
		return;
	else if (pacer->now - pacer->guarded_since > WORTH_KEEPING * pacer->window ||
		 in_last_stretch(pacer))
		pacer->end = pacer->now;
	else
		change_pace(pacer, RS_PACE_RESTING);
}

static void update_loads(struct rs_probes *probes, double step, double scale)
{
	for (struct rs_probe *probe = probes->at; probe < rs_array_end(probes); probe++) {
		if (probe->open || (rs_probe_is_result(probe) && probes->at[probe->entry].open)) {
			probe->measured_ns = least(probe->measured_ns + step, most(MEMORY, step));
			probe->load += (probe->recent_ns * scale - probe->load * step) /
				       probe->measured_ns;
		} else {
			probe->measured_ns = 0;
		}
		probe->recent_ns = 0;
	}
}

void rs_pacer_tick(struct rs_pacer *pacer, struct rs_probes *probes, const struct rs_lapse *lapse,
		   double busiest)
{
	double step = lapse->wall - pacer->now;
	/* The kernel adds to a running thread's time only now and then. */
	double busy = most((lapse->cpu + TRIAL) / (lapse->wall + TRIAL), LEAST_BUSY);
	double spent = most(lapse->cost / busy, busiest);
	double closing = rs_pacer_cost_of_closing(pacer, probes, NULL);
	double income = least((left(pacer) - closing - pacer->slack) / horizon(pacer),
			      most(MOST_LASTING, bearable_load(pacer)));

	if (step <= 0)
		return;
	update_loads(probes, step, lapse->cost > 0 ? spent / lapse->cost : 1);
	pacer->slack = least(pacer->slack + most(income, 0) * step - (spent - pacer->spent),
			     LONGEST_BURST + closing);
	pacer->spent = spent;
	pacer->now = lapse->wall;

	/* Only a snapshot that keeps us waiting gets this far. */
	if (spent > limit(pacer) && (pacer->due || !pacer->ready) &&
	    pacer->now > pacer->end + MEMORY)
		change_pace(pacer, RS_PACE_RESTING);
	else if (pacer->pace == RS_PACE_TRIAL)
		try_frees(pacer, probes);
	else if (pacer->pace == RS_PACE_SAMPLING)
		sample(pacer, probes);
	else if (pacer->pace == RS_PACE_GUARDING)
		guard(pacer, probes);
	else if (pacer->pace == RS_PACE_RESTING && !pacer->due)
		rest(pacer, probes);
	else if (pacer->now - pacer->since >= ENDING)
		pacer->due = true;
}

static struct rs_probe *hottest(struct rs_probes *probes, enum need need)
{
	struct rs_probe *found = NULL;

	for (struct rs_probe *probe = probes->at; probe < rs_array_end(probes); probe++)
		if (probe->open && is_among(probe, need) && (!found || probe->load > found->load))
			found = probe;
	return found;
}

struct rs_probe *rs_hottest_probe(struct rs_probes *probes)
{
	return hottest(probes, OF_ALL);
}

/* Rare callers come first: they cost least, and leaks tend to be theirs. */
static struct rs_probe *coldest_unfollowed(struct rs_probes *probes)
{
	struct rs_probe *found = NULL;
	size_t open = 0;

	for (struct rs_probe *probe = probes->at; probe < rs_array_end(probes); probe++) {
		open += probe->open;
		if (rs_probe_is_result(probe) && !probe->open && !probe->refused &&
		    probe->calls > 0 && probe->measured_ns > 0 && probes->at[probe->entry].open &&
		    (!found || probe->load < found->load))
			found = probe;
	}
	return open < MOST_OPEN ? found : NULL;
}

/* Opening takes time too, so the rarely used ones had better be open before the hot ones are. */
static struct rs_probe *untried_point(struct rs_probes *probes)
{
	for (struct rs_probe *probe = probes->at;
	     probe < rs_array_end(probes) && !rs_probe_is_result(probe); probe++) {
		if (probe->open && probe->measured_ns < TRIAL / 2)
			break;
		if (!probe->open && probe->load == 0)
			return probe;
	}
	return NULL;
}

static struct rs_probe *choose_to_sample(const struct rs_pacer *pacer, struct rs_probes *probes)
{
	struct rs_probe *probe = closed_point(probes, OF_ENTRIES);

	if (probe || !(probe = coldest_unfollowed(probes)))
		return probe;
	double closing = rs_pacer_cost_of_closing(pacer, probes, probe);

	/* Half of what is left goes to sampling. With no result at all, that would be in vain. */
	if (closing <= left(pacer) / 2 || !hottest(probes, OF_RESULTS) ||
	    closing - rs_pacer_cost_of_closing(pacer, probes, NULL) <= NEGLIGIBLE * limit(pacer))
		return probe;
	return NULL;
}

struct rs_probe *rs_pacer_choose(const struct rs_pacer *pacer, struct rs_probes *probes)
{
	enum need unneeded = pacer->pace == RS_PACE_RESTING ? OF_ALL : OF_OTHERS;
	double spare = load_of(probes, unneeded, true);
	struct rs_probe *probe;

	if (pacer->pace == RS_PACE_ENDING) /* closing now would delay that of a hotter free */
		return pacer->now - pacer->since > MEMORY ? hottest(probes, OF_OTHERS) : NULL;
	if (pacer->pace != RS_PACE_RESTING && (probe = closed_point(probes, OF_FREES)))
		return probe;
	if (pacer->pace == RS_PACE_SAMPLING)
		return choose_to_sample(pacer, probes);
	if (!can_afford(pacer, spare, SPARE_SHARE))
		return hottest(probes, unneeded);
	if (pacer->pace == RS_PACE_RESTING)
		return untried_point(probes);
	probe = pacer->pace == RS_PACE_GUARDING ? coldest_unfollowed(probes) : NULL;
	return probe && can_afford(pacer, spare + probe->load, SPARE_SHARE / 2) ? probe : NULL;
}
