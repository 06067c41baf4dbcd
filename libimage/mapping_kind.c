/* What is behind a mapping, as far as its name tells. */
#include <string.h>

#include "libimage/mapping.h"

bool rs_mapping_is_anonymous(const struct rs_mapping *mapping)
{
	return !(mapping->access & RS_SHARED) &&
	       (mapping->name[0] == '\0' || RS_BEGINS(mapping->name, "[heap]", "[stack]",
						      "[anon:", "/dev/zero", "/anon_hugepage"));
}

bool rs_mapping_is_nameless_memory(const struct rs_mapping *mapping)
{
	return RS_BEGINS(mapping->name, "/dev/zero", "/anon_hugepage", "/SYSV", "[anon_shmem:");
}

bool rs_mapping_is_memory_file(const struct rs_mapping *mapping)
{
	return rs_mapping_is_nameless_memory(mapping) ||
	       RS_BEGINS(mapping->name, "/dev/shm/", "/dev/hugepages", "/memfd:");
}

bool rs_mapping_is_queue(const struct rs_mapping *mapping)
{
	return RS_BEGINS(mapping->name, "anon_inode:[io_uring]", "anon_inode:bpf-map", "/[aio]");
}

bool rs_mapping_is_secret(const struct rs_mapping *mapping)
{
	return strcmp(mapping->name, "/secretmem (deleted)") == 0;
}

bool rs_mapping_is_assembly(const struct rs_mapping *mapping)
{
	const char *ending = strrchr(mapping->name, '.');

	return mapping->name[0] == '/' && ending &&
	       (strcmp(ending, ".dll") == 0 || strcmp(ending, ".dll (deleted)") == 0);
}

bool rs_mapping_is_device(const struct rs_mapping *mapping)
{
	if (rs_mapping_is_anonymous(mapping) || rs_mapping_is_memory_file(mapping) ||
	    rs_mapping_is_queue(mapping) || RS_BEGINS(mapping->name, "[vdso]"))
		return false;
	/* What is no path is the kernel's: [vvar], anon_inode:[perf_event], socket:[1]. */
	return mapping->name[0] != '\0' &&
	       (mapping->name[0] != '/' || rs_mapping_is_secret(mapping) ||
		RS_BEGINS(mapping->name, "/dev/", "/sys/", "/proc/", "/dmabuf:"));
}

bool rs_mapping_is_feed(const struct rs_mapping *mapping)
{
	return RS_BEGINS(mapping->name, "anon_inode:[perf_event]", "socket:[");
}
