/*
 * harmless_plan.h
 *		Whether a plan's next rows can be fetched sooner than stock does; see harmless.h.
 */
#ifndef STRIDE_EXECUTOR_HARMLESS_PLAN_H
#define STRIDE_EXECUTOR_HARMLESS_PLAN_H

#include "executor/harmless.h"

/* For a node that has returned a row since its last rescan. */
extern bool stride_more_rows_may_harm(PlanState *node, Review *review);

#endif
