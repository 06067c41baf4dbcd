// Reports its own allocations as a probe would see them, to the file that its argument names. A
// comment marks each line that is to blame.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "births.h"

#define OWN_FRAME extern "C" __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("")

static int report = -1;
uint64_t at_entry[BIRTH_REGISTERS];

extern "C" void *watched(size_t size);
__asm__(".text; .type watched, @function; watched: .cfi_startproc\n"
	"lea watched(%rip), %rax; lea at_entry(%rip), %rcx\n"
	".irp r,rax,rsp,rbx,rbp,r12,r13,r14,r15\n mov %\\r, (%rcx); add $8, %rcx\n.endr\n"
	"jmp tell; .cfi_endproc; .size watched, . - watched");

OWN_FRAME void *tell(size_t size)
{
	reported_birth birth = { {}, ~(uintptr_t)calloc(1, size), size };

	memcpy(birth.registers, at_entry, sizeof at_entry);
	if (report >= 0 && (write(report, &birth, sizeof birth) != sizeof birth ||
			    write(report, (void *)at_entry[1], BIRTH_STACK) != BIRTH_STACK))
		abort();
	memset(at_entry, 0, sizeof at_entry);
	return (void *)~birth.hidden_address;
}

__attribute__((noipa)) void *operator new(size_t size)
{
	void *block = watched(size);

	NO_TAIL_CALL;
	return block;
}

OWN_FRAME void fill(void *block)
{
	*(char *)block = 1;
}

// Neither its name nor its signature gives it away.
OWN_FRAME char *obtain(int bytes)
{
	void *block = watched(bytes);

	if (!block)
		abort();
	return (char *)memset(block, 0, bytes);
}

OWN_FRAME void through_wrapper()
{
	fill(obtain(100)); // wrapped
	NO_TAIL_CALL;
}

struct session {
	session *next;
} * sessions;

OWN_FRAME void remember()
{
	session *added = (session *)obtain(100); // kept

	added->next = sessions;
	sessions = added;
}

static inline __attribute__((always_inline)) void *take_memory(size_t size)
{
	return watched(size);
}

static inline __attribute__((always_inline)) void folded()
{
	fill(take_memory(200)); // inlined
}

OWN_FRAME void around()
{
	folded(); // around
	NO_TAIL_CALL;
}

// It has many callers, and ends with the block in the register of results.
OWN_FRAME void careless()
{
	*(char *)watched(300) = 1; // careless
}

// It has many callers and gives the block, but keeps it too.
void *cached;
OWN_FRAME char *find_or_make()
{
	return (char *)(cached = watched(400)); // stored
}

// Its name and its callers suggest a wrapper, but it loses the block itself.
OWN_FRAME session *session_alloc(bool refused)
{
	static session nobody;
	session *made = (session *)watched(refused ? 800 : 900); // refused

	if (made && refused) {
		fill(&nobody);
		return &nobody;
	}
	return made;
}

std::vector<long> numbers;

OWN_FRAME void grow()
{
	numbers.resize(500); // vector
	NO_TAIL_CALL;
}

OWN_FRAME void deepest()
{
	fill(watched(600)); // deep
	NO_TAIL_CALL;
}

OWN_FRAME void with_room(size_t bytes)
{
	fill(__builtin_alloca(bytes));
	deepest();
	NO_TAIL_CALL;
}

OWN_FRAME void descend(int depth, size_t bytes)
{
	depth > 0 ? descend(depth - 1, bytes) : with_room(bytes);
	NO_TAIL_CALL;
}

OWN_FRAME void on_signal(int)
{
	fill(watched(700)); // handler
	NO_TAIL_CALL;
}

OWN_FRAME void signalled()
{
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	NO_TAIL_CALL;
}

OWN_FRAME void allocate_all()
{
	for (volatile int i = 0; i < 3; i = i + 1)
		through_wrapper();
	remember();
	around();
	careless();
	careless();
	careless();
	fill(find_or_make());
	grow();
	for (volatile size_t bytes = 16; bytes < 1000; bytes = bytes + 200)
		descend(BIRTH_STACK / 8, bytes);
	fill(session_alloc(true));
	fill(session_alloc(false));
	signalled();
	NO_TAIL_CALL;
}

OWN_FRAME void unwatched()
{
	free(obtain(1));
	fill(session_alloc(true));
	fill(find_or_make());
	fill(find_or_make());
}

OWN_FRAME void scrub()
{
	char dead[1 << 18];

	explicit_bzero(dead, sizeof dead);
}

int main(int argc, char **argv)
{
	char byte;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (argc != 2) {
		unwatched();
		return 1;
	}
	report = open(argv[1], O_WRONLY | O_CREAT, 0600);
	fill(__builtin_alloca(BIRTH_STACK)); // so that every copy lies within the stack
	allocate_all();
	scrub();
	return write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 0;
}
