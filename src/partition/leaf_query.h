/*
 * leaf_query.h
 *		Plans a request for one leaf, as a query of its own.
 */
#ifndef STRIDE_PARTITION_LEAF_QUERY_H
#define STRIDE_PARTITION_LEAF_QUERY_H

#include "nodes/params.h"
#include "nodes/plannodes.h"
#include "utils/relcache.h"

#include "partition/request.h"

extern PlannedStmt *stride_plan_leaf(const ScanRequest *request, Relation leaf, Relation top,
									 ParamListInfo values, bool *names_row_type);

#endif
