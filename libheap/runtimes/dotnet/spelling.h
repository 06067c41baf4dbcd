/* Names as C# has them. Each lasts as long as the heap, and is "" if memory ran out. */
#pragma once

#include "libclr/fields.h"
#include "libheap/runtimes/dotnet/dotnet.h"

const char *rs_dn_text(struct rs_dn *dn, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* "Dictionary<int, Shop.Order>", from the full name of a type. */
const char *rs_dn_shorten(struct rs_dn *dn, const char *name);

const char *rs_dn_method_name(struct rs_dn *dn, const char *name);

/* Whether the full name is one of .NET's own libraries. */
bool rs_dn_is_frameworks(const char *name);

/* A property or a captured variable goes by its own name, and not by that of its field. */
const char *rs_dn_field_name(struct rs_dn *dn, const struct rs_clr_type *owner,
			     const struct rs_clr_declared *field);
