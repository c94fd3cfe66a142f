/*
 * keyset.c
 *		Derives index conditions from a keyset condition that is written with OR.
 *
 * "b < x OR (b = x AND c < y)" implies "(b, c) <= (x, y)". The bound is found a column at a time:
 * the loosest limit that every arm puts on b, then that which the arms that allow "b = x" put on c,
 * and so on. The original stays as a filter, and the table's row estimate has been made already.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat/planner.h"
#include "planner/comparison.h"
#include "planner/keyset.h"
#include "planner/marks.h"
#include "planner/search_cost.h"
#include "planner/switches.h"

/* Derived: a keyset condition has an arm for each column, and perhaps another for its NULLs. */
#define MOST_ARMS (2 * INDEX_MAX_KEYS)

/* Estimated: setting up a bound takes 2 to 4 microseconds, as does rejecting so many rows. */
#define ROWS_PER_BOUND 30

typedef struct Derivation
{
	PlannerInfo *root;
	IndexOptInfo *index;
	int not_null_column;
	int strategy; /* of the bound: "<=" or ">=" */
	int first;	  /* its first column */
	List *found;  /* a Comparison for each column so far, which the row is now taken to equal */
} Derivation;

/* The arguments of an AND or an OR. A list of conditions counts as the former. */
static List *
arms_of(Node *condition)
{
	if (IsA(condition, List))
		return (List *) condition;
	return is_andclause(condition) || is_orclause(condition) ? ((BoolExpr *) condition)->args : NIL;
}

/* Whether the condition cannot hold of a row that equals the limits found so far. */
static bool
is_ruled_out(const Derivation *derivation, Node *condition)
{
	ListCell *cell;

	check_stack_depth();
	if (arms_of(condition) != NIL)
	{
		foreach(cell, arms_of(condition))
		{
			if (is_ruled_out(derivation, lfirst(cell)) != is_orclause(condition))
				return !is_orclause(condition);
		}
		return is_orclause(condition);
	}
	if (IsA(condition, NullTest))
		return derivation->not_null_column >= 0 && !((NullTest *) condition)->argisrow &&
			   ((NullTest *) condition)->nulltesttype == IS_NULL &&
			   match_index_to_operand((Node *) ((NullTest *) condition)->arg,
									  derivation->not_null_column, derivation->index);

	foreach(cell, derivation->found)
	{
		Comparison limit;

		if (stride_read_comparison(derivation->root, derivation->index,
								   derivation->first + foreach_current_index(cell), condition,
								   &limit) &&
			(limit.strategy == BTLessStrategyNumber || limit.strategy == BTGreaterStrategyNumber) &&
			equal(limit.value, ((Comparison *) lfirst(cell))->value))
			return true;
	}
	return false;
}

/* Drivers send one value as several parameters, which a generic plan cannot know to be equal. */
static bool
loosen(const Derivation *derivation, int column, Comparison *limit, const Comparison *other)
{
	Oid type = exprType((Node *) limit->value);
	MinMaxExpr *loosest;

	if (other->strategy != BTEqualStrategyNumber)
		limit->strategy = other->strategy;
	if (equal(limit->value, other->value))
		return true;
	if (type != exprType((Node *) other->value) ||
		lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf !=
			derivation->index->opfamily[column])
		return false;

	loosest = makeNode(MinMaxExpr);
	loosest->minmaxtype = type;
	loosest->minmaxcollid = loosest->inputcollid = derivation->index->indexcollations[column];
	loosest->op = derivation->strategy < BTEqualStrategyNumber ? IS_GREATEST : IS_LEAST;
	loosest->args = list_make2(limit->value, other->value);
	loosest->location = -1;
	limit->value = (Expr *) loosest;
	return true;
}

/* Finds a value that the column cannot be beyond, if the condition holds. */
static bool
find_limit(const Derivation *derivation, Node *condition, int column, Comparison *limit)
{
	bool found = false;
	ListCell *cell;

	check_stack_depth();
	if (arms_of(condition) == NIL)
		return stride_read_comparison(derivation->root, derivation->index, column, condition,
									  limit) &&
			   (limit->strategy == BTEqualStrategyNumber ||
				(limit->strategy < BTEqualStrategyNumber) ==
					(derivation->strategy < BTEqualStrategyNumber));

	if (is_orclause(condition) && list_length(arms_of(condition)) > MOST_ARMS)
		return false;
	foreach(cell, arms_of(condition))
	{
		Comparison own;

		if (!is_orclause(condition))
		{
			if (find_limit(derivation, lfirst(cell), column, limit))
				return true;
		}
		else if (!is_ruled_out(derivation, lfirst(cell)))
		{
			if (!find_limit(derivation, lfirst(cell), column, &own) ||
				(found && !loosen(derivation, column, limit, &own)))
				return false;
			if (!found)
				*limit = own;
			found = true;
		}
	}
	return found;
}

/* Compares the columns "from" to "to" - 1 with their limits. NULL if the family has no such
 * operator. */
