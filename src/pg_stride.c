/*
 * pg_stride.c
 *		Loads the library.
 */
#include "postgres.h"

#include "compat/version.h"

#include "fmgr.h"

#include "base/settings.h"
#include "hooks.h"
#include "planner/switches.h"

STRIDE_MODULE_MAGIC("1.1.0");

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	stride_define_settings(stride_review_cached_plans);
	stride_install_hooks();
}
