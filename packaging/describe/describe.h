/* Writers of the parts that follow from the tables in cli/ and protocol/. Each writes to stdout,
 * and takes the options of all commands. */
#pragma once

#include "cli/commands/table.h"

void describe_manual(const struct options *options);
void describe_bash(const struct options *options);
void describe_zsh(const struct options *options);
void describe_fish(const struct options *options);
void describe_options(const struct options *options);
void describe_records(const struct options *options);
void describe_messages(const struct options *options);
