/* Watching a process allocate, and then capturing it.
 *
 * It takes CAP_SYS_ADMIN, which newer kernels want for a uprobe whatever else one has. Before Linux
 * 5.11, RLIMIT_MEMLOCK must allow RS_SAMPLER_LOCKED_BYTES. Beside a capture's, its system calls are
 * bpf (BPF_MAP_CREATE, BPF_MAP_UPDATE_ELEM, BPF_PROG_LOAD), perf_event_open, ioctl
 * (PERF_EVENT_IOC_SET_BPF). It reads /sys/bus/event_source/devices/uprobe. */
#pragma once

#include "libthread/capture.h"
#include "protocol/probe_points.h"

#define RS_SAMPLER_LOCKED_BYTES (16 * RS_MIB)

enum {
	RS_SAMPLER_MOST_POINTS = 128,
	RS_SAMPLED_ENOUGH = 1 /* from `go_on`: the window is to end as soon as it can */
};

struct rs_sampling {
	/* Untrusted. Each takes up to 80 ms to remove, one after the other, so leave out those that
	 * only pass their call on to another, as the C++ library's `new` and `delete` do.
	 * .assume.every-free: no block is freed but through one of these. */
	const struct rs_probe_point *points;
	size_t point_count;
	uint64_t window_us;
	double budget; /* by how much the process may be slowed: 0.1 for 10% */
	uint64_t least_size;
	uint64_t most_size; /* 0 for any */
	/* If set, is called on the caller's thread many times a second. A failure ends it all. */
	int (*go_on)(void *context, struct rs_error *err);
	void *context;
};

struct rs_sampler_run;

/* As rs_capture(), at the end of the window, and fills `image->births`. The plan must stop all
 * threads, and `space` is at first that in which the points were found. Births hold for that image
 * alone: frees go unseen afterwards.
 *
 * The probes are still being removed when this returns, also after a failure. A child that is
 * forked meanwhile gets nothing of them. */
int rs_sampler_capture(const struct rs_sampling *sampling, const struct rs_capture_plan *plan,
		       struct rs_image *image, struct rs_space *space, struct rs_capture_cost *cost,
		       struct rs_sampler_run **sampler, struct rs_error *err);

/* Waits until the process's code is as it was, and clears `*sampler`, which may be NULL. Call it
 * before the client is told that its request is done. */
void rs_sampler_end(struct rs_sampler_run **sampler);

/* Whether the kernel and our rights allow sampling. It probes only ourselves. */
int rs_sampler_check(struct rs_error *err);
