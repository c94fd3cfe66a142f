/*
 * shape.c
 *		Finds the ways in which an index gives rows in a query's order.
 *
 * A key on a column of the prefix may run either way, since it has one value in each group.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"

#include "nodes/ordered/shape.h"
#include "planner/keyset.h"
#include "planner/search_cost.h"

/* The leading keys that are columns of the index. */
static int
find_columns(IndexOptInfo *index, List *keys, MergeKey *found)
{
	int count = 0;

	for (; count < Min(list_length(keys), INDEX_MAX_KEYS); count++)
	{
		const QueryKey *key = list_nth(keys, count);
		ScanDirection direction = NoMovementScanDirection;
		int column = -1;

		while (direction == NoMovementScanDirection && ++column < index->nkeycolumns)
			direction = stride_column_sorts_key(index, column, key);
		if (direction == NoMovementScanDirection)
			break;
		found[count] =
			(MergeKey){column, index->reverse_sort[column] != ScanDirectionIsBackward(direction),
					   key->clause->nulls_first};
	}
	return count;
}

/*
 * Finds how many of the keys each group follows. None, unless its own first column is among them.
 */
static void
follow_keys(PlannerInfo *root, IndexOptInfo *index, int available, OrderedShape *shape)
{
	int next = shape->ncolumns;

	for (; shape->nkeys < available; shape->nkeys++)
	{
		MergeKey key = shape->keys[shape->nkeys];
		ScanDirection direction = key.descending == index->reverse_sort[key.column]
									  ? ForwardScanDirection
									  : BackwardScanDirection;

		if (key.column < next)
			continue;
		if (key.column > next || (next > shape->ncolumns && direction != shape->direction))
			break;
		if (key.nulls_first != scan_meets_nulls_first(index, next, direction))
		{
			bool is_nullable = stride_column_may_be_null(root, index, next);

			if (is_nullable && shape->nkeys > 0)
				break;
			shape->moves_nulls = true;
			shape->null_column = is_nullable ? next : shape->null_column;
		}
		shape->direction = direction;
		next++;
	}
	if (next == shape->ncolumns)
		shape->nkeys = 0;
}

/* Whether the table's conditions look like holding the column to one value. */
static bool
is_pinned(PlannerInfo *root, IndexOptInfo *index, int column)
{
	ListCell *cell;

	foreach(cell, index->rel->baserestrictinfo)
	{
		RestrictInfo *condition = lfirst_node(RestrictInfo, cell);
		Expr *test = condition->clause;
		Node *own = NULL;

		if (IsA(test, NullTest))
			own = (Node *) ((NullTest *) test)->arg;
		else if (is_opclause(test) && list_length(((OpExpr *) test)->args) == 2)
			own = bms_is_empty(condition->right_relids)	 ? get_leftop(test)
				  : bms_is_empty(condition->left_relids) ? get_rightop(test)
														 : NULL;
		if (own != NULL && match_index_to_operand(own, column, index) &&
			stride_is_equality(index, column, test))
			return true;
	}
	return indexcol_is_bool_constant_for_query(root, index, column);
}

List *
stride_ordered_shapes(PlannerInfo *root, IndexOptInfo *index, List *keys)
{
	OrderedShape blank = {.null_column = -1};
	int available = is_usable_btree(index) ? find_columns(index, keys, blank.keys) : 0;
	List *shapes = NIL;

	for (int most = 0; most < available && blank.ncolumns < index->nkeycolumns; blank.ncolumns++)
	{
		OrderedShape shape = blank;

		follow_keys(root, index, available, &shape);
		if (shape.nkeys > most)
		{
			for (int column = 0; column < shape.ncolumns && !shape.is_merged; column++)
				shape.is_merged = !is_pinned(root, index, column);
			shape.has_keyset = stride_keyset_bounds(root, index, -1) != NIL;
			shapes = lappend(shapes, memcpy(palloc(sizeof(shape)), &shape, sizeof(shape)));
			most = shape.nkeys;
		}
	}
	return shapes;
}
