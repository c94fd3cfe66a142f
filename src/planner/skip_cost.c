/*
 * skip_cost.c
 *		Prices index paths that will run as skip scans.
 *
 * Statistics that miss most of a column's values would make a scan of the whole index look like a
 * few searches. So a price that would be a gain is worked out again, from the index's own groups.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/index_selfuncs.h"

#include "compat/planner.h"
#include "planner/index_groups.h"
#include "planner/search_cost.h"
#include "planner/skip_cost.h"
#include "planner/switches.h"

/* Chosen just above OPERATORS_PER_JUMP: with fewer entries to a search, a jump saves nothing. */
#define MIN_ENTRIES_PER_SEARCH 8.0

/*
 * Chosen: a price above this share of stock's is within the error of either, and changes no plan.
 */
#define MAX_SHARE_OF_STOCK_COST 0.9

/*
 * Derived: a probe for so few rows reads no more pages than the shortest skip scan, of two groups.
 */
#define ROWS_OF_A_PROBE 2.0

/*
 * Chosen: a skip scan is a costly probe, so it must win even if its outer table's conditions leave
 * this many times the rows expected. The true worst case would rule out nearly every such join.
 */
#define MOST_LOOP_RISK 8.0

/* What a path's conditions say about one index column. */
typedef struct ColumnConditions
{
	List *conditions; /* RestrictInfos */
	double values;	  /* how many values equality allows, or 0 without one */
} ColumnConditions;

/* What a scan visits of one index column, under each group of the columns before it. */
typedef struct ColumnVisits
{
	double values; /* going by the conditions and the statistics */
	bool is_skipped;
	Selectivity share; /* of a skipped column's values, those within its range */
} ColumnVisits;

static ColumnConditions
conditions_on_column(PlannerInfo *root, IndexPath *path, int column)
{
	ColumnConditions result = {NIL, stride_values_listed(root, path, column)};
	ListCell *cell;

	foreach(cell, path->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);

		if (clause->indexcol == column)
			result.conditions = list_concat(result.conditions, clause->indexquals);
	}
	return result;
}

static Selectivity
selectivity_of(PlannerInfo *root, IndexOptInfo *index, List *conditions)
{
	return clauselist_selectivity(root, conditions, (int) index->rel->relid, JOIN_INNER, NULL);
}

static double
entries_matching(PlannerInfo *root, IndexOptInfo *index, List *conditions)
{
	conditions = add_predicate_to_index_quals(index, conditions);
	return clamp_row_est(
		Min(selectivity_of(root, index, conditions) * index->rel->tuples, index->tuples));
}

/* How many values of a column, NULL among them, a scan must visit; 0 without statistics. */
static double
values_to_skip_over(PlannerInfo *root, IndexOptInfo *index, int column, Selectivity share)
{
	Node *key = (Node *) list_nth_node(TargetEntry, index->indextlist, column)->expr;
	VariableStatData statistics;
	bool is_guess;
	double values;

	examine_variable(root, key, (int) index->rel->relid, &statistics);
	values = get_variable_numdistinct(&statistics, &is_guess);
	ReleaseVariableStats(statistics);

	return is_guess ? 0 : values * share + 1;
}

/*
 * Raises the searches over the first "ncolumns" columns to what the index shows. Groups that the
 * statistics missed cost a search each if they are long, but short ones share their leaves.
 */
static SearchPattern
checked_against_index(IndexOptInfo *index, SearchPattern pattern, const ColumnVisits *visits,
					  int ncolumns)
{
	double groups = 1;

	pattern.searches = 1;
	for (int column = 0; column < ncolumns; column++)
	{
		const ColumnVisits *here = &visits[column];
		Census visited = {0, 0};

		if (here->is_skipped)
		{
			double share = here->share * groups / stride_index_groups(index, column).groups;
			Census whole = stride_index_groups(index, column + 1);

			visited = (Census){whole.groups * share, whole.leaves * share};
		}
		pattern.searches = Max(pattern.searches * here->values, visited.leaves);
		groups = Max(groups * here->values, visited.groups);
	}
	pattern.crowded = Max(groups - pattern.searches, 0);
	return pattern;
}

static bool
has_room_to_jump(SearchPattern pattern)
{
	return (pattern.searches + pattern.crowded) * MIN_ENTRIES_PER_SEARCH <= pattern.span;
}

static Cost
pattern_cost(PlannerInfo *root, IndexPath *path, SearchPattern pattern, double loop_count)
{
	Cost per_entry = cpu_index_tuple_cost + cpu_operator_cost * list_length(path->indexclauses);

	return stride_search_cost(root, path->indexinfo, pattern, loop_count) +
		   pattern.entries * per_entry;
}

/*
 * The least cost of the path's index scan if it skips, or "limit" if that is no less. Searching by
 * more columns reads fewer entries but searches more often, so try each number.
 */
