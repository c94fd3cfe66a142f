/*
 * shared_memory.h
 *		Reserves the shared memory of a preloaded library.
 */
#ifndef STRIDE_SHARED_MEMORY_H
#define STRIDE_SHARED_MEMORY_H

/* Does nothing unless the library is being preloaded. */
extern void stride_shared_memory_init(void);

#endif
