/* Starting an analyser in its sandbox, and ending it. */
#pragma once

#include "daemon/session.h"

/* Forks one, adds the image and both channels to its handover, and confines it before any of its
 * own code runs. The image is then the analyser's alone, and empty here. */
int rs_analyser_start(struct rs_session *session, struct rs_handover handover,
		      struct rs_image *image, struct rs_error *err);

/* For a small hold: keeps it and the main thread on the caller's CPU, until they are dispersed. */
void rs_analyser_summon(struct rs_session *session);
void rs_analyser_disperse(struct rs_session *session);

/* Returns its wait status, or 0 if there is none. */
int rs_analyser_end(struct rs_session *session);
