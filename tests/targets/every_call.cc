// Loses a block by each way to allocate, again and again, until its input ends. Each function
// lose_* has its allocation on a line of its own, and a size that no other asks for.
//
// With the argument "once" it does so only before it is ready.
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <new>

#define OWN_FRAME extern "C" __attribute__((noipa))

struct Plain {
	char bytes[200];
};

struct alignas(128) Aligned {
	char bytes[640];
};

// It keeps the compiler from dropping an allocation, or making it a tail call.
OWN_FRAME void drop(void *block, size_t size)
{
	memset(block, 0, size);
}

// clang-format off
OWN_FRAME void lose_malloc() { drop(malloc(100), 100); }
OWN_FRAME void lose_calloc() { drop(calloc(5, 30), 150); }
OWN_FRAME void lose_new() { drop(new Plain, 200); }
OWN_FRAME void lose_new_array() { drop(new char[300], 300); }
OWN_FRAME void lose_new_nothrow() { drop(new (std::nothrow) char[400], 400); }
OWN_FRAME void lose_new_aligned() { drop(new Aligned, 640); }
OWN_FRAME void lose_realloc(void *old) { drop(realloc(old, 5000), 5000); }
OWN_FRAME void lose_aligned_alloc() { drop(aligned_alloc(256, 768), 768); }
OWN_FRAME void lose_memalign() { drop(memalign(64, 900), 900); }
OWN_FRAME void lose_posix_memalign() { void *p; if (!posix_memalign(&p, 64, 1100)) drop(p, 1100); }
OWN_FRAME void lose_strdup() { drop(strdup("a text of 24 characters."), 25); }
// clang-format on

// These pass their addresses on to the leaks, and must never be blamed.
OWN_FRAME void free_all()
{
	for (size_t size : { 25, 100, 150, 200, 300, 400, 640, 768, 900, 1100 }) {
		char *plain = (char *)malloc(size);
		char *made = new char[size];

		drop(plain, size);
		drop(made, size);
		free(plain);
		delete[] made;
	}
}

OWN_FRAME void lose_all()
{
	free_all();
	lose_malloc();
	lose_calloc();
	lose_new();
	lose_new_array();
	lose_new_nothrow();
	lose_new_aligned();
	lose_realloc(malloc(40));
	lose_aligned_alloc();
	lose_memalign();
	lose_posix_memalign();
	lose_strdup();
}

int main(int argc, char **)
{
	pollfd input = { STDIN_FILENO, POLLIN, 0 };

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	for (int i = 0; i < 10; i++)
		lose_all();
	dprintf(STDOUT_FILENO, "ready\n");
	while (poll(&input, 1, 4) <= 0)
		if (argc == 1)
			lose_all();
}
