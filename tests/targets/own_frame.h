/* For a function that the compiler must neither inline, clone nor merge. */
#pragma once

#if __has_attribute(noipa)
#define OWN_FRAME __attribute__((noipa))
#else
#define OWN_FRAME __attribute__((noinline))
#endif
