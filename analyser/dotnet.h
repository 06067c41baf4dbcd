/* What the analyser knows of a .NET runtime in its image. */
#pragma once

#include "libclr/frames.h"
#include "libclr/roots.h"

struct rs_dotnet {
	bool has_roots;
	struct rs_clr *exact; /* NULL if it cannot be read */
	struct rs_clr_roots roots;
	struct rs_clr_frames frames;
};

/* Sets `roots`, once. Fails if the process has no .NET runtime. */
int rs_dotnet_find_roots(struct rs_dotnet *dotnet, struct rs_subject *subject,
			 struct rs_error *err);

/* Does the part of that which needs the process held. */
int rs_dotnet_begin_roots(struct rs_dotnet *dotnet, struct rs_subject *subject,
			  struct rs_error *err);

/* Appends the pages that finding them is likely to read; none if it is a runtime that we do not
 * know, whose roots are then set. */
int rs_dotnet_rehearse(struct rs_dotnet *dotnet, struct rs_subject *subject,
		       struct rs_ranges *pages, struct rs_error *err);

/* After the roots were found: appends the pages for another hold, if that is likely to be better.
 */
int rs_dotnet_plan_retry(struct rs_dotnet *dotnet, struct rs_ranges *pages, struct rs_error *err);

/* These two do nothing in another kind of process. */

/* Lets the subject's unwinder know managed code. */
int rs_dotnet_know_frames(struct rs_dotnet *dotnet, struct rs_subject *subject,
			  struct rs_error *err);

/* Has the image consult what its recording must keep: what the roots need, or whole assemblies. */
int rs_dotnet_prepare_recording(struct rs_dotnet *dotnet, struct rs_subject *subject,
				bool only_roots, struct rs_error *err);

/* A subject that knows its frames must not be unwound afterwards. */
void rs_dotnet_free(struct rs_dotnet *dotnet);
