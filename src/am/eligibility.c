/*
 * eligibility.c
 *		Which indexes our engine may scan, and skip through.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/pg_am.h"

#include "am/eligibility.h"
#include "am/routine.h"
#include "bounds/preprocess.h"
#include "compat/btree.h"

Fallback
stride_reason_not_to_attach(Relation index)
{
	if (index_is_attached(index))
		return FALLBACK_NONE;
	if (index->rd_rel->relkind != RELKIND_INDEX || index->rd_rel->relam != BTREE_AM_OID)
		return FALLBACK_NOT_BTREE;
	if (IsSystemRelation(index))
		return FALLBACK_SYSTEM_INDEX;
	return stride_has_stock_routine(index) ? FALLBACK_NONE : FALLBACK_OTHER_EXTENSION;
}

Fallback
stride_index_fallback(Relation index)
{
	Fallback fallback = stride_reason_not_to_attach(index);
	bool heap_tids_break_ties;
	bool deduplicates;

	if (fallback != FALLBACK_NONE)
		return fallback;
	if (old_snapshots_expire())
		return FALLBACK_OLD_SNAPSHOT_THRESHOLD;
	_bt_metaversion(index, &heap_tids_break_ties, &deduplicates);
	return heap_tids_break_ties ? FALLBACK_NONE : FALLBACK_OLD_FORMAT;
}

Skipping
stride_index_skipping(Relation index, int ncolumns)
{
	KeyColumn columns[INDEX_MAX_KEYS];
	KeyLayout layout;

	if (stride_index_fallback(index) != FALLBACK_NONE)
		return SKIPPING_NONE;
	stride_layout_init(&layout, index, columns);
	if (stride_known_disorder(&layout, ncolumns) != FALLBACK_NONE)
		return SKIPPING_NONE;
	return ncolumns <= layout.nfixed ? SKIPPING_TRUSTED : SKIPPING_WATCHED;
}
