/* Each NAME_fuzz.c is one libFuzzer program, and defines the first two functions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Runs once. It makes the seeds, and whatever else all inputs share. */
void fuzz_prepare(void);
void fuzz_one(const uint8_t *data, size_t size);

void fuzz_add_seed(const void *data, size_t size);

/* A copy that ends in a NUL, for the caller to free. */
char *fuzz_string(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *what);
