/* The framework's containers, whose arrays and nodes a path leaves out. A field that a later
 * release renames only makes paths longer. */
#pragma once

#include <stdbool.h>

enum rs_dn_use {
	RS_DN_PLAIN,
	RS_DN_PART,   /* it leads to an array or a node of the container */
	RS_DN_CURSOR, /* to one that another field leads to as well */
	RS_DN_KEY,
	RS_DN_ENTRY,
	RS_DN_COUNT,
	RS_DN_VACANT, /* so many of that count are free; in a ring, these two are its ends */
	RS_DN_TURN,   /* of a ring's slot: one past its index, but for whole rounds, while it is
			 filled */
	RS_DN_HEIGHT, /* of a tree: 0 in the one node that stands for none */
	RS_DN_USES
};

enum rs_dn_role {
	RS_DN_OTHER,
	RS_DN_LIST, /* a container whose indices are those of its array */
	RS_DN_CONTAINER,
	RS_DN_DELEGATE, /* a list, if it has several handlers */
	RS_DN_INNER,
};

struct rs_dn_fold {
	const char *type;
	enum rs_dn_role role;
	const char *fields[RS_DN_USES]; /* their names, between spaces */
	const char *renamed, *as;
};

/* By the name that metadata gives the type. Never NULL. */
const struct rs_dn_fold *rs_dn_fold_of(const char *type);
enum rs_dn_use rs_dn_use_of(const struct rs_dn_fold *fold, const char *field);
