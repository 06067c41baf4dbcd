/* How far a thread has come, as its TCB tells. */
#pragma once

#include "base/range.h"

enum rs_fate {
	RS_FATE_UNSTARTED,  /* it is being created */
	RS_FATE_UNFINISHED, /* it runs, or was killed or left behind by a fork */
	RS_FATE_ENDED,      /* its result waits for a join */
	RS_FATE_JOINED,     /* or it ended detached */
};

struct rs_life {
	enum rs_fate fate;
	/* The words that hold these, with a few beside them that hold nothing of the program's. */
	struct rs_range argument;
	struct rs_range result;
	struct rs_range scratch; /* holds nothing live once the thread has ended; may be empty */
};
