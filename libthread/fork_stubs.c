#include "libthread/fork_stubs.h"

#include "libthread/files.h"

#define PIECE (64 * RS_KIB)

static bool is_code(const struct rs_mapping *mapping)
{
	return mapping && mapping->access == (RS_READ | RS_EXECUTE) && mapping->inode != 0;
}

static bool is_c_library_or_loader(const struct rs_mapping *mapping)
{
	return strstr(mapping->name, "/libc.so") || strstr(mapping->name, "/libc-2.") ||
	       strstr(mapping->name, "/ld-linux") || strstr(mapping->name, "/ld-musl");
}

static struct rs_stubs stubs_at(const struct rs_space *space, uint64_t address)
{
	const struct rs_mapping *mapping = rs_mappings_find(&space->mappings, address);
	struct rs_stubs found = { 0 };
	uint8_t code[RS_STUB_MOST];

	if (is_code(mapping))
		rs_stubs_find(&found, code,
			      rs_space_read(space, address, code,
					    rs_min(sizeof code, mapping->range.end - address)),
			      address);
	return found;
}

static bool are_there(const struct rs_stubs *stubs, const struct rs_space *space)
{
	return stubs->call != 0 && stubs->sigreturn != 0 &&
	       stubs_at(space, stubs->call).call == stubs->call &&
	       stubs_at(space, stubs->sigreturn).sigreturn == stubs->sigreturn &&
	       stubs_at(space, stubs->sigreturn).sigreturn_call == stubs->sigreturn_call;
}

/* In the file, since reading the mapping would add to the process's resident memory. */
static void search(struct rs_stubs *stubs, const struct rs_space *space,
		   const struct rs_mapping *mapping)
{
	RS_AUTO_CLOSE int fd = rs_files_open_mapped(space, mapping);
	uint64_t size = rs_range_size(mapping->range);
	uint8_t code[PIECE + RS_STUB_MOST];

	for (uint64_t at = 0; at < size && !(stubs->call && stubs->sigreturn); at += PIECE) {
		ssize_t got = pread(fd, code, rs_min(sizeof code, size - at),
				    (off_t)(mapping->offset + at));

		if (got <= 0)
			return;
		rs_stubs_find(stubs, code, (size_t)got, mapping->range.start + at);
	}
}

int rs_fork_find_stubs(struct rs_stubs *stubs, const struct rs_space *space, struct rs_error *err)
{
	const struct rs_mappings *mappings = &space->mappings;
	const struct rs_mapping *program = NULL;

	if (are_there(stubs, space))
		return RS_OK;
	/* Only code that is never unloaded, as a thread may come to need it after our death. */
	*stubs = (struct rs_stubs){ 0 };
	for (size_t i = 0; i < mappings->count; i++) {
		if (!is_code(&mappings->at[i]))
			continue;
		if (is_c_library_or_loader(&mappings->at[i]))
			search(stubs, space, &mappings->at[i]);
		else if (!program)
			program = &mappings->at[i];
	}
	if (program)
		search(stubs, space, program);
	return are_there(stubs, space)
		       ? RS_OK
		       : rs_fail(err, RS_EUNSUPPORTED,
				 "neither the program nor its C library has the instructions that "
				 "a fork borrows");
}
