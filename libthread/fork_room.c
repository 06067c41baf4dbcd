#include "libthread/fork_room.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "libthread/fork_safety.h"
#include "libthread/headroom.h"
#include "libthread/identity.h"

/* .assume.copy-rate: a page that is copied costs a fault, and an interrupt of each other CPU that
 * runs the process, so more writers than these gain nothing. Were a process faster, or our thread
 * later, it would fall to the OOM killer to end the child. */
#define BYTES_PER_MS_OF_WRITER (3 * RS_MIB)
#define KERNEL_SHARE RS_MIB /* of a child, beside its page tables */

enum {
	MOST_WRITERS = 4,
	LATENESS_MS = 5,
	UNMAPPING_SPEEDUP =
		32, /* a dying child lets go of pages that much faster than a writer copies */
	LONGEST_SLEEP_MS = 20,
	FIRST_VICTIM = 1000
};

static int read_oom_bias(int dir)
{
	struct rs_proc_text text;

	return rs_proc_read(&text, dir, "oom_score_adj") < 0 ? FIRST_VICTIM
							     : (int)strtol(text.bytes, NULL, 10);
}

/* The kernel kills whoever has most pages, and adds the bias in thousandths of the limit. The
 * process can get ahead of its child by the room that is left, and by the files that it maps. */
static bool child_would_lead(int dir, const struct rs_proc_text *status, uint64_t private_bytes,
			     uint64_t room)
{
	int bias = read_oom_bias(dir);
	uint64_t files = rs_proc_bytes(status, "RssFile") + rs_proc_bytes(status, "RssShmem");

	return bias <= 0 ||
	       (private_bytes + room) / FIRST_VICTIM * (uint64_t)(FIRST_VICTIM - bias) >
		       room + files;
}

static int refuse(uint64_t needed, const char *what, uint64_t room, const char *fix,
		  struct rs_error *err)
{
	return rs_fork_object(err,
			      "a fork needs %.0f MiB for %s, and the process's memory limit or the "
			      "machine leaves %.0f MiB; %s",
			      (double)needed / RS_MIB, what, (double)room / RS_MIB, fix);
}

int rs_fork_room_judge(struct rs_fork_room *room, int dir, const struct rs_proc_text *status,
		       struct rs_error *err)
{
	uint64_t private_bytes = rs_proc_bytes(status, "RssAnon") + rs_proc_bytes(status, "VmSwap");
	uint64_t tables = rs_proc_bytes(status, "VmPTE") + KERNEL_SHARE;
	uint64_t writers = rs_min(rs_min(rs_proc_number(status, "Threads", 10, MOST_WRITERS),
					 (uint64_t)get_nprocs_conf()),
				  MOST_WRITERS);
	uint64_t left = rs_memory_headroom(dir);
	uint64_t left_in_groups = rs_group_headroom(dir);

	room->bytes_per_ms = rs_max(writers, 1) * BYTES_PER_MS_OF_WRITER;
	room->reserve = rs_min(private_bytes, room->bytes_per_ms * LATENESS_MS +
						      writers * private_bytes / UNMAPPING_SPEEDUP);
	uint64_t least = tables + room->reserve + room->reserve / 4;

	if (left < least)
		return refuse(least, "the pages that are written meanwhile", left,
			      "raise the limit, or free memory", err);
	bool alone = rs_group_survives_kill(dir);

	room->expendable = alone && child_would_lead(dir, status, private_bytes, left);
	room->needs_victim = left_in_groups < tables + private_bytes;
	if (room->expendable || !room->needs_victim)
		return RS_OK;
	return refuse(
		tables + private_bytes,
		alone ? "all pages, since the OOM killer might choose the process and not its child"
		      : "all pages, since the OOM killer could not take just the child",
		left_in_groups,
		alone ? "raise the limit, or lower its oom_score_adj"
		      : "raise the limit (the cause is memory.oom.group, oom_kill_disable, or "
			"systemd's OOMPolicy=)",
		err);
}

static int raise_oom_bias(const void *child)
{
	RS_AUTO_CLOSE int file = openat(*(const int *)child, "oom_score_adj", RS_OOM_BIAS_FLAGS);

	return write(file, "1000", 4) == 4 ? 0 : -1;
}

int rs_fork_room_offer_child(const struct rs_fork_room *room, int child, struct rs_error *err)
{
	struct stat file;

	/* As the file's owner, since we have no capability to write to others' files. */
	if (!room->expendable ||
	    (fstatat(child, "oom_score_adj", &file, 0) == 0 &&
	     rs_identity_run(&(struct rs_identity){ file.st_uid, file.st_gid }, raise_oom_bias,
			     &child) == 0) ||
	    !room->needs_victim)
		return RS_OK;
	return rs_fork_object(
		err, "the child's oom_score_adj cannot be raised, and the memory limit "
		     "has no room for all pages; run rootscan as root, or raise the limit");
}

uint64_t rs_fork_room_look(const struct rs_fork_room *room, int dir)
{
	uint64_t left = rs_memory_headroom(dir);

	if (left < room->reserve)
		return 0;
	return rs_min(1 + (left - room->reserve) / room->bytes_per_ms, LONGEST_SLEEP_MS) *
	       RS_MILLISECOND;
}
