#include "cli/service/mark.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "cli/output/status.h"

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	LONGEST_MARK = 253 /* as a name in Kubernetes */
};

/* The container chooses what is there, and we may be the host's root. So no link may lead out of
 * it, no device or FIFO is opened, and nothing is read that not everyone may. */
static int open_within(pid_t pid, const char *path)
{
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	RS_AUTO_FREE char *root_path = formatted("/proc/%d/root", pid);
	RS_AUTO_CLOSE int root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	RS_AUTO_CLOSE int place =
		root < 0 ? -1 : (int)syscall(SYS_openat2, root, path, &how, sizeof how);
	struct stat file;

	if (place < 0 || fstat(place, &file) < 0 || !S_ISREG(file.st_mode) ||
	    !(file.st_mode & S_IROTH))
		return -1;
	RS_AUTO_FREE char *again = formatted("/proc/self/fd/%d", place);

	return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static char *first_line(pid_t pid, const char *path)
{
	RS_AUTO_CLOSE int fd = open_within(pid, path);
	char text[LONGEST_MARK + 1] = "";
	struct stat file;

	if (fd < 0 || fstat(fd, &file) < 0 ||
	    read(fd, text, rs_min((size_t)file.st_size, LONGEST_MARK)) < 0)
		return NULL;
	const char *line = text + (RS_BEGINS(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	size_t length = strcspn(line += strspn(line, SPACES), "\r\n");

	while (length > 0 && strchr(SPACES, line[length - 1]))
		length--;
	return must_get(strndup(line, length));
}

/* Pods of two namespaces may have one name, and no file of Kubernetes' can hold both. */
char *mark_read(pid_t pid, const char *path)
{
	const char *slash = strrchr(path, '/');
	RS_AUTO_FREE char *name = first_line(pid, path);
	RS_AUTO_FREE char *beside =
		formatted("%.*snamespace", slash ? (int)(slash + 1 - path) : 0, path);
	RS_AUTO_FREE char *space = name && *name ? first_line(pid, beside) : NULL;

	if (!name)
		return NULL;
	return space && *space ? formatted("%s/%s", space, name) : must_get(strdup(name));
}
