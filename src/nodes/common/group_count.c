/*
 * group_count.c
 *		Estimates how many groups of an index prefix a scan meets.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"

#include "nodes/common/group_count.h"
#include "planner/search_cost.h"

/* Without statistics. Derived: the least that estimate_num_groups gives several columns. */
#define GUESSED_ROWS_PER_GROUP 10.0

double
stride_estimate_groups(PlannerInfo *root, RelOptInfo *table, List *exprs)
{
	EstimationInfo estimation;
	double groups = estimate_num_groups(root, exprs, table->rows, NULL, &estimation);
	double capped_groups = floor(table->rows / GUESSED_ROWS_PER_GROUP);
	ListCell *cell;

	if (estimation.flags & SELFLAG_USED_DEFAULT)
		groups = Max(groups, capped_groups);

	/* Stock's cap assumes that columns are correlated, which those of an index seldom are. */
	if (list_length(exprs) > 1 && groups >= capped_groups)
	{
		double combinations = 1;

		foreach(cell, exprs)
			combinations *=
				estimate_num_groups(root, list_make1(lfirst(cell)), table->rows, NULL, NULL);
		groups = Max(groups, Min(combinations, table->rows));
	}
	return clamp_row_est(groups);
}

ScanSize
stride_estimate_scan(PlannerInfo *root, IndexPath *scan, int ncolumns, const JoinValues *values,
					 int values_column)
{
	IndexOptInfo *index = scan->indexinfo;
	RelOptInfo *table = index->rel;
	ScanSize size = {.groups = 1, .share = values_column >= 0 ? values->share : 1};
	List *unlisted = NIL;

	size.entries = clamp_row_est(scan->indexselectivity * table->tuples * size.share);
	size.rows = Min(clamp_row_est(table->rows * size.share), size.entries);
	for (int column = 0; column < ncolumns; column++)
	{
		Expr *expr = list_nth_node(TargetEntry, index->indextlist, column)->expr;
		double listed = stride_values_listed(root, scan, column);

		if (column == values_column)
			listed = listed > 0 ? Min(listed, values->path->rows) : values->path->rows;
		if (listed > 1)
			size.groups *= Min(listed, stride_estimate_groups(root, table, list_make1(expr)));
		else if (listed == 0)
			unlisted = lappend(unlisted, expr);
	}
	if (unlisted != NIL)
		size.groups *= stride_estimate_groups(root, table, unlisted);
	size.groups = index->unique && ncolumns == index->nkeycolumns ? size.entries
																  : Min(size.groups, size.entries);
	return size;
}

Cost
stride_cost_of_reaching_groups(PlannerInfo *root, IndexPath *scan, ScanSize size, double entries)
{
	IndexOptInfo *index = scan->indexinfo;
	SearchPattern pattern = {.span = size.entries / size.share,
							 .searches = size.groups,
							 .entries = Min(entries, size.entries)};

	/* Listed groups lie scattered over all that the equalities before them leave. */
	for (int column = 0; column < columns_with_conditions(scan); column++)
	{
		if (stride_values_listed(root, scan, column) > 1)
			pattern.span = Min(pattern.span + size.groups * index->tuples / Max(index->pages, 1),
							   Max(index->tuples, pattern.span));
	}
	return stride_search_cost(root, index, pattern, 1);
}
