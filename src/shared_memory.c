/*
 * shared_memory.c
 *		Reserves the shared memory of a preloaded library.
 *
 * Loaded any other way, the cache and the counters allocate private memory when first used.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "base/counters.h"
#include "cache/arena.h"
#include "shared_memory.h"

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

static void
request_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(add_size(stride_arena_shared_size(), stride_counters_shared_size()));
}

static void
attach_memory(void)
{
	void *memory;
	bool found;

	if (next_startup_hook)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	memory = ShmemInitStruct("pg_stride cache", stride_arena_shared_size(), &found);
	stride_arena_attach_shared(memory, found);
	memory = ShmemInitStruct("pg_stride counters", stride_counters_shared_size(), &found);
	stride_counters_attach_shared(memory, found);
	LWLockRelease(AddinShmemInitLock);
}

void
stride_shared_memory_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}
