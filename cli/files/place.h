/* Where the name of a file to be written leads. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct place {
	char *path; /* past any symbolic links, but for one to a descriptor */
	char *folder;
	bool exists;
	struct stat file;
	bool planted;       /* another user has put it in a folder such as /tmp */
	bool is_descriptor; /* of any process, as /dev/stdout and /proc/1/fd/2 are */
	int own_descriptor; /* its number if it is ours, or -1 */
};

/* Gives 0 or an errno value. "-" is standard output. Free the place whatever the outcome. */
int place_find(struct place *place, const char *name);
void place_free(struct place *place);

/* Whether writing to one name would erase the other, which may be NULL. */
bool is_same_file(const char *first, const char *second);
/* Whether what is written there would mix with standard output, or take its place. */
bool is_standard_output(const char *name);
