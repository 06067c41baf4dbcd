/* Putting probes into a process. Each is a descriptor, and goes when that does. */
#pragma once

#include "libthread/sampler/feed.h"

struct rs_fitter {
	/* The kernel sets breakpoints in the address space of `space.tid` alone, for all threads,
	 * and only while that thread lives. */
	struct rs_space space;
	struct rs_mapped_files files;
	uint32_t event_type;
	bool shadow_stack;
};

#define RS_NO_FITTER ((struct rs_fitter){ .space = RS_NO_SPACE })

/* Close the fitter after a failure too. */
int rs_fitter_open(struct rs_fitter *fitter, pid_t tid, const struct rs_identity *reader,
		   struct rs_error *err);
void rs_fitter_close(struct rs_fitter *fitter);

/* Finds the instruction for a probe's role and address. False unless that is code of a file, as the
 * file has it, and for a result follows a call. */
bool rs_fitter_place(struct rs_fitter *fitter, struct rs_probe *probe);

/* For a probe that is placed. Gives the descriptor, or an error's code. */
int rs_fitter_fit(const struct rs_fitter *fitter, const struct rs_feed *feed,
		  const struct rs_probe *probe, size_t index, struct rs_error *err);

/* Puts back what a probe's breakpoint covers, if the image holds that. */
void rs_fitter_mend(const struct rs_probe *probe, struct rs_image *image);
