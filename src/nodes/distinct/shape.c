/*
 * shape.c
 *		Finds the ways in which a loose scan of an index gives the rows that a query needs.
 *
 * An index prefix "fixes" a key if rows that the index holds equal in the prefix are equal in the
 * key too. Its groups may be finer than the query's, as those of (a, b) are for DISTINCT b.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"

#include "nodes/distinct/shape.h"

/* A prefix longer than that of any index. */
#define NO_PREFIX (INDEX_MAX_KEYS + 1)

typedef struct PrefixSearch
{
	IndexOptInfo *index;
	int ncolumns;
} PrefixSearch;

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
prefix_fixing_key(IndexOptInfo *index, const QueryKey *key)
{
	PrefixSearch search = {index, 0};

	for (int column = 0; column < index->nkeycolumns; column++)
	{
		if (stride_column_groups_key(index, column, key))
			return column + 1;
	}

	if (find_unfixed_input(key->expr, &search) || contain_volatile_functions(key->expr) ||
		contain_subplans(key->expr))
		return NO_PREFIX;
	return search.ncolumns;
}

static List *
append_shape(List *shapes, LooseShape shape)
{
	return lappend(shapes, memcpy(palloc(sizeof(shape)), &shape, sizeof(shape)));
}

/* One pass for each end of the group that is wanted. min and max ignore NULLs. */
static List *
shapes_for_extremes(PlannerInfo *root, IndexOptInfo *index, List *extremes, int ncolumns)
{
	LooseShape shape = {ncolumns, COUNT_ROWS};
	ListCell *cell;

	foreach(cell, extremes)
	{
		int column = 0;

		while (column < index->nkeycolumns &&
			   stride_column_sorts_key(index, column, lfirst(cell)) == NoMovementScanDirection)
			column++;
		shape.ncolumns =
			Max(shape.ncolumns,
				column < index->nkeycolumns ? column : prefix_fixing_key(index, lfirst(cell)));
	}
	if (shape.ncolumns == NO_PREFIX)
		return NIL;

	foreach(cell, shape.ncolumns < index->nkeycolumns ? extremes : NIL)
	{
		ScanDirection direction = stride_column_sorts_key(index, shape.ncolumns, lfirst(cell));

		if (direction != NoMovementScanDirection && shape.npasses < MAX_PASSES &&
			direction != shape.passes[0].direction)
			shape.passes[shape.npasses++] =
				(LoosePass){direction, NULLS_INCLUDED,
							scan_meets_nulls_first(index, shape.ncolumns, direction) &&
								stride_column_may_be_null(root, index, shape.ncolumns)};
	}
	if (shape.npasses == 0)
		shape.passes[shape.npasses++].direction = ForwardScanDirection;
	return append_shape(NIL, shape);
}

/*
 * Makes a shape take the first rows both with and without a value in the column after its prefix.
 */
static void
set_nulls_apart(IndexOptInfo *index, LooseShape *shape)
{
	LoosePass *first = &shape->passes[0];

	if (scan_meets_nulls_first(index, shape->ncolumns, first->direction))
		first->nulls_apart = true;
	else
	{
		first->nulls = NULLS_EXCLUDED;
		shape->passes[shape->npasses++] = (LoosePass){first->direction, NULLS_ONLY};
	}
}

/* Finds how many columns after the prefix follow "tiebreak". Returns whether that is all of it. */
static bool
follow_tiebreak(PlannerInfo *root, IndexOptInfo *index, List *tiebreak, LooseShape *shape)
{
	ScanDirection direction = shape->passes[0].direction;
	ListCell *cell;

	foreach(cell, tiebreak)
	{
		QueryKey *key = lfirst(cell);
		int column = shape->ncolumns + shape->nranked;

		/* Rows that tie in the keys so far are equal in every column before this one. */
		if (prefix_fixing_key(index, key) <= column)
			continue;
		if (column == index->nkeycolumns ||
			stride_column_sorts_key(index, column, key) != direction)
			return false;
		if (key->clause->nulls_first != scan_meets_nulls_first(index, column, direction) &&
			stride_column_may_be_null(root, index, column))
		{
			if (shape->nranked > 0)
				return false;
			set_nulls_apart(index, shape);
		}
		shape->nranked++;
	}
	return true;
}

/*
 * The shortest prefix whose groups are in the order of "tiebreak"; and any shorter one whose groups
 * follow only its first keys, from which the rows that tie in those are needed too.
 */
static List *
shapes_for_order(PlannerInfo *root, IndexOptInfo *index, DistinctKeys keys, int ncolumns,
				 ScanDirection direction)
{
	List *shapes = NIL;

	for (; ncolumns <= index->nkeycolumns; ncolumns++)
	{
		LooseShape shape = {ncolumns, keys.counting, 0, 1, {{direction}}};
		bool is_whole = follow_tiebreak(root, index, keys.tiebreak, &shape);

		if (!is_whole && shape.counting == COUNT_ROWS)
			shape.counting = COUNT_RANKS;
		if (shape.counting == COUNT_ROWS)
			shape.nranked = 0;
		if (shape.counting == COUNT_ROWS || shape.nranked > 0)
			shapes = append_shape(shapes, shape);
		if (is_whole)
			break;
	}
	return shapes;
}

List *
stride_loose_shapes(PlannerInfo *root, IndexOptInfo *index, DistinctKeys keys)
{
	int ncolumns = 1;
	ListCell *cell;

	foreach(cell, keys.group)
	{
		int needed = prefix_fixing_key(index, lfirst(cell));

		ncolumns = Max(ncolumns, needed);
		if (ncolumns == NO_PREFIX)
			return NIL;
	}
	if (keys.extremes != NIL)
		return shapes_for_extremes(root, index, keys.extremes, ncolumns);
	return list_concat(shapes_for_order(root, index, keys, ncolumns, ForwardScanDirection),
					   shapes_for_order(root, index, keys, ncolumns, BackwardScanDirection));
}
