/*
 * keys.c
 *		Decides which rows a query can do without, and which index prefix groups them.
 *
 * An index prefix "fixes" a key if rows that the index holds equal in the prefix are equal in the
 * key too. Its groups may be finer than the query's, as those of (a, b) are for DISTINCT b.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/planner.h"
#include "nodes/distinct/keys.h"

/* A prefix longer than that of any index. */
#define NO_PREFIX (INDEX_MAX_KEYS + 1)

typedef struct PrefixSearch
{
	IndexOptInfo *index;
	int ncolumns;
} PrefixSearch;

static List *
append_key(List *keys, Node *expr, SortGroupClause *clause)
{
	DistinctKey *key = palloc(sizeof(DistinctKey));

	key->expr = expr;
	key->clause = clause;
	return lappend(keys, key);
}

/* Leaves out clauses that WHERE holds to one value: those have no pathkey. */
static List *
keys_of_clauses(PlannerInfo *root, List *clauses, List *pathkeys)
{
	bool all_vary = list_length(pathkeys) == list_length(clauses);
	List *tlist = root->processed_tlist;
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);

		if (all_vary || make_pathkeys_for_sortclauses(root, list_make1(clause), tlist) != NIL)
			keys = append_key(keys, get_sortgroupclause_expr(clause, tlist), clause);
	}
	return keys;
}

DistinctKeys
stride_keys_of_distinct(PlannerInfo *root)
{
	DistinctKeys keys = {NIL, NIL};

	keys.group = keys_of_clauses(root, planned_distinct_clause(root), root->distinct_pathkeys);
	if (root->parse->hasDistinctOn)
		keys.tiebreak = keys_of_clauses(root, root->parse->sortClause, root->sort_pathkeys);
	return keys;
}

/* An aggregate that declares a sort operator returns the first value in that order. */
static bool
is_min_or_max(Aggref *aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));
	bool result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate->aggfnoid);
	result = OidIsValid(((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop);
	ReleaseSysCache(tuple);
	return result;
}

/* Adds the inputs of aggregates to *keys. Returns true at one that repeated inputs would change. */
static bool
find_counting_aggregate(Node *node, List **keys)
{
	Aggref *aggregate;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Aggref))
		return expression_tree_walker(node, find_counting_aggregate, keys);

	/* min and max without GROUP BY have a better plan of their own. */
	aggregate = (Aggref *) node;
	if (aggregate->aggdistinct == NIL &&
		(*keys == NIL || aggregate->aggstar || !is_min_or_max(aggregate)))
		return true;

	foreach(cell, aggregate->args)
	{
		TargetEntry *argument = lfirst_node(TargetEntry, cell);

		*keys = append_key(
			*keys, (Node *) argument->expr,
			get_sortgroupref_clause_noerr(argument->ressortgroupref, aggregate->aggdistinct));
	}
	if (aggregate->aggfilter != NULL)
		*keys = append_key(*keys, (Node *) aggregate->aggfilter, NULL);
	return false;
}

bool
stride_keys_of_grouping(PlannerInfo *root, List *outputs, Node *having, DistinctKeys *keys)
{
	keys->group = keys_of_clauses(root, planned_group_clause(root), root->group_pathkeys);
	keys->tiebreak = NIL;
	return !find_counting_aggregate((Node *) outputs, &keys->group) &&
		   !find_counting_aggregate(having, &keys->group);
}

static List *
translate_keys(PlannerInfo *root, List *keys, TableRequest request)
{
	List *translated = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		DistinctKey *key = lfirst(cell);

		translated =
			append_key(translated, stride_in_table_terms(root, key->expr, request), key->clause);
	}
	return translated;
}

DistinctKeys
stride_keys_for_table(PlannerInfo *root, DistinctKeys keys, TableRequest request)
{
	return (DistinctKeys){translate_keys(root, keys.group, request),
						  translate_keys(root, keys.tiebreak, request)};
}

