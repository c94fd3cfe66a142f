/*
 * cpu.h
 *		The CPU's caches and its clock.
 */
#ifndef STRIDE_BASE_CPU_H
#define STRIDE_BASE_CPU_H

#include "portability/instr_time.h"

/* As on x86-64 and most ARM. Where lines are longer, some prefetches are merely repeated. */
#define CACHE_LINE 64

/*
 * GCC 12 takes a function that only prefetches to have no effect, and drops the calls to it. The
 * empty statement is an effect that costs nothing.
 */
#define PREFETCH(...)                                                                              \
	do                                                                                             \
	{                                                                                              \
		__builtin_prefetch(__VA_ARGS__);                                                           \
		__asm__ volatile("");                                                                      \
	} while (0)

/*
 * Between two scans, a short statement drives our code out of the CPU's caches and predictors, so
 * a scan costs what it has to fetch of it. This lays the usual path out in one piece. Whatever is
 * large or rare beneath it must be pg_noinline.
 */
#define SHORT_SCAN_PATH __attribute__((hot, flatten))

static inline double
nanoseconds_between(instr_time start, instr_time end)
{
	INSTR_TIME_SUBTRACT(end, start);
	return INSTR_TIME_GET_DOUBLE(end) * 1e9;
}

#endif
