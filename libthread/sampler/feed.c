#include "libthread/sampler/feed.h"

#include <errno.h>
#include <linux/bpf.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
	DEPTHS = 8192,
	SLOTS = 2048
};

int rs_feed_refused(int os_error, const char *what, struct rs_error *err)
{
	if (os_error == EPERM || os_error == EACCES)
		return rs_fail(err, RS_EDENIED,
			       "the kernel does not let rootscan %s; run it as root on the host "
			       "(CAP_SYS_ADMIN, with bpf and perf_event_open allowed), and before "
			       "Linux 5.11 with `ulimit -l %d`",
			       what, (int)(RS_SAMPLER_LOCKED_BYTES / RS_KIB));
	if (os_error == ENOSYS || os_error == ENOENT || os_error == EINVAL)
		return rs_fail(err, RS_EUNSUPPORTED,
			       "this kernel cannot %s; use one with CONFIG_UPROBE_EVENTS and "
			       "CONFIG_BPF_EVENTS that is not locked down",
			       what);
	return rs_fail_os(err, os_error, "cannot %s", what);
}

static bool create(int *fd, enum bpf_map_type type, size_t key_size, size_t entries, unsigned flags)
{
	union bpf_attr map;

	memset(&map, 0, sizeof map);
	map.map_type = type;
	map.key_size = (uint32_t)key_size;
	map.value_size = key_size ? sizeof(uint64_t) : 0;
	map.max_entries = (uint32_t)entries;
	map.map_flags = flags;
	*fd = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof map);
	return *fd >= 0;
}

static bool share(_Atomic uint64_t **into, int fd, size_t size, int access, off_t offset)
{
	void *mapped = mmap(NULL, size, access, MAP_SHARED, fd, offset);

	if (mapped == MAP_FAILED)
		return false;
	*into = mapped;
	return madvise(mapped, size, MADV_DONTFORK) == 0;
}

int rs_feed_open(struct rs_feed *feed, struct rs_error *err)
{
	if (create(&feed->ring, BPF_MAP_TYPE_RINGBUF, 0, feed->size, 0) &&
	    create(&feed->losses, BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), 1, BPF_F_MMAPABLE) &&
	    create(&feed->depths, BPF_MAP_TYPE_LRU_HASH, sizeof(uint64_t), DEPTHS, 0) &&
	    create(&feed->slots, BPF_MAP_TYPE_LRU_HASH, sizeof(uint32_t), SLOTS, 0) &&
	    share(&feed->consumed, feed->ring, RS_PAGE, PROT_READ | PROT_WRITE, 0) &&
	    share(&feed->produced, feed->ring, RS_PAGE + 2 * feed->size, PROT_READ, RS_PAGE) &&
	    share(&feed->lost, feed->losses, RS_PAGE, PROT_READ, 0))
		return RS_OK;
	return rs_feed_refused(errno, "make a BPF ring buffer", err);
}

static void unshare_pages(_Atomic uint64_t **mapped, size_t size)
{
	if (*mapped)
		munmap((void *)*mapped, size);
	*mapped = NULL;
}

void rs_feed_close(struct rs_feed *feed)
{
	unshare_pages(&feed->consumed, RS_PAGE);
	unshare_pages(&feed->produced, RS_PAGE + 2 * feed->size);
	unshare_pages(&feed->lost, RS_PAGE);
	rs_close(&feed->ring);
	rs_close(&feed->losses);
	rs_close(&feed->depths);
	rs_close(&feed->slots);
}

bool rs_feed_drain(struct rs_feed *feed, uint64_t end, rs_feed_taker *take, void *context)
{
	const uint8_t *ring = (const uint8_t *)feed->produced + RS_PAGE;

	for (uint64_t at = *feed->consumed; at < end;) {
		const uint8_t *record = ring + (at & (feed->size - 1));
		uint32_t length = atomic_load((const _Atomic uint32_t *)record);
		const struct rs_hit *hit = (const void *)(record + BPF_RINGBUF_HDR_SZ);
		size_t pages = length / RS_PAGE;

		if (length & BPF_RINGBUF_BUSY_BIT)
			return false;
		take(context, hit, pages ? (const void *)(hit + 1) : NULL, pages);
		at += BPF_RINGBUF_HDR_SZ + length;
		atomic_store_explicit(feed->consumed, at, memory_order_release);
	}
	return true;
}

void rs_feed_set_depth(const struct rs_feed *feed, uint64_t page_number, uint64_t pages)
{
	union bpf_attr update;

	memset(&update, 0, sizeof update);
	update.map_fd = (uint32_t)feed->depths;
	update.key = (uintptr_t)&page_number;
	update.value = (uintptr_t)&pages;
	syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof update);
}
