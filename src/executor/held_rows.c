/*
 * held_rows.c
 *		Copies of a nested loop's outer rows, with only the columns that it reads.
 *
 * They come back in a virtual slot, which an expression accepts in place of any other kind.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"

#include "executor/held_rows.h"

/* Derived: a table keeps nearly all its rows under this size, by toasting. */
#define WIDEST_ROW TOAST_TUPLE_THRESHOLD

typedef struct HeldColumn
{
	int index; /* in the slot */
	int16 length;
	bool by_value;
} HeldColumn;

struct HeldRows
{
	TupleTableSlot *slot;
	NullableDatum *values; /* row by row */
	int nread;			   /* leading columns of the slot that cover ours */
	int ncolumns;
	HeldColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

static bool
note_outer_columns(Node *node, Bitmapset **columns)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) && ((Var *) node)->varno == OUTER_VAR)
		*columns = bms_add_member(*columns, ((Var *) node)->varattno);
	return expression_tree_walker(node, note_outer_columns, columns);
}

static Bitmapset *
outer_columns(const NestLoop *plan)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	note_outer_columns((Node *) plan->join.plan.targetlist, &columns);
	note_outer_columns((Node *) plan->join.plan.qual, &columns);
	note_outer_columns((Node *) plan->join.joinqual, &columns);
	foreach(cell, plan->nestParams)
		note_outer_columns((Node *) lfirst_node(NestLoopParam, cell)->paramval, &columns);
	return columns;
}

HeldRows *
stride_held_rows_create(NestLoopState *join, int capacity)
{
	TupleDesc descriptor = ExecGetResultType(outerPlanState(join));
	Bitmapset *columns = outer_columns((NestLoop *) join->js.ps.plan);
	HeldRows *rows =
		palloc0(offsetof(HeldRows, columns) + bms_num_members(columns) * sizeof(HeldColumn));

	for (int number = -1; (number = bms_next_member(columns, number)) >= 0;)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, number - 1);

		rows->columns[rows->ncolumns++] =
			(HeldColumn){number - 1, attribute->attlen, attribute->attbyval};
		rows->nread = number;
	}
	rows->values = palloc(sizeof(NullableDatum) * capacity * rows->ncolumns);
	rows->slot = ExecInitNullTupleSlot(join->js.ps.state, descriptor, &TTSOpsVirtual);
	return rows;
}

bool
stride_row_is_wide(const HeldRows *rows, TupleTableSlot *row)
{
	Size size = 0;

	slot_getsomeattrs(row, rows->nread);
	for (int i = 0; i < rows->ncolumns; i++)
	{
		const HeldColumn *column = &rows->columns[i];
		Datum value = row->tts_values[column->index];

		if (column->by_value || row->tts_isnull[column->index])
			continue;
		if (column->length == -1 && VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(value)))
			return true;
		size += datumGetSize(value, false, column->length);
	}
	return size > WIDEST_ROW;
}

void
stride_hold_row(HeldRows *rows, int number, TupleTableSlot *row, MemoryContext context)
{
	NullableDatum *values = rows->values + (Size) number * rows->ncolumns;

	slot_getsomeattrs(row, rows->nread);
	for (int i = 0; i < rows->ncolumns; i++)
	{
		const HeldColumn *column = &rows->columns[i];
		MemoryContext caller;

		values[i].value = row->tts_values[column->index];
		values[i].isnull = row->tts_isnull[column->index];
		if (column->by_value || values[i].isnull || context == NULL)
			continue;
		caller = MemoryContextSwitchTo(context);
		values[i].value = datumCopy(values[i].value, false, column->length);
		MemoryContextSwitchTo(caller);
	}
}

TupleTableSlot *
stride_held_row(HeldRows *rows, int number)
{
	const NullableDatum *values = rows->values + (Size) number * rows->ncolumns;

	for (int i = 0; i < rows->ncolumns; i++)
	{
		rows->slot->tts_values[rows->columns[i].index] = values[i].value;
		rows->slot->tts_isnull[rows->columns[i].index] = values[i].isnull;
	}
	return rows->slot;
}
