/*
 * switches.h
 *		Keeps cached plans in step with the settings that shaped them.
 */
#ifndef STRIDE_PLANNER_SWITCHES_H
#define STRIDE_PLANNER_SWITCHES_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

typedef enum PlanSwitch
{
	SWITCH_SKIP_SCAN,
	SWITCH_DISTINCT_SCAN,
	SWITCH_ORDERED_SCAN,	/* which is off without skip scans too */
	SWITCH_LAZY_PARTITIONS, /* with its threshold and its locking */
	NUM_SWITCHES
} PlanSwitch;

/* How many plans this backend has made that depend on a switch. */
extern uint64 stride_dependent_plans;

/* Whether a feature is on. The plan being made holds only for as long as the answer does. */
extern bool stride_consult_switch(PlannerInfo *root, PlanSwitch which);

/* For after a setting has changed. Cannot fail. */
extern void stride_review_cached_plans(void);

#endif
