/* One group of blocks, as a paragraph of text. */
#pragma once

#include "rootscan.h"

void show_group_text(const struct rootscan_group *group);
