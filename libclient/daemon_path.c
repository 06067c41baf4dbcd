#include "libclient/daemon_path.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

/* From the library's folder: the build folder, an installation, and one with lib/TRIPLET. */
static const char *const daemon_folders[] = { ".", "../bin", "../sbin", "../../bin", "../../sbin" };

bool rs_daemon_path(char path[PATH_MAX])
{
	char folder[PATH_MAX];
	Dl_info library;

	if (!dladdr((const void *)daemon_folders, &library) || !realpath(library.dli_fname, folder))
		return false;
	int folder_length = (int)(strrchr(folder, '/') - folder);

	for (size_t i = 0; i < RS_COUNT(daemon_folders); i++)
		if (snprintf(path, PATH_MAX, "%.*s/%s/rootscand", folder_length, folder,
			     daemon_folders[i]) < PATH_MAX &&
		    access(path, X_OK) == 0)
			return true;
	return false;
}
