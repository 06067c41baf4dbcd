#include "cli/show/growth/series.h"

#include <stdbool.h>
#include <stdlib.h>

/* Mann and Kendall's score, in standard deviations. Chance reaches it about once in a thousand. */
#define SURE_SCORE 3.0

static int by_value(const void *first, const void *second)
{
	const double *a = first, *b = second;

	return (*a > *b) - (*a < *b);
}

static double slope(const struct series *series, size_t from, size_t to)
{
	return (series->value[to] - series->value[from]) / (series->time[to] - series->time[from]);
}

/* Theil and Sen's, which a few spikes do not move. */
static double median_slope(const struct series *series, size_t first)
{
	double slopes[MOST_MOMENTS * MOST_MOMENTS / 2];
	size_t count = 0;

	for (size_t from = first; from < series->count; from++)
		for (size_t to = from + 1; to < series->count; to++)
			slopes[count++] = slope(series, from, to);
	qsort(slopes, count, sizeof *slopes, by_value);
	return (slopes[(count - 1) / 2] + slopes[count / 2]) / 2;
}

/* Whether later values exceed earlier ones more often than chance has it. */
static bool tends_up(const struct series *series)
{
	double count = (double)series->count;
	double variance = count * (count - 1) * (2 * count + 5) / 18;
	double score = 0;

	for (size_t from = 0; from < series->count; from++)
		for (size_t to = from + 1; to < series->count; to++)
			score += by_value(&series->value[to], &series->value[from]);
	return score > 0 && score * score >= SURE_SCORE * SURE_SCORE * variance;
}

/* Of a figure that never falls, from when it began to rise. One step among several moments is a
 * single event, and steps that have all but ceased were a warming up. */
static double climb(const struct series *series)
{
	size_t last = series->count - 1, start = last, rises = 0;

	for (size_t i = last; i > 0; i--)
		if (series->value[i] > series->value[i - 1]) {
			start = i - 1;
			rises++;
		}
	if (rises < (last > 1 ? 2 : 1))
		return 0;
	double whole = slope(series, start, last);

	return slope(series, last / 2, last) >= whole / 8 ? whole : 0;
}

double series_growth(const struct series *series)
{
	bool falls = false;

	if (series->count < 2)
		return 0;
	for (size_t i = 1; i < series->count; i++)
		falls |= series->value[i] < series->value[i - 1];
	if (!falls)
		return climb(series);
	if (!tends_up(series))
		return 0;
	double whole = median_slope(series, 0);

	return whole > 0 && median_slope(series, series->count / 2) >= whole / 4 ? whole : 0;
}
