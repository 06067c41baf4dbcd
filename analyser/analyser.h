/* The analyser: the process that interprets an image, with no privilege. */
#pragma once

#include "protocol/analyser_link.h"

/* Answers the capture, or asks for a better one; then answers questions until the link closes. */
rs_analyser_main rs_analyser_serve;
