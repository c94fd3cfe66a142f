/*
 * kernel.h
 *		Gives the kernel advice, and tells whether that started any I/O.
 */
#ifndef STRIDE_PREFETCH_KERNEL_H
#define STRIDE_PREFETCH_KERNEL_H

#include "storage/block.h"
#include "utils/relcache.h"

/* Linux's default for a device. It silently cuts longer advice down to this. */
#define KERNEL_READ_AHEAD_BLOCKS (128 * 1024 / BLCKSZ)

typedef struct AdviceCalls
{
	int busy; /* started a read */
	int idle; /* found their blocks in the kernel's cache */
} AdviceCalls;

/* Makes one call for each run of neighbours. The blocks exist, and ascend. */
extern AdviceCalls stride_send_advice(Relation relation, const BlockNumber *blocks, int count);

#endif
