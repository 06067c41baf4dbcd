/* One group of blocks, as a paragraph of text. */
#pragma once

#include "rootscan.h"

void show_group_text(const struct rootscan_group *group);
/* Where its blocks were allocated, if that is known. */
void show_group_stack(const struct rootscan_group *group, uint64_t depth);
