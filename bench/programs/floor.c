/* What the kernel alone charges for looking at a process. A yardstick for a quiet target such as
 * workload.c, not a safe way to stop one: it ignores signals and new threads.
 *
 *	floor stop PID   seize, read the registers and 8 KiB of stack of each thread, detach
 *	floor copy PID   the same, and copy all private writable memory with one thread
 *
 * Prints the microseconds from the first interrupt to the last detach. */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "libimage/mapping.h"
#include "libthread/proc.h"

enum {
	STACK_BYTES = 8 << 10,
	XSAVE_BYTES = 16 << 10
};

/* Thread stacks and other small regions are left out: the floor is for the heap. */
static void list_regions(pid_t pid, struct rs_ranges *regions)
{
	struct rs_mappings mappings = { 0 };
	struct rs_error failure;
	RS_AUTO_FREE char *text = NULL;
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/maps", pid);
	FILE *file = fopen(path, "re");
	ssize_t length = file ? getdelim(&text, &(size_t){ 0 }, '\0', file) : -1;

	if (length < 0)
		err(EXIT_FAILURE, "%s", path);
	fclose(file);
	if (rs_mappings_parse(&mappings, text, (size_t)length, &failure) < 0)
		errx(EXIT_FAILURE, "%s", failure.message);
	for (size_t i = 0; i < mappings.count; i++)
		if (mappings.at[i].access == (RS_READ | RS_WRITE) &&
		    rs_range_size(mappings.at[i].range) >= RS_MIB &&
		    !rs_ranges_add(regions, mappings.at[i].range))
			err(EXIT_FAILURE, "cannot list the regions");
	rs_array_free(&mappings);
}

static uint8_t *faulted_in(size_t size)
{
	uint8_t *bytes =
		mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (bytes == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map %zu bytes", size);
	madvise(bytes, size, MADV_HUGEPAGE);
	return memset(bytes, 1, size);
}

static size_t read_some(pid_t pid, uint64_t address, void *into, size_t length)
{
	ssize_t got = process_vm_readv(pid, &(struct iovec){ into, length }, 1,
				       &(struct iovec){ (void *)address, length }, 1, 0);

	if (got <= 0)
		err(EXIT_FAILURE, "cannot read at %#" PRIx64, address);
	return (size_t)got;
}

static void request_of_all(const struct rs_tids *tids, enum __ptrace_request request)
{
	for (size_t i = 0; i < tids->count; i++)
		if (ptrace(request, tids->at[i], NULL, NULL) < 0)
			err(EXIT_FAILURE, "ptrace request %#x of thread %d", request, tids->at[i]);
}

static void read_thread(pid_t pid, pid_t tid)
{
	static uint8_t scratch[XSAVE_BYTES];
	struct user_regs_struct registers = { 0 };

	if (waitpid(tid, NULL, __WALL) < 0 ||
	    ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS,
		   &(struct iovec){ &registers, sizeof registers }) < 0 ||
	    ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE,
		   &(struct iovec){ scratch, sizeof scratch }) < 0)
		err(EXIT_FAILURE, "cannot read thread %d", tid);
	read_some(pid, registers.rsp, scratch, STACK_BYTES);
}

static void copy_regions(pid_t pid, const struct rs_ranges *regions, uint8_t *into)
{
	for (size_t i = 0; i < regions->count; i++)
		for (struct rs_range rest = regions->at[i]; rest.start < rest.end;) {
			size_t got = read_some(pid, rest.start, into, rs_range_size(rest));

			rest.start += got;
			into += got;
		}
}

int main(int argc, char **argv)
{
	static struct rs_ranges regions;
	static struct rs_tids tids;

	if (argc != 3 || (strcmp(argv[1], "stop") != 0 && strcmp(argv[1], "copy") != 0))
		errx(2, "usage: floor stop|copy PID");
	pid_t pid = (pid_t)strtol(argv[2], NULL, 10);
	int tasks = rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/%d/task", pid);

	if (tasks < 0 || rs_proc_list_threads(tasks, &tids) < 0)
		errx(EXIT_FAILURE, "cannot list the threads of process %d", pid);
	if (strcmp(argv[1], "copy") == 0)
		list_regions(pid, &regions);
	uint8_t *image = faulted_in(rs_ranges_size(&regions));

	request_of_all(&tids, PTRACE_SEIZE);
	uint64_t begin = rs_now_us();

	request_of_all(&tids, PTRACE_INTERRUPT);
	for (size_t i = 0; i < tids.count; i++)
		read_thread(pid, tids.at[i]);
	copy_regions(pid, &regions, image);
	request_of_all(&tids, PTRACE_DETACH);
	printf("%" PRIu64 "\n", rs_now_us() - begin);
	return EXIT_SUCCESS;
}
