/*
 * keyset.h
 *		Derives index conditions from a keyset condition that is written with OR.
 */
#ifndef STRIDE_PLANNER_KEYSET_H
#define STRIDE_PLANNER_KEYSET_H

#include "access/sdir.h"
#include "nodes/pathnodes.h"

/*
 * RestrictInfos that the table's conditions imply for this index, in rows that have a value in
 * "not_null_column", or in all if that is -1. They are fit only to be index conditions.
 */
extern List *stride_keyset_bounds(PlannerInfo *root, IndexOptInfo *index, int not_null_column);

/*
 * No one bound can follow "b < x OR (b = x AND c > y)" past its change of direction. This gives two
 * lists of bare conditions, "b = x AND c >= y" and "b < x", which part its rows in the order in
 * which a scan meets them. The columns before b, which is "column", must each have one value.
 */
extern bool stride_keyset_halves(PlannerInfo *root, IndexOptInfo *index, int column,
								 ScanDirection direction, List **halves);

/* Gives the bounds to the index paths that the planner has made of a relation. */
extern void stride_add_keyset_bounds(PlannerInfo *root, RelOptInfo *rel);

#endif