static Cost
cheapest_skipping_cost(PlannerInfo *root, IndexPath *path, double loop_count, Cost limit)
{
	IndexOptInfo *index = path->indexinfo;
	SearchPattern pattern = {.searches = 1};
	ColumnVisits visits[INDEX_MAX_KEYS];
	List *bounds = NIL;
	Cost cheapest = limit;
	int last_column = columns_with_conditions(path) - 1;
	int last_skipped = -1;

	for (int column = 0; column <= last_column; column++)
	{
		ColumnConditions here = conditions_on_column(root, path, column);

		bounds = list_concat(bounds, here.conditions);
		visits[column] = (ColumnVisits){.values = Max(here.values, 1)};
		pattern.searches *= visits[column].values;

		if (last_skipped >= 0 && here.conditions != NIL)
		{
			pattern.entries = Min(entries_matching(root, index, bounds), pattern.span);
			if (pattern_cost(root, path, pattern, loop_count) < cheapest)
			{
				SearchPattern checked;

				if (stride_planned_skipping(index, last_column + 1) == SKIPPING_NONE ||
					!has_room_to_jump(
						checked_against_index(index, pattern, visits, last_skipped + 1)))
					break;
				checked = checked_against_index(index, pattern, visits, column + 1);
				cheapest = Min(cheapest, pattern_cost(root, path, checked, loop_count));
			}
		}

		if (here.values == 0 && column < last_column)
		{
			Selectivity share = selectivity_of(root, index, here.conditions);

			if (last_skipped < 0)
				pattern.span = entries_matching(root, index, bounds);
			last_skipped = column;
			visits[column] =
				(ColumnVisits){values_to_skip_over(root, index, column, share), true, share};
			pattern.searches *= visits[column].values;
			if (pattern.searches == 0 || !has_room_to_jump(pattern))
				break;
		}
	}
	return cheapest;
}

/* How many times more often than expected a nested loop could run the scan, within a limit. */
static double
risk_of_more_loops(PlannerInfo *root, const IndexPath *path)
{
	double risk = 1;

	for (int relid = -1; (relid = bms_next_member(PATH_REQ_OUTER(&path->path), relid)) >= 0;)
	{
		const RelOptInfo *outer = root->simple_rel_array[relid];

		if (outer != NULL && outer->rows > 0)
			risk = Max(risk, outer->tuples / outer->rows);
	}
	return Min(risk, MOST_LOOP_RISK);
}

/* The path's total index cost, given stock's estimate of it. */
static Cost
discounted_cost(PlannerInfo *root, IndexPath *path, double loop_count, Cost startup, Cost total)
{
	Cost limit = total * MAX_SHARE_OF_STOCK_COST - startup;
	double risk = risk_of_more_loops(root, path);
	Cost skipping = risk * cheapest_skipping_cost(root, path, loop_count, limit / risk);

	return skipping < limit ? startup + skipping : total;
}

/* Whether a column without an equality comes before one with a condition. */
static bool
has_column_to_skip(IndexPath *path)
{
	int last_column = columns_with_conditions(path) - 1;
	int column = 0;
	ListCell *cell;

	foreach(cell, path->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);

		if (column < last_column && clause->indexcol == column &&
			stride_is_equality(path->indexinfo, column,
							   linitial_node(RestrictInfo, clause->indexquals)->clause))
			column++;
	}
	return column < last_column;
}

/* The table's own condition that holds an index column to one value, or NULL. */
static RestrictInfo *
find_equality(IndexOptInfo *index, int column)
{
	ListCell *cell;

	foreach(cell, index->rel->baserestrictinfo)
	{
		RestrictInfo *condition = lfirst_node(RestrictInfo, cell);
		OpExpr *test = (OpExpr *) condition->clause;

		if (is_opclause(test) && list_length(test->args) == 2 &&
			match_index_to_operand(linitial(test->args), column, index) &&
			bms_is_empty(condition->right_relids) &&
			test->inputcollid == index->indexcollations[column] &&
			stride_is_equality(index, column, condition->clause) &&
			restriction_is_securely_promotable(condition, index->rel) &&
			!contain_volatile_functions((Node *) condition))
			return condition;
	}
	return NULL;
}

/*
 * Whether some index leads straight to the table's row or two. Pricing a skip scan would then gain
 * nothing, and take a good part of the statement's time.
 */
static bool
is_probed(PlannerInfo *root, RelOptInfo *table)
{
	ListCell *cell;

	if (table->rows > ROWS_OF_A_PROBE)
		return false;

	foreach(cell, table->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);
		double rows = table->tuples;
		RestrictInfo *condition;

		if (!is_usable_btree(index))
			continue;
		for (int i = 0; i < index->nkeycolumns && (condition = find_equality(index, i)) != NULL;
			 i++)
		{
			rows *= clause_selectivity(root, (Node *) condition, 0, JOIN_INNER, NULL);
			if (rows <= ROWS_OF_A_PROBE)
				return true;
		}
	}
	return false;
}

static void
estimate_with_skipping(PlannerInfo *root, IndexPath *path, double loop_count, Cost *startup,
					   Cost *total, Selectivity *selectivity, double *correlation, double *pages)
{
	btcostestimate(root, path, loop_count, startup, total, selectivity, correlation, pages);
	if (*pages > 1 && has_column_to_skip(path) && stride_consult_switch(root, SWITCH_SKIP_SCAN) &&
		!is_probed(root, path->indexinfo->rel))
		*total = discounted_cost(root, path, loop_count, *startup, *total);
}

void
stride_install_skip_estimators(RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (index->nkeycolumns > 1 && index->amcostestimate == btcostestimate)
			index->amcostestimate = estimate_with_skipping;
	}
}
