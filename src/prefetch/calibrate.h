/*
 * calibrate.h
 *		A unit of time that follows this machine's speed, for thresholds that must hold on any.
 */
#ifndef STRIDE_PREFETCH_CALIBRATE_H
#define STRIDE_PREFETCH_CALIBRATE_H

#include "utils/relcache.h"

/* A timing is the least of so many. Chosen: an interrupt may spoil one, and the first is cold. */
#define CALIBRATION_ROUNDS 3

/*
 * How long a buffer lookup takes when all that it reads is in the CPU's cache. Measured at the
 * first call in each process, with any relation in shared buffers.
 */
extern double stride_lookup_nanoseconds(Relation relation);

#endif
