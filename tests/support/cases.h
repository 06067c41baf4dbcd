/* The targets that declare their roots and leaks, as a list of CASE(name). */
#pragma once

#define EACH_CASE(CASE)                                                                           \
	CASE(already_stopped), CASE(arena_heaps), CASE(arena_pointers), CASE(call_chain),         \
		CASE(cycles), CASE(dead_stack), CASE(epoll_eintr), CASE(fiber_stacks),            \
		CASE(fibers), CASE(freed_chunks), CASE(general_registers),                        \
		CASE(interior_pointers), CASE(mmap_roots), CASE(mmapped_chunks),                  \
		CASE(moving_pointer), CASE(no_unwind_info), CASE(red_zone), CASE(seccomp_filter), \
		CASE(shared_untouched), CASE(signal_stacks), CASE(signal_storm),                  \
		CASE(sparse_reservation), CASE(static_stripped), CASE(supplied_stacks),           \
		CASE(tls_dlopen), CASE(vector_registers), CASE(zombie_leader)
