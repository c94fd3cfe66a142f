/*
 * keys.c
 *		Decides which rows a query can do without.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_opfamily_d.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat/planner.h"
#include "nodes/distinct/keys.h"

DistinctKeys
stride_keys_of_distinct(PlannerInfo *root)
{
	DistinctKeys keys = {NIL};

	keys.group =
		stride_keys_of_clauses(root, planned_distinct_clause(root), root->distinct_pathkeys);
	if (root->parse->hasDistinctOn)
		keys.tiebreak = stride_keys_of_clauses(root, root->parse->sortClause, root->sort_pathkeys);
	return keys;
}

/* An aggregate that declares a sort operator returns the first value in that order. */
static SortGroupClause *
order_of_extreme(Aggref *aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));
	SortGroupClause *order = makeNode(SortGroupClause);

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate->aggfnoid);
	order->sortop = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;
	ReleaseSysCache(tuple);
	return OidIsValid(order->sortop) && list_length(aggregate->args) == 1 ? order : NULL;
}

/*
 * Adds the inputs of aggregates to the keys. Returns true at one that repeated inputs would change.
 */
static bool
find_counting_aggregate(Node *node, DistinctKeys *keys)
{
	Aggref *aggregate = (Aggref *) node;
	SortGroupClause *order;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Aggref))
		return expression_tree_walker(node, find_counting_aggregate, keys);
	if (aggregate->aggstar)
		return true;

	order = order_of_extreme(aggregate);
	if (order == NULL && aggregate->aggdistinct == NIL)
		return true;
	foreach(cell, aggregate->args)
	{
		TargetEntry *argument = lfirst_node(TargetEntry, cell);

		if (order != NULL)
			keys->extremes = stride_append_key(keys->extremes, (Node *) argument->expr, order);
		else
			keys->group = stride_append_key(
				keys->group, (Node *) argument->expr,
				get_sortgroupref_clause_noerr(argument->ressortgroupref, aggregate->aggdistinct));
	}
	if (aggregate->aggfilter != NULL)
		keys->group = stride_append_key(keys->group, (Node *) aggregate->aggfilter, NULL);
	return false;
}

bool
stride_keys_of_grouping(PlannerInfo *root, List *outputs, Node *having, DistinctKeys *keys)
{
	*keys = (DistinctKeys){NIL};
	if (find_counting_aggregate((Node *) outputs, keys) || find_counting_aggregate(having, keys))
		return false;
	keys->group =
		list_concat(stride_keys_of_clauses(root, planned_group_clause(root), root->group_pathkeys),
					keys->group);
	return true;
}

/* These depend only on the rows before the current one, and on whether it ties with them. */
static bool
is_ranking(const WindowFunc *function, Counting *counting)
{
	*counting = function->winfnoid == F_ROW_NUMBER ? COUNT_ROWS
				: function->winfnoid == F_RANK_	   ? COUNT_RANKS
												   : COUNT_DENSE_RANKS;
	return *counting != COUNT_DENSE_RANKS || function->winfnoid == F_DENSE_RANK_;
}

static bool
find_other_window_function(Node *node, void *unused)
{
	Counting counting;

	if (node == NULL)
		return false;
	if (IsA(node, WindowFunc))
		return !is_ranking((WindowFunc *) node, &counting);
	return expression_tree_walker(node, find_other_window_function, NULL);
}

/* "< n" is taken as "<= n", for the price of one more row from each group. */
static bool
read_run_condition(const OpExpr *test, DistinctKeys *keys)
{
	int own = IsA(linitial(test->args), WindowFunc) ? 0 : 1;
	int strategy = get_op_opfamily_strategy(test->opno, INTEGER_BTREE_FAM_OID);
	WindowFunc *function = list_nth(test->args, own);

	keys->count = list_nth(test->args, 1 - own);
	return strategy != 0 &&
		   (own == 0 ? strategy <= BTEqualStrategyNumber : strategy >= BTEqualStrategyNumber) &&
		   IsA(function, WindowFunc) && is_ranking(function, &keys->counting) &&
		   (IsA(keys->count, Const) ||
			(IsA(keys->count, Param) && ((Param *) keys->count)->paramkind == PARAM_EXTERN));
}

bool
stride_keys_of_window(PlannerInfo *root, const WindowAggPath *window, DistinctKeys *keys)
{
	ListCell *cell;

	*keys = (DistinctKeys){NIL};
	foreach(cell, window_run_conditions(window))
	{
		if (!read_run_condition(lfirst_node(OpExpr, cell), keys))
			continue;
		keys->group = stride_keys_of_clauses(root, window->winclause->partitionClause, NIL);
		keys->tiebreak = stride_keys_of_clauses(root, window->winclause->orderClause, NIL);
		return !find_other_window_function((Node *) window->path.pathtarget->exprs, NULL);
	}
	return false;
}

/*
 * Keeps the keys that are the relation's alone. Of any that it shares, its columns join the group.
 */
static List *
own_keys(PlannerInfo *root, RelOptInfo *rel, List *keys, List **group)
{
	List *own = NIL;
	ListCell *cell;
	ListCell *column_cell;

	foreach(cell, keys)
	{
		QueryKey *key = lfirst(cell);
		Node *expr = below_outer_joins(root, key->expr);

		if (bms_equal(pull_varnos(root, expr), rel->relids))
		{
			own = stride_append_key(own, expr, key->clause);
			continue;
		}
		foreach(column_cell, pull_var_clause(expr, PVC_RECURSE_PLACEHOLDERS))
		{
			if (lfirst_node(Var, column_cell)->varno == (int) rel->relid)
				*group = stride_append_key(*group, lfirst(column_cell), NULL);
		}
	}
	return own;
}

/*
 * Rows that are identical in every column that a join reads meet the same partners. So whatever a
 * partner is, the rows that matter with it are the first of such a group.
 */
bool
stride_keys_below_join(PlannerInfo *root, RelOptInfo *rel, DistinctKeys *keys)
{
	Relids own_and_output = bms_add_member(bms_copy(rel->relids), 0);
	List *joined = NIL;
	ListCell *cell;

	foreach(cell, root->placeholder_list)
	{
		if (bms_overlap(lfirst_node(PlaceHolderInfo, cell)->ph_eval_at, rel->relids))
			return false;
	}
	foreach(cell, rel->reltarget->exprs)
	{
		Var *column = lfirst_node(Var, cell);

		if (!bms_is_subset(rel->attr_needed[column->varattno - rel->min_attr], own_and_output))
			joined = stride_append_key(joined, (Node *) column, NULL);
	}
	keys->group = own_keys(root, rel, keys->group, &joined);
	keys->tiebreak = own_keys(root, rel, keys->tiebreak, &joined);
	keys->extremes = own_keys(root, rel, keys->extremes, &joined);
	keys->group = list_concat(keys->group, joined);
	return true;
}

DistinctKeys
stride_distinct_keys_for_table(PlannerInfo *root, DistinctKeys keys, TableRequest request)
{
	keys.group = stride_keys_for_table(root, keys.group, request);
	keys.tiebreak = stride_keys_for_table(root, keys.tiebreak, request);
	keys.extremes = stride_keys_for_table(root, keys.extremes, request);
	return keys;
}
