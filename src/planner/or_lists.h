/*
 * or_lists.h
 *		Derives the list of an index column's values from an OR of equalities and lists.
 */
#ifndef STRIDE_PLANNER_OR_LISTS_H
#define STRIDE_PLANNER_OR_LISTS_H

#include "nodes/pathnodes.h"

/* RestrictInfos that the table's conditions imply. They are fit only to be index conditions. */
extern List *stride_lists_in_ors(PlannerInfo *root, IndexOptInfo *index);

#endif