static Expr *
make_comparison(const Derivation *derivation, int from, int to, int strategy)
{
	IndexOptInfo *index = derivation->index;
	RowCompareExpr *row = makeNode(RowCompareExpr);

	set_row_comparison(row, strategy);
	for (int column = from; column < to; column++)
	{
		const Comparison *limit = list_nth(derivation->found, column - derivation->first);
		Oid opno = get_opfamily_member(index->opfamily[column], index->opcintype[column],
									   limit->type, (int16) strategy);

		if (!OidIsValid(opno) ||
			!OidIsValid(get_opfamily_proc(index->opfamily[column], index->opcintype[column],
										  limit->type, BTORDER_PROC)))
			return NULL;
		row->opnos = lappend_oid(row->opnos, opno);
		row->opfamilies = lappend_oid(row->opfamilies, index->opfamily[column]);
		row->inputcollids = lappend_oid(row->inputcollids, index->indexcollations[column]);
		row->largs =
			lappend(row->largs, list_nth_node(TargetEntry, index->indextlist, column)->expr);
		row->rargs = lappend(row->rargs, limit->value);
	}
	if (list_length(row->opnos) > 1)
		return (Expr *) row;
	return make_opclause(linitial_oid(row->opnos), BOOLOID, false, linitial(row->largs),
						 linitial(row->rargs), InvalidOid, linitial_oid(row->inputcollids));
}

static int
next_column(const Derivation *derivation)
{
	return derivation->first + list_length(derivation->found);
}

/* Adds the limits that the ORs put on further columns, for as long as they are on the same side. */
static void
extend(Derivation *derivation, List *disjunctions)
{
	Comparison limit;

	while (next_column(derivation) < derivation->index->nkeycolumns &&
		   find_limit(derivation, (Node *) disjunctions, next_column(derivation), &limit))
		derivation->found =
			lappend(derivation->found, memcpy(palloc(sizeof(limit)), &limit, sizeof(limit)));
}

/* The first limit comes from one of the table's conditions, and later ones from its ORs. */
static bool
find_limits(Derivation *derivation, Node *leading, List *disjunctions)
{
	Comparison limit;

	derivation->found = NIL;
	if (!find_limit(derivation, leading, derivation->first, &limit) ||
		limit.strategy == BTEqualStrategyNumber)
		return false;
	derivation->found = list_make1(memcpy(palloc(sizeof(limit)), &limit, sizeof(limit)));
	extend(derivation, disjunctions);
	return true;
}

/* There is no bound if the planner can use the leading condition just as well. */
static Expr *
derive_bound(Derivation derivation, Node *leading, List *disjunctions)
{
	if (!find_limits(&derivation, leading, disjunctions) ||
		(!is_orclause(leading) && list_length(derivation.found) == 1))
		return NULL;
	return make_comparison(&derivation, derivation.first, next_column(&derivation),
						   derivation.strategy);
}

/* Whether the planner will already count on a plain limit of this column, on this side. */
static bool
has_plain_limit(const Derivation *derivation)
{
	ListCell *cell;

	foreach(cell, derivation->index->rel->baserestrictinfo)
	{
		Node *condition = (Node *) lfirst_node(RestrictInfo, cell)->clause;
		Comparison limit;

		if (is_opclause(condition) && find_limit(derivation, condition, derivation->first, &limit))
			return true;
	}
	return false;
}

/* The bound on the leftmost column that has one. Any other would only repeat part of it. */
static RestrictInfo *
leftmost_bound(Derivation derivation, List *disjunctions)
{
	RelOptInfo *table = derivation.index->rel;
	ListCell *cell;

	for (; derivation.first < derivation.index->nkeycolumns; derivation.first++)
	{
		foreach(cell, table->baserestrictinfo)
		{
			Expr *bound = derive_bound(derivation, (Node *) lfirst_node(RestrictInfo, cell)->clause,
									   disjunctions);
			RestrictInfo *condition;

			if (bound == NULL)
				continue;
			condition = stride_derived_condition(derivation.root, table, bound);

			/* The planner sees that two plain limits overlap, but not that a row's does. */
			if (IsA(bound, RowCompareExpr) && has_plain_limit(&derivation))
				condition->norm_selec = 1;
			return condition;
		}
	}
	return NULL;
}

List *
stride_keyset_bounds(PlannerInfo *root, IndexOptInfo *index, int not_null_column)
{
	static const int strategies[] = {BTLessEqualStrategyNumber, BTGreaterEqualStrategyNumber};
	List *disjunctions = stride_disjunctions_of(index->rel);
	List *bounds = NIL;

	if (disjunctions == NIL || !is_usable_btree(index))
		return NIL;

	for (size_t i = 0; i < lengthof(strategies); i++)
	{
		RestrictInfo *bound =
			leftmost_bound((Derivation){root, index, not_null_column, strategies[i]}, disjunctions);

		if (bound != NULL && stride_consult_switch(root, SWITCH_ORDERED_SCAN))
			bounds = lappend(bounds, bound);
	}
	return bounds;
}

/* The side on which a bound on this column tells a scan where to start. */
static int
starting_strategy(const IndexOptInfo *index, int column, ScanDirection direction)
{
	return index->reverse_sort[column] == ScanDirectionIsBackward(direction)
			   ? BTGreaterEqualStrategyNumber
			   : BTLessEqualStrategyNumber;
}

