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
#include "tracking/control_group.h"
#include "tracking/table.h"

static const struct
{
	const char *name;
	Size (*size)(void);
	void (*init)(void *memory, bool found);
} areas[] = {
	{"pg_stride cache", stride_arena_shmem_size, stride_arena_shmem_init},
	{"pg_stride counters", stride_counters_shmem_size, stride_counters_shmem_init},
	{"pg_stride statements", stride_statements_shmem_size, stride_statements_shmem_init},
	{"pg_stride control group", stride_control_group_shmem_size, stride_control_group_shmem_init}};

Size
stride_shmem_size(void)
{
	Size total = 0;

	for (size_t i = 0; i < lengthof(areas); i++)
		total = add_size(total, areas[i].size());
	return total;
}

void
stride_shmem_init(void)
{
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	for (size_t i = 0; i < lengthof(areas); i++)
	{
		bool found;
		void *memory = ShmemInitStruct(areas[i].name, areas[i].size(), &found);

		areas[i].init(memory, found);
	}
	LWLockRelease(AddinShmemInitLock);
}
