#include "cli/commands/watch/trend.h"

#include "base/clock.h"

uint64_t figure_bytes(const struct rootscan_summary *summary, enum figure figure)
{
	if (figure == FIGURE_RESIDENT)
		return summary->resident_bytes;
	return figure == FIGURE_HEAP ? summary->bytes : summary->leaked_bytes;
}

void trend_add(struct trend *trend, uint64_t elapsed_us, const struct rootscan_summary *summary)
{
	double hours = (double)elapsed_us / (3600.0 * RS_SECOND);
	double scans = (double)++trend->scans;
	double from_mean = hours - trend->mean_hours;

	trend->mean_hours += from_mean / scans;
	trend->hours_spread += from_mean * (hours - trend->mean_hours);
	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
		double bytes = (double)figure_bytes(summary, figure);

		trend->mean[figure] += (bytes - trend->mean[figure]) / scans;
		trend->joint_spread[figure] += from_mean * (bytes - trend->mean[figure]);
	}
}

bool trend_is_known(const struct trend *trend)
{
	return trend->hours_spread > 0;
}

int64_t trend_bytes_per_hour(const struct trend *trend, enum figure figure)
{
	const double limit = 9e18;
	double slope = trend->joint_spread[figure] / trend->hours_spread;

	return (int64_t)(slope > limit ? limit : slope < -limit ? -limit : slope);
}
