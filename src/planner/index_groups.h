/*
 * index_groups.h
 *		What an index itself says about its groups, where the statistics may be wrong.
 */
#ifndef STRIDE_PLANNER_INDEX_GROUPS_H
#define STRIDE_PLANNER_INDEX_GROUPS_H

#include "nodes/pathnodes.h"

#include "btree/census.h"

/*
 * A recent census of the groups of an index's first "ncolumns" columns, which may be none. It may
 * read pages, so ask only once the statistics promise a gain, and stride_planned_skipping agrees.
 */
extern Census stride_index_groups(IndexOptInfo *index, int ncolumns);

#endif
