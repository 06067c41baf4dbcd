/* The sections of `make bench`. Each prints one table, and ends the program if a measured tool
 * fails or answers wrongly. To add one, write it in a file of its own and list it in main.c. */
#pragma once

void bench_pause(void);
void bench_hold(void);
void bench_kernels(void);
void bench_record(void);
void bench_leaks(void);
void bench_scale(void);
void bench_shapes(void);
void bench_blame(void);
void bench_redis(void);
void bench_python(void);
void bench_dotnet(void);
void bench_stacks(void);

/* Prints whether a ratio meets its goal. */
void goal_at_most(const char *what, double ratio, double most);
