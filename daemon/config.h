/* The daemon's configuration file (docs/guides/daemon.md). */
#pragma once

#include "base/error.h"
#include "daemon/settings.h"

#define RS_CONFIG_PATH "/etc/rootscan/rootscand.conf"

/* Changes the settings that the file names. An error gives the file, line, cause and fix. */
int rs_config_read(const char *path, struct rs_settings *settings, struct rs_error *err);
