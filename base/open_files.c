#include "base/open_files.h"

#include <fcntl.h>
#include <unistd.h>

int rs_open_files_need(int any, int count, struct rs_error *err)
{
	int copies[RS_OPEN_FILES_OF_TRACER];
	int opened = 0;

	while (opened < count && (copies[opened] = fcntl(any, F_DUPFD_CLOEXEC, 0)) >= 0)
		opened++;
	for (int i = 0; i < opened; i++)
		close(copies[i]);
	if (opened == count)
		return RS_OK;
	return rs_fail(
		err, RS_ELIMIT,
		"the daemon has run out of descriptors, of which it needs about 40 and one for "
		"each library of a target; " RS_FIX_DESCRIPTORS);
}
