/* What is behind a mapping, as far as its name tells. */
#include <string.h>

#include "libimage/mapping.h"

#define BEGINS(mapping, ...) begins((mapping)->name, (const char *const[]){ __VA_ARGS__, NULL })

static bool begins(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (strncmp(name, *prefixes, strlen(*prefixes)) == 0)
			return true;
	return false;
}

bool rs_mapping_is_hugetlb(const struct rs_mapping *mapping)
{
	return BEGINS(mapping, "/anon_hugepage", "/dev/hugepages");
}

bool rs_mapping_is_anonymous(const struct rs_mapping *mapping)
{
	return !(mapping->access & RS_SHARED) &&
	       (mapping->name[0] == '\0' ||
		BEGINS(mapping, "[heap]", "[stack]", "[anon:", "/dev/zero", "/anon_hugepage"));
}

bool rs_mapping_is_shared_memory(const struct rs_mapping *mapping)
{
	return (mapping->access & RS_SHARED) &&
	       (rs_mapping_is_hugetlb(mapping) ||
		BEGINS(mapping, "/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "[anon_shmem:"));
}

bool rs_mapping_is_assembly(const struct rs_mapping *mapping)
{
	const char *ending = strrchr(mapping->name, '.');

	return mapping->name[0] == '/' && ending &&
	       (strcmp(ending, ".dll") == 0 || strcmp(ending, ".dll (deleted)") == 0);
}

bool rs_mapping_is_device(const struct rs_mapping *mapping)
{
	if (rs_mapping_is_anonymous(mapping) ||
	    BEGINS(mapping, "/dev/zero", "/dev/shm/", "/dev/hugepages", "[vdso]", "[anon_shmem:"))
		return false;
	/* What is no path is the kernel's: [vvar], anon_inode:[io_uring], socket:[1]. */
	return mapping->name[0] != '\0' &&
	       (mapping->name[0] != '/' ||
		BEGINS(mapping, "/dev/", "/sys/", "/proc/", "/dmabuf:", "/[aio]", "/secretmem"));
}
