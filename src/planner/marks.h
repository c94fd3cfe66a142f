/*
 * marks.h
 *		Counts the executions of plans that owe something to us, but have no node of ours.
 */
#ifndef STRIDE_PLANNER_MARKS_H
#define STRIDE_PLANNER_MARKS_H

#include "executor/execdesc.h"

#include "base/counters.h"

/*
 * Has each execution add one to a relation's counter. The list is the plan's invalidation items,
 * and is returned. A keyset's mark counts only if the plan scans that index. It names none
 * for a partition, as there may be thousands.
 */
extern List *stride_mark_plan(List *items, Counter counter, Oid relation);

/* For just after the executor has started. */
extern void stride_count_marks(const QueryDesc *query);

#endif
