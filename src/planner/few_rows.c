/*
 * few_rows.c
 *		Decides whether a plan reads few rows whatever its values are.
 *
 * Then no plan made for the values could be better by more than planning it would take.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/pg_am.h"
#include "catalog/pg_statistic.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "planner/plan_store.h"
#include "planner/few_rows.h"

/* Estimated: fetching so many rows from memory takes as long as planning a statement. */
#define FEW_ROWS 100

typedef struct Inspection
{
	const PlannedStmt *statement;
	const LeafDescription *leaf;
	const Plan *limited; /* the child of the last Limit, if that asks for few rows */
	int scans;
	List *columns;
} Inspection;

static bool
asks_for_few_rows(const Limit *limit)
{
	const Const *count = (Const *) limit->limitCount;

	return limit->limitOffset == NULL && limit->limitOption == LIMIT_OPTION_COUNT &&
		   count != NULL && IsA(count, Const) && !count->constisnull &&
		   DatumGetInt64(count->constvalue) <= FEW_ROWS;
}

/* The index column that a condition is on, counting from 1; or 0 if it is on several. */
static int
column_of(Node *condition)
{
	Node *column = is_opclause(condition)	  ? get_leftop(condition)
				   : IsA(condition, NullTest) ? (Node *) ((NullTest *) condition)->arg
											  : NULL;

	return column != NULL && IsA(column, Var) ? ((Var *) column)->varattno : 0;
}

static int
count_equal_columns(Relation index, List *conditions)
{
	bool is_equal[INDEX_MAX_KEYS + 1] = {false};
	int count = 0;
	ListCell *cell;

	foreach(cell, conditions)
	{
		int column = column_of(lfirst(cell));

		if (column > 0 && is_opclause(lfirst(cell)) &&
			get_op_opfamily_strategy(lfirst_node(OpExpr, cell)->opno,
									 index->rd_opfamily[column - 1]) == BTEqualStrategyNumber)
			is_equal[column - 1] = true;
	}
	while (is_equal[count])
		count++;
	return count;
}

/* Whether each index entry between the scan's two ends is a match. */
static bool
is_one_range(List *conditions, int equal_columns)
{
	ListCell *cell;

	foreach(cell, conditions)
	{
		int column = column_of(lfirst(cell));

		if (column == 0 || column > equal_columns + 1)
			return false;
	}
	return true;
}

static bool
inspect_index_scan(Inspection *inspection, const Plan *scan, Oid oid, List *conditions)
{
	Relation index = index_open(oid, NoLock);
	bool is_btree = index->rd_rel->relam == BTREE_AM_OID;
	int equal_columns = is_btree ? count_equal_columns(index, conditions) : 0;
	bool is_bounded =
		(index->rd_index->indisunique && equal_columns == index->rd_index->indnkeyatts) ||
		(is_btree && scan == inspection->limited && scan->qual == NIL &&
		 is_one_range(conditions, equal_columns));

	/* Statistics can vouch for one scan. */
	if (!is_bounded && inspection->columns == NIL)
	{
		for (int i = 0; i < equal_columns; i++)
		{
			if (index->rd_index->indkey.values[i] > 0)
				inspection->columns =
					lappend_int(inspection->columns, index->rd_index->indkey.values[i]);
		}
		is_bounded = inspection->columns != NIL;
	}
	index_close(index, NoLock);
	return is_bounded;
}

static bool
inspect_node(Plan *node, void *argument)
{
	Inspection *inspection = argument;

	if (IsA(node, Limit) && asks_for_few_rows((Limit *) node))
		inspection->limited = outerPlan(node);
	if (!IsA(node, SeqScan) && !IsA(node, IndexScan) && !IsA(node, IndexOnlyScan) &&
		!IsA(node, BitmapIndexScan))
		return true;

	inspection->scans++;
	if (rt_fetch(((Scan *) node)->scanrelid, inspection->statement->rtable)->relid !=
		inspection->leaf->oid)
		return false;
	if (inspection->leaf->pages < SMALL_LEAF_PAGES)
		return true;
	if (IsA(node, IndexScan))
		return inspect_index_scan(inspection, node, ((IndexScan *) node)->indexid,
								  ((IndexScan *) node)->indexqual);
	if (IsA(node, IndexOnlyScan))
		return inspect_index_scan(inspection, node, ((IndexOnlyScan *) node)->indexid,
								  ((IndexOnlyScan *) node)->indexqual);
	return IsA(node, BitmapIndexScan) &&
		   inspect_index_scan(inspection, node, ((BitmapIndexScan *) node)->indexid,
							  ((BitmapIndexScan *) node)->indexqual);
}

/* The plan must have been made just now, so that its indexes are locked. It reads only the leaf. */
bool
stride_plan_reads_few_rows(const PlannedStmt *statement, const LeafDescription *leaf,
						   List **columns)
{
	Inspection inspection = {statement, leaf};
	bool is_bounded = stride_visit_simple_plan(statement, inspect_node, &inspection);

	*columns = inspection.columns;
	return is_bounded && inspection.scans > 0;
}

/* By the statistics, as a share of all rows. */
static double
share_of_commonest_value(Relation leaf, int column)
{
	HeapTuple tuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(RelationGetRelid(leaf)),
									  Int16GetDatum(column), BoolGetDatum(false));
	double distinct;
	double share;
	AttStatsSlot common;

	if (!HeapTupleIsValid(tuple))
		return 1;
	distinct = ((Form_pg_statistic) GETSTRUCT(tuple))->stadistinct;
	share = 1 / Max(1, distinct < 0 ? -distinct * leaf->rd_rel->reltuples : distinct);
	if (get_attstatsslot(&common, tuple, STATISTIC_KIND_MCV, InvalidOid, ATTSTATSSLOT_NUMBERS))
	{
		share = common.numbers[0];
		free_attstatsslot(&common);
	}
	ReleaseSysCache(tuple);
	return share;
}

/* Whether equality on all the columns leaves few rows, whichever values it is with. */
bool
stride_no_value_is_common(Relation leaf, BlockNumber pages, List *columns)
{
	Form_pg_class recorded = leaf->rd_rel;
	ListCell *cell;

	foreach(cell, columns)
	{
		if (recorded->relpages > 0 && recorded->reltuples > 0 &&
			share_of_commonest_value(leaf, lfirst_int(cell)) * recorded->reltuples * pages <=
				(double) FEW_ROWS * recorded->relpages)
			return true;
	}
	return columns == NIL;
}
