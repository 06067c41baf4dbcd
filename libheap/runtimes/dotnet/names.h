/* How .NET's objects and mistakes are put into words. */
#pragma once

#include "libheap/runtimes/dotnet/classes.h"
#include "libheap/types/naming.h"

/* How the names of two owners begin. */
#define RS_DN_HANDLES "GCHandle"
#define RS_DN_FINALIZER_QUEUE "finalizer queue"

#define RS_DN_DETOUR "..("
#define RS_DN_DEPENDENT_STEP ".<dependent>"

/* Of a member whose place the program could not name, as in a set. */
#define RS_DN_NO_INDEX UINT64_MAX

extern const struct rs_naming rs_dn_names;

/* members.c. As rs_dn_class_of(), with its `type` and with steps that links may have. */
const struct rs_dn_class *rs_dn_named_class(struct rs_types *types, uint64_t object);
uint64_t rs_dn_visit_members(struct rs_types *types, uint64_t object,
			     struct rs_member_visitor *visitor);
/* advice.c */
void rs_dn_advise(const struct rs_hoard *hoard, char *text, size_t size);
const char *rs_dn_garbage_advice(const struct rs_heap *heap);
