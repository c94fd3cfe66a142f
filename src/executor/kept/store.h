/*
 * store.h
 *		Where executors wait between two executions of their plans, and when they are thrown away.
 */
#ifndef STRIDE_EXECUTOR_KEPT_STORE_H
#define STRIDE_EXECUTOR_KEPT_STORE_H

#include "lib/ilist.h"
#include "nodes/plannodes.h"
#include "utils/relcache.h"

typedef enum PlanVerdict
{
	PLAN_UNEXAMINED,
	PLAN_SHORT,
	PLAN_NOT_KEPT
} PlanVerdict;

/* A plan that has run before. It lives in the plan's memory. */
typedef struct KnownPlan
{
	MemoryContextCallback mark;
	const PlannedStmt *statement;
	PlanVerdict verdict;
	uint64 last_run; /* by a clock that counts the runs of known plans */
	uint64 interval; /* since the run before that */
	struct Kept *parked;
} KnownPlan;

/* The store's part of a kept executor. It lives in the executor's memory. */
typedef struct Kept
{
	MemoryContextCallback mark;
	MemoryContext context;
	Oid table;
	Oid index;
	uint64 valid_at; /* a value of stride_catalog_changes */

	/* While it is parked. */
	KnownPlan *plan;
	dlist_node by_use;
	Size size;
} Kept;

/*
 * Counts the changes that could outdate some executor. A parked one is thrown away at any change
 * that concerns it. One that is in use is good for another execution only if there was none at all.
 */
extern uint64 stride_catalog_changes;

/* Notes a run. NULL at the plan's first, and for one that is not cached. */
extern KnownPlan *stride_recognize_plan(const PlannedStmt *statement);

/* Whether an executor for the plan would be worth the one that it would displace, if any. */
extern bool stride_has_room_for(const KnownPlan *plan);

/* Makes a new one, which must be in its context, known by that context. */
extern void stride_mark_kept(Kept *kept, Relation index);
extern Kept *stride_kept_in(MemoryContext context);

/*
 * Takes an executor that holds no resource, and may free it at any time from now on. One that is
 * not fit is freed at once, and its plan keeps no other.
 */
extern void stride_park(Kept *kept, const PlannedStmt *statement, bool is_fit);

/* Its memory then belongs to the current context, as a new executor's would. */
extern Kept *stride_unpark(KnownPlan *plan);

#endif
