/* The tracer's part in a capture that first samples allocations. */
#pragma once

#include "daemon/session.h"
#include "protocol/probe_points.h"

/* Finds what would refuse the sampling or the capture that ends it, before either costs anything.
 */
int rs_sampling_check_plan(const struct rs_capture_plan *plan, struct rs_error *err);

/* As rs_capture(), after the window that `opts` asks for. No probe is left when it returns. */
int rs_sampling_capture(struct rs_session *session, const struct rootscan_capture_opts *opts,
			const struct rs_probe_points *points, const struct rs_capture_plan *plan,
			struct rs_image *image, struct rs_capture_cost *cost, struct rs_error *err);
