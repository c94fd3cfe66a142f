/*
 * layout.c
 *		An index's key columns.
 *
 * Each scan describes its index afresh. That takes less time than finding a cached description,
 * and leaves nothing to invalidate. One that is suspended must go with the index's relcache entry.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "utils/rel.h"

#include "key/layout.h"

static uint8
alignment_in_bytes(char typalign)
{
	switch (typalign)
	{
		case TYPALIGN_CHAR:
			return 1;
		case TYPALIGN_SHORT:
			return ALIGNOF_SHORT;
		case TYPALIGN_INT:
			return ALIGNOF_INT;
		default:
			return ALIGNOF_DOUBLE;
	}
}

void
stride_layout_init(KeyLayout *layout, Relation index, KeyColumn *columns)
{
	int offset = IndexInfoFindDataOffset(0);

	*layout = (KeyLayout){.index = index,
						  .ncolumns = IndexRelationGetNumberOfKeyAttributes(index),
						  .columns = columns};

	for (int i = 0; i < layout->ncolumns; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(index), i);
		KeyColumn *column = &columns[i];

		stride_comparator_init(&column->comparator, index_getprocinfo(index, i + 1, BTORDER_PROC),
							   index->rd_indcollation[i], index->rd_opcintype[i]);
		column->length = attribute->attlen;
		column->alignment = alignment_in_bytes(attribute->attalign);
		column->by_value = attribute->attbyval;
		column->order_sign = (index->rd_indoption[i] & INDOPTION_DESC) ? -1 : 1;
		column->null_sign = (index->rd_indoption[i] & INDOPTION_NULLS_FIRST) ? -1 : 1;

		column->fixed_offset = -1;
		if (offset < 0 || column->length < 0 || offset + column->length > BLCKSZ / 2)
			offset = -1;
		else
		{
			column->fixed_offset = (int16) TYPEALIGN(column->alignment, offset);
			offset = column->fixed_offset + column->length;
		}

		layout->nknown += layout->nknown == i && column->comparator.column_kind != KEY_OPAQUE;
		layout->nfixed += layout->nfixed == i && column->comparator.fixed_order;
		layout->nsound += layout->nsound == i && column->comparator.fault == COLLATION_SOUND;
	}
}

void
stride_report_corrupt_tuple(const KeyLayout *layout)
{
	ereport(
		ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
		errmsg("index \"%s\" contains a corrupted tuple", RelationGetRelationName(layout->index)),
		errhint("Please REINDEX it."));
}
