/*
 * timing.h
 *		Times the statements that a client sends.
 */
#ifndef STRIDE_TRACKING_TIMING_H
#define STRIDE_TRACKING_TIMING_H

#include "executor/execdesc.h"

#include "base/settings.h"

/* The rest are to be called only while this holds. */
static inline bool
statements_are_timed(void)
{
	return unlikely(stride_track_statements) && stride_preloaded;
}

/* Each is for the hook of its name, before or after the work, and ignores nested statements. */
extern void stride_time_before_start(void);
extern void stride_time_after_start(const QueryDesc *query);
extern void stride_time_before_run(const QueryDesc *query);
extern void stride_time_after_run(const QueryDesc *query, uint64 count);
extern void stride_time_before_end(const QueryDesc *query);
extern void stride_time_before_utility(const PlannedStmt *statement);
extern void stride_time_after_utility(const PlannedStmt *statement);
extern void stride_time_after_commit(void);

#endif
