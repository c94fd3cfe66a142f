/*
 * keyset.h
 *		Derives index conditions from a keyset condition that is written with OR.
 */
#ifndef STRIDE_PLANNER_KEYSET_H
#define STRIDE_PLANNER_KEYSET_H

#include "nodes/pathnodes.h"

/*
 * RestrictInfos that the table's conditions imply for this index, in rows that have a value in
 * "not_null_column", or in all if that is -1. They are fit only to be index conditions.
 */
extern List *stride_keyset_bounds(PlannerInfo *root, IndexOptInfo *index, int not_null_column);

/* Gives them to the index paths that the planner has made of a relation. */
extern void stride_add_keyset_bounds(PlannerInfo *root, RelOptInfo *rel);

#endif
