/*
 * estimate.c
 *		Estimates the groups and the cost of a loose scan.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup.h"
#include "catalog/pg_statistic.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/spccache.h"

#include "nodes/distinct/estimate.h"
#include "planner/search_cost.h"

/* Estimated: below either figure, a loose scan saves less than it takes to plan and run it. */
#define MIN_ROWS_PER_GROUP 2.0
#define MIN_ROWS_SAVED 100.0

/* Without statistics. Derived: the least that estimate_num_groups gives several columns. */
#define GUESSED_ROWS_PER_GROUP 10.0

/*
 * Chosen, as no statistic tells: the risk of any filter, and of one on a column with so few values
 * that the group may decide it. The latter lies half way between no dependence and a full one.
 */
#define LEAST_FILTER_RISK 0.1
#define DEPENDENT_COLUMN_RISK 0.5

bool
stride_groups_save_enough(RelOptInfo *rel, double groups)
{
	return rel->rows >= groups * MIN_ROWS_PER_GROUP && rel->rows - groups >= MIN_ROWS_SAVED;
}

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

static bool
column_is_pinned(IndexPath *scan, int column)
{
	ListCell *cell;

	foreach(cell, scan->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);
		Expr *condition = linitial_node(RestrictInfo, clause->indexquals)->clause;

		if (clause->indexcol == column && !IsA(condition, ScalarArrayOpExpr) &&
			stride_is_equality(scan->indexinfo, column, condition))
			return true;
	}
	return false;
}

double
stride_estimate_prefix_groups(PlannerInfo *root, IndexPath *scan, int ncolumns)
{
	IndexOptInfo *index = scan->indexinfo;
	List *exprs = NIL;

	if (index->unique && ncolumns == index->nkeycolumns)
		return index->rel->rows;

	for (int column = 0; column < ncolumns; column++)
	{
		if (!column_is_pinned(scan, column))
			exprs = lappend(exprs, list_nth_node(TargetEntry, index->indextlist, column)->expr);
	}
	return stride_estimate_groups(root, index->rel, exprs);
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

/*
 * What share of the rows that a filter on this table column rejects we expect to read. It is next
 * to none if accepted rows are strewn evenly, and all if they come last or in only a few groups.
 */
static double
risk_of_filter_column(PlannerInfo *root, IndexPath *scan, int ncolumns, double groups, Var *column)
{
	IndexOptInfo *index = scan->indexinfo;
	VariableStatData statistics;
	AttStatsSlot correlation;
	double risk = 1;
	bool is_key = false;
	bool is_guess;

	for (int i = 0; i < index->nkeycolumns; i++)
	{
		if (index->indexkeys[i] != column->varattno)
			continue;
		/* Such a filter rejects whole groups. */
		if (i < ncolumns)
			return 1;
		is_key = true;
	}

	/* A group runs in the order of later keys and then of the heap, so beware of both. */
	examine_variable(root, (Node *) column, (int) index->rel->relid, &statistics);
	if (!is_key && HeapTupleIsValid(statistics.statsTuple) &&
		get_attstatsslot(&correlation, statistics.statsTuple, STATISTIC_KIND_CORRELATION,
						 InvalidOid, ATTSTATSSLOT_NUMBERS))
	{
		risk = fabs(correlation.numbers[0]);
		free_attstatsslot(&correlation);
		if (get_variable_numdistinct(&statistics, &is_guess) <= groups)
			risk = Max(risk, DEPENDENT_COLUMN_RISK);
	}
	ReleaseVariableStats(statistics);

	/* Without visits to the heap, even the worst case is about as quick as a sequential scan. */
	if (scan->path.pathtype == T_IndexOnlyScan)
		risk *= 1 - index->rel->allvisfrac;
	return risk;
}

/* The share of the scan's entries that it reads only for a filter to reject them. */
static double
share_lost_to_filters(PlannerInfo *root, IndexPath *scan, int ncolumns, double groups)
{
	double spared = 1;
	ListCell *filter_cell;
	ListCell *column_cell;

	foreach(filter_cell, scan->indexinfo->indrestrictinfo)
	{
		RestrictInfo *filter = lfirst_node(RestrictInfo, filter_cell);
		double risk = LEAST_FILTER_RISK;

		if (is_redundant_with_indexclauses(filter, scan->indexclauses))
			continue;
		foreach(column_cell, pull_var_clause((Node *) filter->clause, PVC_RECURSE_PLACEHOLDERS))
		{
			double column_risk =
				risk_of_filter_column(root, scan, ncolumns, groups, lfirst(column_cell));

			risk = Max(risk, column_risk);
		}
		spared *= 1 - risk * (1 - clause_selectivity(root, (Node *) filter, 0, JOIN_INNER, NULL));
	}
	return 1 - spared;
}

/* The scan does a share of the full scan's work, and pays to reach each group on top of that. */
Cost
stride_loose_run_cost(PlannerInfo *root, IndexPath *scan, int ncolumns, double groups)
{
	RelOptInfo *table = scan->path.parent;
	double span = Max(scan->indexselectivity * table->tuples, table->rows);
	double lost = share_lost_to_filters(root, scan, ncolumns, groups);
	double share = Min(groups / table->rows + lost, 1);
	SearchPattern pattern = {.span = span, .searches = groups, .entries = span * share};
	Cost full_index = Max(scan->indextotalcost - scan->path.startup_cost, 0);
	Cost full_heap = scan->path.total_cost - scan->path.startup_cost - full_index;
	Cost index = full_index * share + stride_search_cost(root, scan->indexinfo, pattern, 1);
	Cost heap = full_heap * share + scattered_heap_cost(root, scan, groups * span / table->rows);

	return Min(index, full_index) + Min(heap, full_heap) + groups * cpu_operator_cost;
}
