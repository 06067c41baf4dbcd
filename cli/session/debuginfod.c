#include "cli/session/debuginfod.h"

#include <dlfcn.h>
#include <stdio.h>

#define LOAD(name) (*(void **)&calls->name = dlsym(library, "debuginfod_" #name))

const char *debuginfod_load(struct debuginfod *calls)
{
	static char obstacle[512];
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);

	if (library && LOAD(begin) && LOAD(set_progressfn) && LOAD(find_debuginfo) &&
	    LOAD(find_executable) && LOAD(get_url))
		return NULL;
	snprintf(obstacle, sizeof obstacle, "%s; install libdebuginfod", dlerror());
	return obstacle;
}
