/*
 * delivered.c
 *		Remembers how far a plan's sorted rows have got, so that another plan can take over.
 *
 * Whatever sorts before the last row is done with. The two plans may order its ties differently, so
 * those are told apart by their contents: rows that look the same are interchangeable. Since the
 * other plan is seldom needed, rows are only copied until then, or until memory runs short.
 *
 * An index that is out of order gives rows that are not sorted after all. So "the last" is the
 * greatest, lest a row come twice; and unique rows are looked up one by one, lest a group be lost.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "nodes/common/delivered.h"

struct DeliveredRows
{
	EState *estate;
	TupleDesc columns;
	List *order;
	bool is_unique;
	List *telling;

	MemoryContext context; /* of the next two */
	List *rows; /* MinimalTuples: the last ones, with at least all ties of the very last */
	HTAB *ties; /* of those rows, once the other plan has begun */
	Size bytes;
	bool is_sorted;
	MinimalTuple floor; /* if unique: the row in the list before which others were dropped */
	int64 others;		/* delivered rows that are not in the list, nor yet met again */

	/* Made when first needed. */
	SortSupport keys;
	TupleTableSlot *last;
	TupleTableSlot *scratch;
};

typedef struct TiesWithHash
{
	uint32 hash;
	List *rows;
} TiesWithHash;

DeliveredRows *
stride_delivered_create(EState *estate, TupleDesc columns, List *order, bool is_unique,
						List *telling)
{
	DeliveredRows *delivered = palloc(sizeof(DeliveredRows));

	*delivered = (DeliveredRows){estate, columns, order, is_unique, telling};
	delivered->context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_stride guard", ALLOCSET_DEFAULT_SIZES);
	return delivered;
}

void
stride_delivered_forget(DeliveredRows *delivered)
{
	MemoryContextReset(delivered->context);
	delivered->rows = NIL;
	delivered->ties = NULL;
	delivered->bytes = 0;
	delivered->is_sorted = false;
	delivered->floor = NULL;
	delivered->others = 0;
}

static void
prepare_comparison(DeliveredRows *delivered)
{
	EState *estate = delivered->estate;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	List *order = delivered->order;

	delivered->last = ExecInitExtraTupleSlot(estate, delivered->columns, &TTSOpsMinimalTuple);
	delivered->scratch = ExecInitExtraTupleSlot(estate, delivered->columns, &TTSOpsMinimalTuple);
	delivered->keys = palloc0(list_length(linitial(order)) * sizeof(SortSupportData));
	for (int i = 0; i < list_length(linitial(order)); i++)
	{
		SortSupport key = &delivered->keys[i];

		key->ssup_cxt = CurrentMemoryContext;
		key->ssup_attno = (AttrNumber) list_nth_int(linitial(order), i);
		key->ssup_collation = list_nth_oid(lthird(order), i);
		key->ssup_nulls_first = list_nth_int(lfourth(order), i);
		PrepareSortSupportFromOrderingOp(list_nth_oid(lsecond(order), i), key);
	}
	MemoryContextSwitchTo(caller);
}

static int
compare_with_last(DeliveredRows *delivered, TupleTableSlot *row)
{
	int order = 0;

	for (int i = 0; order == 0 && i < list_length(linitial(delivered->order)); i++)
	{
		SortSupport key = &delivered->keys[i];
		bool is_null;
		bool last_is_null;
		Datum value = slot_getattr(row, key->ssup_attno, &is_null);
		Datum last = slot_getattr(delivered->last, key->ssup_attno, &last_is_null);

		order = ApplySortComparator(value, is_null, last, last_is_null, key);
	}
	return order;
}

static TupleTableSlot *
in_scratch(DeliveredRows *delivered, MinimalTuple row)
{
	return ExecStoreMinimalTuple(row, delivered->scratch, false);
}

static int
compare_with(DeliveredRows *delivered, TupleTableSlot *row, MinimalTuple other)
{
	ExecStoreMinimalTuple(other, delivered->last, false);
	return compare_with_last(delivered, row);
}

static int
compare_cells(const void *a, const void *b, void *delivered)
{
	return compare_with(delivered, in_scratch(delivered, lfirst((const ListCell *) a)),
						lfirst((const ListCell *) b));
}

/* Returns whether they were in order already. */
static bool
sort_rows(DeliveredRows *delivered)
{
	ListCell *cells = list_head(delivered->rows);
	int count = list_length(delivered->rows);
	int nsorted = 1;

	if (delivered->last == NULL)
		prepare_comparison(delivered);
	while (nsorted < count && compare_cells(&cells[nsorted - 1], &cells[nsorted], delivered) <= 0)
		nsorted++;
	if (nsorted < count)
		qsort_arg(cells, count, sizeof(ListCell), compare_cells, delivered);
	delivered->is_sorted = true;
	return nsorted == count;
}

static void
keep_only_ties(DeliveredRows *delivered)
{
	int first = list_length(delivered->rows) - 1;

	Assert(delivered->is_sorted);
	ExecStoreMinimalTuple(llast(delivered->rows), delivered->last, false);
	while (first > 0 && !delivered->is_unique &&
		   compare_with_last(delivered,
							 in_scratch(delivered, list_nth(delivered->rows, first - 1))) == 0)
		first--;

	for (int i = 0; i < first; i++)
	{
		delivered->bytes -= GetMemoryChunkSpace(list_nth(delivered->rows, i)) + sizeof(ListCell);
		pfree(list_nth(delivered->rows, i));
	}
	delivered->rows = list_delete_first_n(delivered->rows, first);
	delivered->others += first;
}

