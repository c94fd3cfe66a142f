/*
 * control_group.c
 *		Chooses the connections that run stock code, for others to be compared with.
 *
 * A pool has few connections and keeps them long, so a random draw would often give it none of the
 * group, or twice its share. Taking every nth would fall in step with a client that opens several.
 * Multiples of the golden ratio are spread evenly over any run of connections, and have no period.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/guc.h"

#include "base/settings.h"
#include "tracking/control_group.h"

/* Derived: 2^32 divided by the golden ratio. */
#define GOLDEN_STEP 0x9E3779B9U

/* The last connection's place on a circle. NULL unless the library is preloaded. */
static pg_atomic_uint32 *place = NULL;

Size
stride_control_group_shmem_size(void)
{
	return sizeof(*place);
}

void
stride_control_group_shmem_init(void *memory, bool found)
{
	place = memory;
	if (!found)
		pg_atomic_init_u32(place, 0);
}

/* As a setting the choice reaches parallel workers, and as an override it survives DISCARD ALL. */
void
stride_choose_group(void)
{
	static bool has_chosen = false;

	if (likely(has_chosen))
		return;
	has_chosen = true;
	if (place != NULL && MyBackendType == B_BACKEND && stride_control_fraction > 0 &&
		pg_atomic_add_fetch_u32(place, (int32) GOLDEN_STEP) <=
			stride_control_fraction * PG_UINT32_MAX)
		SetConfigOption("pg_stride.in_control_group", "on", PGC_SUSET, PGC_S_OVERRIDE);
}
