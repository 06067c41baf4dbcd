#include "libthread/sampler/fitter.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "libthread/files.h"
#include "libthread/sampler/program.h"

#define SETTING "set a uprobe"

int rs_fitter_open(struct rs_fitter *fitter, pid_t tid, const struct rs_identity *reader,
		   struct rs_error *err)
{
	struct rs_proc_text text;
	struct rs_cursor features;
	int status = rs_proc_read(&text, AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type");

	if (status < 0)
		return rs_feed_refused(-status, SETTING, err);
	fitter->event_type = (uint32_t)strtoul(text.bytes, NULL, 10);
	status = rs_space_open(&fitter->space, tid);
	if (status < 0)
		return rs_fail_os(err, -status, "cannot open the memory of thread %d", tid);
	fitter->space.reader = reader;
	fitter->shadow_stack = rs_proc_read(&text, fitter->space.dir, "status") < 0 ||
			       (rs_proc_field(&text, RS_FEATURES_FIELD, &features) &&
				memmem(features.at, features.left, RS_SHADOW_STACK_FEATURE,
				       strlen(RS_SHADOW_STACK_FEATURE)));
	return rs_space_read_mappings(&fitter->space, err);
}

void rs_fitter_close(struct rs_fitter *fitter)
{
	rs_space_close(&fitter->space);
	rs_mapped_files_free(&fitter->files);
}

static const struct rs_mapping *code_at(const struct rs_space *space, uint64_t address)
{
	const struct rs_mapping *mapping = rs_mappings_find(&space->mappings, address);

	return mapping && mapping->access == (RS_READ | RS_EXECUTE) && mapping->inode != 0 &&
			       !rs_mapping_is_device(mapping)
		       ? mapping
		       : NULL;
}

static int file_of(struct rs_fitter *fitter, const struct rs_mapping *mapping)
{
	struct rs_mapped_file file = { mapping->device, mapping->inode,
				       rs_mapped_files_find(&fitter->files, mapping) };

	if (file.fd < 0 && (file.fd = rs_files_open_mapped(&fitter->space, mapping)) >= 0 &&
	    !rs_array_push(&fitter->files, file))
		rs_close(&file.fd);
	return file.fd;
}

/* The kernel runs the file's instruction in place of the one that it covers, so code that the
 * process has patched must be left alone. Another uprobe does no harm. */
static bool is_as_in_file(const struct rs_space *space, uint64_t address, const uint8_t *code,
			  size_t size)
{
	uint8_t running[RS_LANDING_BYTES];

	if (rs_space_touch(space, address, running, size) != size)
		return false;
	for (size_t i = 0; i < size; i++)
		if (running[i] != code[i] && running[i] != RS_BREAKPOINT)
			return false;
	return true;
}

static bool place(struct rs_fitter *fitter, struct rs_probe *probe)
{
	const struct rs_mapping *mapping = code_at(&fitter->space, probe->address);
	uint8_t code[RS_LANDING_BYTES];
	uint8_t before[RS_CALL_BYTES];

	if (!mapping || (probe->file = file_of(fitter, mapping)) < 0)
		return false;
	uint64_t offset = mapping->offset + (probe->address - mapping->range.start);
	size_t size = rs_min(sizeof code, mapping->range.end - probe->address);

	memset(code, RS_BREAKPOINT, sizeof code);
	ssize_t got = pread(probe->file, code, size, (off_t)offset);

	if (got <= 0 ||
	    !rs_landing_find(code, rs_program_needs(probe->role), fitter->shadow_stack,
			     &probe->landing) ||
	    !is_as_in_file(&fitter->space, probe->address, code,
			   rs_min((uint64_t)got, probe->landing.distance + RS_LONGEST_INSTRUCTION)))
		return false;
	probe->offset = offset + probe->landing.distance;
	probe->covered = code[probe->landing.distance];
	return probe->covered != RS_BREAKPOINT &&
	       (!rs_probe_is_result(probe) ||
		(pread(probe->file, before, sizeof before, (off_t)(offset - sizeof before)) ==
			 sizeof before &&
		 rs_follows_call(before)));
}

bool rs_fitter_place(struct rs_fitter *fitter, struct rs_probe *probe)
{
	struct rs_error ignored;

	/* The process may have loaded a library since. */
	return place(fitter, probe) ||
	       (rs_space_read_mappings(&fitter->space, &ignored) == RS_OK && place(fitter, probe));
}

int rs_fitter_fit(const struct rs_fitter *fitter, const struct rs_feed *feed,
		  const struct rs_probe *probe, size_t index, struct rs_error *err)
{
	RS_AUTO_CLOSE int program = rs_program_load(feed, probe, index);
	char path[48];

	if (program < 0)
		return rs_feed_refused(errno, "load a BPF program", err);
	snprintf(path, sizeof path, "/proc/thread-self/fd/%d", probe->file);
	/* The event counts one thread, and stays off. Its program runs for all nonetheless. */
	struct perf_event_attr attributes = { .type = fitter->event_type,
					      .size = sizeof attributes,
					      .disabled = 1,
					      .uprobe_path = (uintptr_t)path,
					      .probe_offset = probe->offset };
	int event = (int)syscall(SYS_perf_event_open, &attributes, fitter->space.tid, -1, -1,
				 PERF_FLAG_FD_CLOEXEC);

	if (event >= 0 && ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0)
		return event;
	int status = rs_feed_refused(errno, SETTING, err);

	rs_close(&event);
	return status;
}

void rs_fitter_mend(const struct rs_probe *probe, struct rs_image *image)
{
	const uint8_t *byte =
		rs_memory_view(&image->memory, probe->address + probe->landing.distance, 1);

	if (byte && *byte == RS_BREAKPOINT)
		*(uint8_t *)byte = probe->covered;
}
