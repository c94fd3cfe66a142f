/*
 * estimate.c
 *		Estimates the rows and the cost of a loose scan.
 *
 * Rows that pass a filter are taken to be strewn evenly. Where they are not, a guard notices.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/spccache.h"

#include "nodes/common/guard_path.h"
#include "nodes/distinct/estimate.h"

/* Estimated: below either figure, a loose scan saves less than it takes to plan and run it. */
#define MIN_SAVING_FACTOR 2.0
#define MIN_ROWS_SAVED 100.0

bool
stride_saves_enough(double all_rows, double returned)
{
	return all_rows >= returned * MIN_SAVING_FACTOR && all_rows - returned >= MIN_ROWS_SAVED;
}

/* The cost of visiting the heap for index entries that lie far apart. */
static Cost
scattered_heap_cost(PlannerInfo *root, IndexPath *scan, double entries)
{
	RelOptInfo *table = scan->path.parent;
	double pages = index_pages_fetched(entries, table->pages, scan->indexinfo->pages, root);
	double page_cost;

	if (scan->path.pathtype == T_IndexOnlyScan)
		pages *= 1 - table->allvisfrac;
	get_tablespace_page_costs(table->reltablespace, &page_cost, NULL);
	return pages * page_cost;
}

/* The share of the groups that a filter on the prefix rejects whole, after reading all of each. */
static double
share_of_groups_rejected(PlannerInfo *root, IndexPath *scan, int ncolumns)
{
	IndexOptInfo *index = scan->indexinfo;
	Bitmapset *prefix = NULL;
	double kept = 1;
	ListCell *cell;

	for (int i = 0; i < ncolumns; i++)
		prefix = bms_add_member(prefix, index->indexkeys[i] - FirstLowInvalidHeapAttributeNumber);
	foreach(cell, index->indrestrictinfo)
	{
		RestrictInfo *filter = lfirst_node(RestrictInfo, cell);
		Bitmapset *columns = NULL;

		if (is_redundant_with_indexclauses(filter, scan->indexclauses))
			continue;
		pull_varattnos((Node *) filter->clause, index->rel->relid, &columns);
		if (bms_is_subset(columns, prefix))
			kept *= clause_selectivity(root, (Node *) filter, 0, JOIN_INNER, NULL);
	}
	return 1 - kept;
}

static double
rows_per_group(PlannerInfo *root, IndexPath *scan, ScanSize size, const LooseShape *shape,
			   double count)
{
	IndexOptInfo *index = scan->indexinfo;
	List *ranked = NIL;
	double ties;

	if (shape->counting == COUNT_ROWS)
		return count;
	for (int column = shape->ncolumns; column < shape->ncolumns + shape->nranked; column++)
		ranked = lappend(ranked, list_nth_node(TargetEntry, index->indextlist, column)->expr);
	ties = size.rows / size.groups / stride_estimate_groups(root, index->rel, ranked);
	return shape->counting == COUNT_RANKS ? count + ties : count * (1 + ties);
}

/* The scan does a share of the full scan's work, and pays to reach each group on top of that. */
LooseEstimate
stride_estimate_loose_pass(PlannerInfo *root, IndexPath *scan, ScanSize size,
						   const LooseShape *shape, double count)
{
	LooseEstimate estimate = {.rows_per_group = rows_per_group(root, scan, size, shape, count),
							  .entries_per_row = size.entries / size.rows};
	double wanted = Min(size.groups * estimate.rows_per_group, size.rows);
	double extra = shape->counting == COUNT_ROWS ? 0 : size.groups;
	double lost = share_of_groups_rejected(root, scan, shape->ncolumns);
	double share = Min((wanted + extra) / size.rows + lost, 1);
	Cost full_index = Max(scan->indextotalcost - scan->path.startup_cost, 0);
	Cost full_heap = scan->path.total_cost - scan->path.startup_cost - full_index;
	Cost index = full_index * size.share * share +
				 stride_cost_of_reaching_groups(root, scan, size, size.entries * share);
	Cost heap = full_heap * size.share * share + scattered_heap_cost(root, scan, wanted);
	double rejected = stride_scan_has_filter(scan) ? wanted * (estimate.entries_per_row - 1) : 0;

	estimate.rows = clamp_row_est(wanted);
	estimate.run_cost = Min(index, full_index) + Min(heap, full_heap) + wanted * cpu_operator_cost +
						rejected * cost_of_rejected_row(scan);
	return estimate;
}
