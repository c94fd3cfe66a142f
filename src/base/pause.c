/*
 * pause.c
 *		Points at which a test can hold a backend still, in test builds only.
 *
 * After SET pg_stride.test_pause = 'name', the backend waits for shared advisory lock 4242 when it
 * next passes that point.
 */
#include "postgres.h"

#include "base/pause.h"

#ifdef STRIDE_TEST_BUILD

#include "fmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"

#define PAUSE_LOCK 4242

static char *chosen_point = NULL;
static bool armed = false;

static void
arm(const char *value, void *extra)
{
	armed = true;
}

void
stride_define_pause_setting(void)
{
	DefineCustomStringVariable("pg_stride.test_pause", "Names the point at which to pause once.",
							   NULL, &chosen_point, "", PGC_SUSET,
							   GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, NULL, arm, NULL);
}

void
stride_pause_point(const char *name)
{
	if (!armed || strcmp(name, chosen_point) != 0)
		return;
	armed = false;
	DirectFunctionCall1(pg_advisory_lock_shared_int8, Int64GetDatum(PAUSE_LOCK));
	DirectFunctionCall1(pg_advisory_unlock_shared_int8, Int64GetDatum(PAUSE_LOCK));
}

#endif
