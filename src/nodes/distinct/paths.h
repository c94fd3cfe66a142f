/*
 * paths.h
 *		Chooses the loose scans that give a query's input.
 */
#ifndef STRIDE_NODES_DISTINCT_PATHS_H
#define STRIDE_NODES_DISTINCT_PATHS_H

#include "nodes/common/join_values.h"
#include "nodes/distinct/keys.h"

typedef struct LooseInput
{
	Path *path;
	RelOptInfo *table;		  /* that it scans loosely */
	const JoinValues *values; /* that a guard must read for it; may be NULL */
	bool needs_guard;
	Cost row_cost; /* see join_cost_per_row */
} LooseInput;

/*
 * LooseInputs that give those rows of "input", a table or the query's whole join, that the keys
 * need, and few others, sorted by "pathkeys". Some that would cost more than "most" are left out.
 */
extern List *stride_loose_inputs(PlannerInfo *root, RelOptInfo *input, DistinctKeys keys,
								 List *pathkeys, Cost most);

#endif
