/*
 * shared_memory.c
 *		The shared memory of a preloaded library.
 *
 * Loaded any other way, the cache and the counters allocate private memory when first used.
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "base/counters.h"
#include "cache/arena.h"
#include "shared_memory.h"

Size
stride_shmem_size(void)
{
	return add_size(stride_arena_shmem_size(), stride_counters_shmem_size());
}

void
stride_shmem_init(void)
{
	void *memory;
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	memory = ShmemInitStruct("pg_stride cache", stride_arena_shmem_size(), &found);
	stride_arena_shmem_init(memory, found);
	memory = ShmemInitStruct("pg_stride counters", stride_counters_shmem_size(), &found);
	stride_counters_shmem_init(memory, found);
	LWLockRelease(AddinShmemInitLock);
}