/* Whether the index column is the key, and has "opno" for this strategy under its collation. */
static bool
column_compares_key(IndexOptInfo *index, int column, DistinctKey *key, Oid opno, int16 strategy)
{
	Oid type = index->opcintype[column];

	return match_index_to_operand(key->expr, column, index) &&
		   index->indexcollations[column] == exprCollation(key->expr) &&
		   get_opfamily_member(index->opfamily[column], type, type, strategy) == opno;
}

/*
 * Whether values that the column holds equal are identical, so that no function tells them apart.
 */
static bool
equal_means_identical(IndexOptInfo *index, int column)
{
	Oid type = index->opcintype[column];
	Oid function = get_opfamily_proc(index->opfamily[column], type, type, BTEQUALIMAGE_PROC);

	/* bpchar makes the promise, although its equality ignores trailing blanks. */
	return OidIsValid(function) && type != BPCHAROID &&
		   DatumGetBool(OidFunctionCall1Coll(function, index->indexcollations[column],
											 ObjectIdGetDatum(type)));
}

/* Lengthens the prefix to fix each input of an expression. Returns true at one that none fixes. */
static bool
find_unfixed_input(Node *node, PrefixSearch *search)
{
	if (node == NULL)
		return false;

	for (int column = 0; column < search->index->nkeycolumns; column++)
	{
		if (match_index_to_operand(node, column, search->index) &&
			equal_means_identical(search->index, column))
		{
			search->ncolumns = Max(search->ncolumns, column + 1);
			return false;
		}
	}
	return IsA(node, Var) || expression_tree_walker(node, find_unfixed_input, search);
}

/* The length of the shortest prefix that fixes the key, or NO_PREFIX. */
static int
prefix_fixing_key(IndexOptInfo *index, DistinctKey *key)
{
	PrefixSearch search = {index, 0};

	for (int column = 0; key->clause != NULL && column < index->nkeycolumns; column++)
	{
		if (column_compares_key(index, column, key, key->clause->eqop, BTEqualStrategyNumber))
			return column + 1;
	}

	if (find_unfixed_input(key->expr, &search) || contain_volatile_functions(key->expr) ||
		contain_subplans(key->expr))
		return NO_PREFIX;
	return search.ncolumns;
}

static bool
column_orders_key(IndexOptInfo *index, int column, DistinctKey *key, ScanDirection direction)
{
	bool backward = ScanDirectionIsBackward(direction);
	bool descending = index->reverse_sort[column] != backward;
	bool nulls_first = index->nulls_first[column] != backward;

	return key->clause->nulls_first == nulls_first &&
		   column_compares_key(index, column, key, key->clause->sortop,
							   descending ? BTGreaterStrategyNumber : BTLessStrategyNumber);
}

/* Whether the scan meets the rows of each group of the prefix in the order of "tiebreak". */
static bool
groups_are_ordered(IndexOptInfo *index, int ncolumns, List *tiebreak, ScanDirection direction)
{
	int next_column = ncolumns;
	ListCell *cell;

	foreach(cell, tiebreak)
	{
		DistinctKey *key = lfirst(cell);

		/* Rows that tie in the keys so far are equal in every column before next_column. */
		if (prefix_fixing_key(index, key) <= next_column)
			continue;
		if (next_column == index->nkeycolumns ||
			!column_orders_key(index, next_column, key, direction))
			return false;
		next_column++;
	}
	return true;
}

int
stride_prefix_for_keys(IndexOptInfo *index, DistinctKeys keys, ScanDirection direction)
{
	int ncolumns = 1;
	ListCell *cell;

	foreach(cell, keys.group)
	{
		int needed = prefix_fixing_key(index, lfirst(cell));

		if (needed == NO_PREFIX)
			return 0;
		ncolumns = Max(ncolumns, needed);
	}

	for (; ncolumns <= index->nkeycolumns; ncolumns++)
	{
		if (groups_are_ordered(index, ncolumns, keys.tiebreak, direction))
			return ncolumns;
	}
	return 0;
}
