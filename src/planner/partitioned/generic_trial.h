/*
 * generic_trial.h
 *		Spares a prepared statement the trial of a generic plan that would lock every partition.
 */
#ifndef STRIDE_PLANNER_PARTITIONED_GENERIC_TRIAL_H
#define STRIDE_PLANNER_PARTITIONED_GENERIC_TRIAL_H

#include "planner/partitioned/attempt.h"

/* For after each custom plan of a saved statement. */
extern void stride_decide_on_generic_trial(const PlanningAttempt *attempt);

#endif
