#include "libthread/sampler/prices.h"

#include "libthread/sampler/fitter.h"

enum {
	BATCHES = 9,
	CALLS = 32
};

static void count_hit(void *count, const struct rs_hit *hit, const struct rs_hit_stack *stack,
		      size_t pages)
{
	(void)hit, (void)stack, (void)pages;
	++*(size_t *)count;
}

/* The median, since we may be preempted. */
static double time_calls(void (*specimen)(void))
{
	uint64_t took_us[BATCHES];

	for (size_t i = 0; i < BATCHES; i++) {
		uint64_t began = rs_now_us();

		for (size_t call = 0; call < CALLS; call++)
			specimen();
		took_us[i] = rs_now_us() - began;
	}
	qsort(took_us, BATCHES, sizeof *took_us, rs_compare_words);
	uint64_t median = took_us[BATCHES / 2];

	return 1000.0 * (double)(median + 1) / CALLS;
}

static int measure(struct rs_fitter *fitter, struct rs_feed *feed, void (*specimen)(void),
		   double *hit_ns, double *closing_ns, struct rs_error *err)
{
	struct rs_probe probe = { .role = RS_PROBE_FREE, .address = (uintptr_t)specimen };
	size_t hits = 0;

	if (!rs_fitter_place(fitter, &probe))
		return rs_fail(err, RS_EUNSUPPORTED,
			       "the daemon cannot read its own program, on which it times a probe; "
			       "make that file readable");
	int event = rs_fitter_fit(fitter, feed, &probe, 0, err);

	if (event < 0)
		return event;
	*hit_ns = time_calls(specimen);
	uint64_t began = rs_now_us();

	close(event);
	*closing_ns += 1000.0 * (double)(rs_now_us() - began) / 2;
	rs_feed_drain(feed, *feed->produced, count_hit, &hits);
	if (hits != (size_t)BATCHES * CALLS)
		return rs_fail(err, RS_EUNSUPPORTED,
			       "a uprobe saw only %zu of %d calls; "
			       "use another kernel",
			       hits, BATCHES * CALLS);
	return RS_OK;
}

int rs_prices_measure(struct rs_prices *prices, struct rs_feed *feed, struct rs_error *err)
{
	RS_CLEANUP(rs_fitter_close) struct rs_fitter fitter = RS_NO_FITTER;

	*prices = (struct rs_prices){ 0 };
	if (rs_fitter_open(&fitter, gettid(), NULL, err) < 0 ||
	    measure(&fitter, feed, rs_specimen_emulated, &prices->emulated_ns, &prices->closing_ns,
		    err) < 0)
		return err->code;
	return measure(&fitter, feed, rs_specimen_stepped, &prices->stepped_ns, &prices->closing_ns,
		       err);
}