static bool
find_halves(Derivation derivation, ScanDirection direction, Node *leading, List *disjunctions,
			List **halves)
{
	int strategy = derivation.strategy;
	int turn;

	if (!find_limits(&derivation, leading, disjunctions))
		return false;
	turn = next_column(&derivation);
	derivation.strategy = BTMaxStrategyNumber + 1 - strategy;
	extend(&derivation, disjunctions);
	if (next_column(&derivation) == turn)
		return false;

	halves[0] = list_make1(
		make_comparison(&derivation, turn, next_column(&derivation), derivation.strategy));
	for (int column = derivation.first; column < turn; column++)
	{
		if (starting_strategy(derivation.index, column, direction) != strategy)
			return false;
		halves[0] = lappend(
			halves[0], make_comparison(&derivation, column, column + 1, BTEqualStrategyNumber));
	}
	halves[1] = list_make1(make_comparison(
		&derivation, derivation.first, turn,
		strategy == BTLessEqualStrategyNumber ? BTLessStrategyNumber : BTGreaterStrategyNumber));
	return !list_member_ptr(halves[0], NULL) && linitial(halves[1]) != NULL;
}

bool
stride_keyset_halves(PlannerInfo *root, IndexOptInfo *index, int column, ScanDirection direction,
					 List **halves)
{
	Derivation derivation = {root, index, -1, starting_strategy(index, column, direction), column};
	List *disjunctions = stride_disjunctions_of(index->rel);
	ListCell *cell;

	foreach(cell, disjunctions != NIL ? index->rel->baserestrictinfo : NIL)
	{
		if (find_halves(derivation, direction, (Node *) lfirst_node(RestrictInfo, cell)->clause,
						disjunctions, halves))
			return true;
	}
	return false;
}

static IndexClause *
make_index_clause(IndexOptInfo *index, RestrictInfo *bound)
{
	IndexClause *clause = makeNode(IndexClause);
	RowCompareExpr *row =
		IsA(bound->clause, RowCompareExpr) ? (RowCompareExpr *) bound->clause : NULL;
	Node *first = row != NULL ? linitial(row->largs) : get_leftop(bound->clause);

	/* A column may be in the index twice, but the bound has this very one's expression. */
	while (first != (Node *) list_nth_node(TargetEntry, index->indextlist, clause->indexcol)->expr)
		clause->indexcol++;
	for (int i = 0; row != NULL && i < list_length(row->largs); i++)
		clause->indexcols = lappend_int(clause->indexcols, clause->indexcol + i);
	clause->rinfo = bound;
	clause->indexquals = list_make1(bound);
	return clause;
}

static Oid
index_to_mark(PlannerInfo *root, const IndexOptInfo *index)
{
	bool is_one_of_many = IS_OTHER_REL(index->rel) &&
						  get_rel_relispartition(planner_rt_fetch(index->rel->relid, root)->relid);

	return is_one_of_many ? InvalidOid : index->indexoid;
}

/*
 * Every partition's scan sets up its bound, but one on a range key cuts into a single partition,
 * and spares half of its rows on average.
 */
static bool
repays_setting_up(PlannerInfo *root, const IndexPath *scan, int column)
{
	RelOptInfo *rel = scan->path.parent;
	AppendRelInfo *link;
	RelOptInfo *parent;
	Node *key;

	if (rel->reloptkind != RELOPT_OTHER_MEMBER_REL)
		return true;
	link = root->append_rel_array[rel->relid];
	parent = root->simple_rel_array[link->parent_relid];
	if (parent->part_scheme == NULL || parent->part_scheme->strategy != PARTITION_STRATEGY_RANGE)
		return true;

	key = adjust_appendrel_attrs(root, linitial(parent->partexprs[0]), 1, &link);
	return !match_index_to_operand(key, column, scan->indexinfo) ||
		   scan->indexselectivity * rel->tuples / 2 >=
			   ROWS_PER_BOUND * (bms_num_members(parent->live_parts) - 1);
}

/* The prices stay. So the planner chooses as it would have, and the scan can only read less. */
void
stride_add_keyset_bounds(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *path_cell;
	ListCell *cell;

	foreach(path_cell,
			rel->indexlist != NIL && stride_disjunctions_of(rel) != NIL ? rel->pathlist : NIL)
	{
		IndexPath *scan = lfirst(path_cell);

		foreach(cell, IsA(scan, IndexPath) ? stride_keyset_bounds(root, scan->indexinfo, -1) : NIL)
		{
			IndexClause *bound = make_index_clause(scan->indexinfo, lfirst(cell));

			if (!restriction_is_securely_promotable(bound->rinfo, rel) ||
				!repays_setting_up(root, scan, bound->indexcol))
				continue;
			scan->indexclauses = stride_with_index_clause(scan->indexclauses, bound);
			root->glob->invalItems = stride_mark_plan(root->glob->invalItems, COUNTER_KEYSET_SCANS,
													  index_to_mark(root, scan->indexinfo));
		}
	}
}
