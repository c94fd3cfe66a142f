/*
 * plan_cache.h
 *		Our view of the statements in PostgreSQL's plan cache, and our say in how they are planned.
 */
#ifndef STRIDE_PLANNER_PLAN_CACHE_H
#define STRIDE_PLANNER_PLAN_CACHE_H

#include "lib/ilist.h"
#include "nodes/plannodes.h"
#include "utils/plancache.h"

/* Lasts as long as the saved statement does. */
typedef struct SavedStatement
{
	uint32 id;
	CachedPlanSource *source;
	bool is_left_to_stock; /* leaving partitions out of its plans has proved a loss */
	double credit;		   /* what that has saved, in partitions opened */
} SavedStatement;

/* Of CachedPlanSources. */
extern dlist_head *stride_saved_statements(void);

/*
 * The statement whose text the planner was given, or NULL if it is not a saved one. The first may
 * go through all statements. The second finds only those that have been looked at before.
 */
extern SavedStatement *stride_find_prepared(const char *text);
extern SavedStatement *stride_familiar_prepared(const char *text);

extern bool stride_generic_trial_is_next(const SavedStatement *prepared);
extern void stride_skip_generic_trial(SavedStatement *prepared, bool skip);
extern void stride_allow_generic_trial(const char *text);
extern void stride_account_for_custom_plan(uint32 id, double spared, double planned);
extern void stride_review_credit(SavedStatement *prepared);
extern void stride_retire_generic_plan(const PlannedStmt *statement);

#endif
