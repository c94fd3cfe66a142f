/*
 * shared_memory.h
 *		The shared memory of a preloaded library.
 */
#ifndef STRIDE_SHARED_MEMORY_H
#define STRIDE_SHARED_MEMORY_H

extern Size stride_shmem_size(void);
extern void stride_shmem_init(void);

#endif