bool
stride_delivered_add(DeliveredRows *delivered, TupleTableSlot *row, int64 unseen)
{
	MemoryContext caller = MemoryContextSwitchTo(delivered->context);
	MinimalTuple copy = ExecCopySlotMinimalTuple(row);
	Size room = (Size) work_mem * 1024;

	delivered->rows = lappend(delivered->rows, copy);
	delivered->bytes += GetMemoryChunkSpace(copy) + sizeof(ListCell);
	delivered->others += unseen;
	delivered->is_sorted = false;
	MemoryContextSwitchTo(caller);
	if (likely(delivered->bytes <= room))
		return true;
	if (!sort_rows(delivered))
		return false;
	keep_only_ties(delivered);
	delivered->floor = llast(delivered->rows);
	return delivered->bytes <= room / 2;
}

/* A value that is passed by value may have anything in the bits that its type does not use. */
static Datum
column_value(Form_pg_attribute column, TupleTableSlot *row)
{
	Datum value = row->tts_values[column->attnum - 1];
	Datum stored = 0;

	if (!column->attbyval)
		return value;
	store_att_byval(&stored, value, column->attlen);
	return fetch_att(&stored, true, column->attlen);
}

static uint32
hash_row(const DeliveredRows *delivered, TupleTableSlot *row)
{
	uint32 hash = 0;
	ListCell *cell;

	slot_getallattrs(row);
	foreach(cell, delivered->telling)
	{
		int i = lfirst_int(cell);
		Form_pg_attribute column = TupleDescAttr(delivered->columns, i);

		if (!row->tts_isnull[i])
			hash = hash_combine(hash, datum_image_hash(column_value(column, row), column->attbyval,
													   column->attlen));
	}
	return hash;
}

static bool
rows_look_alike(const DeliveredRows *delivered, TupleTableSlot *a, TupleTableSlot *b)
{
	ListCell *cell;

	slot_getallattrs(a);
	slot_getallattrs(b);
	foreach(cell, delivered->telling)
	{
		int i = lfirst_int(cell);
		Form_pg_attribute column = TupleDescAttr(delivered->columns, i);

		if (a->tts_isnull[i] != b->tts_isnull[i] ||
			(!a->tts_isnull[i] && !datum_image_eq(column_value(column, a), column_value(column, b),
												  column->attbyval, column->attlen)))
			return false;
	}
	return true;
}

static void
hash_ties(DeliveredRows *delivered)
{
	HASHCTL control = {
		.keysize = sizeof(uint32), .entrysize = sizeof(TiesWithHash), .hcxt = delivered->context};
	MemoryContext caller = MemoryContextSwitchTo(delivered->context);
	ListCell *cell;

	keep_only_ties(delivered);
	delivered->ties = hash_create("pg_stride ties", list_length(delivered->rows), &control,
								  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach(cell, delivered->rows)
	{
		uint32 hash = hash_row(delivered, in_scratch(delivered, lfirst(cell)));
		bool found;
		TiesWithHash *ties = hash_search(delivered->ties, &hash, HASH_ENTER, &found);

		ties->rows = lappend(found ? ties->rows : NIL, lfirst(cell));
	}
	MemoryContextSwitchTo(caller);
}

/* Each remembered tie answers for one row. */
static bool
strike_off_tie(DeliveredRows *delivered, TupleTableSlot *row)
{
	uint32 hash = hash_row(delivered, row);
	TiesWithHash *ties = hash_search(delivered->ties, &hash, HASH_FIND, NULL);

	for (int i = ties != NULL ? list_length(ties->rows) - 1 : -1; i >= 0; i--)
	{
		if (rows_look_alike(delivered, row, in_scratch(delivered, list_nth(ties->rows, i))))
		{
			ties->rows = list_delete_nth_cell(ties->rows, i);
			return true;
		}
	}
	return false;
}

static bool
has_unique_row(DeliveredRows *delivered, TupleTableSlot *row)
{
	int low = 0;
	int high = list_length(delivered->rows);

	if (delivered->floor != NULL && compare_with(delivered, row, delivered->floor) < 0)
		return true;
	while (low < high)
	{
		int middle = low + (high - low) / 2;
		int order = compare_with(delivered, row, list_nth(delivered->rows, middle));

		if (order == 0)
			return true;
		low = order > 0 ? middle + 1 : low;
		high = order < 0 ? middle : high;
	}
	return false;
}

bool
stride_delivered_covers(DeliveredRows *delivered, TupleTableSlot *row)
{
	int order;

	if (delivered->rows == NIL)
		return false;
	if (!delivered->is_sorted)
		sort_rows(delivered);
	if (delivered->is_unique)
		return has_unique_row(delivered, row);
	if (delivered->ties == NULL)
		hash_ties(delivered);

	order = compare_with_last(delivered, row);
	if (order != 0)
	{
		delivered->others -= order < 0;
		return order < 0;
	}

	/* Some ties may have gone unseen. Nobody knows which, so any will do. */
	return strike_off_tie(delivered, row) || delivered->others-- > 0;
}
