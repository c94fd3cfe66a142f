/*
 * pg_stride.c
 *		Loads the library: defines its settings and lets each feature chain its hooks.
 */
#include "postgres.h"

#include "compat/version.h"

#include "fmgr.h"

#include "base/settings.h"
#include "nodes/distinct/upper_paths.h"
#include "partition/lazy_scan.h"
#include "planner/skip_cost.h"
#include "scan/scan.h"
#include "shared_memory.h"
#include "sql/explain.h"

STRIDE_MODULE_MAGIC("1.1.0");

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	stride_define_settings();
	stride_shared_memory_init();
	stride_explain_init();
	stride_scan_init();
	stride_skip_cost_init();
	stride_distinct_init();
	stride_partition_init();
}
