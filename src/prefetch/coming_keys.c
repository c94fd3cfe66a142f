/*
 * coming_keys.c
 *		The keys of rows that are in their table, and have yet to be indexed or checked.
 *
 * They serve only for prefetching, so reading them has no effect: no expression is evaluated, no
 * value detoasted and no hint set.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "prefetch/coming_keys.h"

/* The pin keeps the rows in place once the lock is gone. */
static int
find_rows(TransactionId writer, Buffer buffer, OffsetNumber *offset, HeapTupleData *rows, int limit)
{
	Page page = BufferGetPage(buffer);
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	while (*offset < PageGetMaxOffsetNumber(page) && count < limit)
	{
		ItemId id;
		HeapTupleHeader header;

		(*offset)++;
		id = PageGetItemId(page, *offset);
		if (!ItemIdIsNormal(id))
			continue;
		header = (HeapTupleHeader) PageGetItem(page, id);
		if (HeapTupleHeaderGetRawXmin(header) == writer)
			rows[count++] = (HeapTupleData){.t_len = ItemIdGetLength(id), .t_data = header};
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return count;
}

static bool
read_key(const KeySource *source, HeapTuple row, KeyValue *values)
{
	TupleDesc descriptor = RelationGetDescr(source->table);

	for (int i = 0; i < source->ncolumns; i++)
	{
		bool isnull;
		Datum datum = heap_getattr(row, source->columns[i], descriptor, &isnull);

		if (isnull)
			value_set_null(&values[i]);
		else if (kind_is_varlena(source->comparators[i]->argument_kind) &&
				 !varlena_is_plain(DatumGetPointer(datum)))
			return false;
		else
			value_set_datum(&values[i], source->comparators[i], datum);
	}
	return true;
}

void
stride_read_coming_keys(const KeySource *source, Buffer buffer, OffsetNumber *offset, int limit,
						ComingKeys *coming)
{
	HeapTupleData rows[DESCENTS_AT_ONCE];

	coming->nrows = find_rows(source->writer, buffer, offset, rows, Min(limit, DESCENTS_AT_ONCE));
	coming->count = 0;
	for (int i = 0; i < coming->nrows; i++)
	{
		KeyValue *values = coming->values[coming->count];

		if (read_key(source, &rows[i], values))
			coming->keys[coming->count++] = (SearchKey){source->ncolumns, source->after, values};
	}
}
