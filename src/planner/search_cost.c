/*
 * search_cost.c
 *		The price of moving through an index by repeated searches.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/stratnum.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/spccache.h"

#include "compat/planner.h"
#include "planner/search_cost.h"

/*
 * In multiples of cpu_operator_cost. Estimated: a jump is two exponential searches of a few steps.
 */
#define OPERATORS_PER_JUMP 6.0

/* Derived: what btcostestimate charges for each page of a descent. */
#define OPERATORS_PER_LEVEL 50.0

static Cost
leaf_cost(PlannerInfo *root, IndexOptInfo *index, double leaves, double span_leaves,
		  double loop_count)
{
	double random_cost;
	double sequential_cost;
	double density = span_leaves > 1 ? (leaves - 1) / span_leaves : 0;

	get_tablespace_page_costs(index->reltablespace, &random_cost, &sequential_cost);
	if (loop_count > 1)
		leaves =
			index_pages_fetched(leaves * loop_count, index->pages, index->pages, root) / loop_count;

	/* Neighbouring leaves are read ahead, which at best is half way to a sequential read. */
	return leaves * (random_cost - (random_cost - sequential_cost) * density / 2);
}

Cost
stride_search_cost(PlannerInfo *root, IndexOptInfo *index, SearchPattern pattern, double loop_count)
{
	double leaves_per_entry = index->pages / Max(index->tuples, 1);
	double span_leaves = Max(ceil(pattern.span * leaves_per_entry), 1);
	double leaves = Min(ceil(pattern.searches + pattern.entries * leaves_per_entry), span_leaves);
	double descents = Min(pattern.searches, span_leaves - leaves);
	double operators;

	/* Within a leaf our engine jumps or filters, whichever is cheaper. */
	operators = pattern.searches * OPERATORS_PER_JUMP;
	if (pattern.crowded > 0)
		operators += Min(pattern.crowded * OPERATORS_PER_JUMP, leaves / leaves_per_entry);
	operators = Min(operators, Max(pattern.span - pattern.entries, 0));
	operators += (leaves + descents * Max(index->tree_height, 0)) * OPERATORS_PER_LEVEL;

	return leaf_cost(root, index, leaves, span_leaves, loop_count) + operators * cpu_operator_cost;
}

Skipping
stride_planned_skipping(IndexOptInfo *index, int ncolumns)
{
	Relation relation;
	Skipping skipping;

	if (index->relam != BTREE_AM_OID || index->hypothetical)
		return SKIPPING_NONE;

	/* The planner holds a lock on every index that it considers. */
	relation = index_open(index->indexoid, NoLock);
	skipping = stride_index_skipping(relation, ncolumns);
	index_close(relation, NoLock);
	return skipping;
}

bool
stride_is_equality(IndexOptInfo *index, int column, Expr *condition)
{
	Oid opno;

	if (IsA(condition, NullTest))
		return ((NullTest *) condition)->nulltesttype == IS_NULL;

	if (IsA(condition, OpExpr))
		opno = ((OpExpr *) condition)->opno;
	else if (IsA(condition, ScalarArrayOpExpr))
		opno = ((ScalarArrayOpExpr *) condition)->opno;
	else
		return false;
	return get_op_opfamily_strategy(opno, index->opfamily[column]) == BTEqualStrategyNumber;
}

double
stride_values_listed(PlannerInfo *root, IndexPath *scan, int column)
{
	double fewest = 0;
	ListCell *cell;

	foreach(cell, scan->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);
		Expr *condition = linitial_node(RestrictInfo, clause->indexquals)->clause;
		double count = 1;

		if (clause->indexcol != column || !stride_is_equality(scan->indexinfo, column, condition))
			continue;
		if (IsA(condition, ScalarArrayOpExpr))
			count = Max(
				expected_array_length(root, lsecond(((ScalarArrayOpExpr *) condition)->args)), 1);
		fewest = fewest > 0 ? Min(fewest, count) : count;
	}
	return fewest;
}
