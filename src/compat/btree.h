/*
 * btree.h
 *		Differences between majors in B-trees and their statistics.
 */
#ifndef STRIDE_COMPAT_BTREE_H
#define STRIDE_COMPAT_BTREE_H

#include "access/amapi.h"
#include "access/nbtree.h"
#include "access/relscan.h"
#include "pgstat.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* Needs no catalog. From 19 the handler returns a constant, which must not be freed. */
static inline void
copy_btree_routine(IndexAmRoutine *copy)
{
	const IndexAmRoutine *routine = GetIndexAmRoutine(F_BTHANDLER);

	memcpy(copy, routine, sizeof(IndexAmRoutine));
#if PG_VERSION_NUM < 190000
	pfree(unconstify(IndexAmRoutine *, routine));
#endif
}

/* Pins and share-locks the root, or returns InvalidBuffer for an index that has none yet. */
static inline Buffer
lock_root_page(Relation index)
{
#if PG_VERSION_NUM >= 160000
	return _bt_getroot(index, NULL, BT_READ);
#else
	return _bt_getroot(index, BT_READ);
#endif
}

/* Stock's descent. Leaves the leaf share-locked, if the index has one. */
static inline BTStack
search_with_stack(Relation index, BTScanInsert key, Buffer *leaf)
{
#if PG_VERSION_NUM >= 170000
	return _bt_search(index, NULL, key, leaf, BT_READ);
#elif PG_VERSION_NUM >= 160000
	return _bt_search(index, NULL, key, leaf, BT_READ, NULL);
#else
	return _bt_search(index, key, leaf, BT_READ, NULL);
#endif
}

static inline Size
largest_leaf_tuple(Page page)
{
#if PG_VERSION_NUM >= 180000
	return BTMaxItemSize;
#else
	return BTMaxItemSize(page);
#endif
}

/* Counts one descent in idx_scan and in EXPLAIN's "Index Searches". */
static inline void
count_index_search(IndexScanDesc scan)
{
	pgstat_count_index_scan(scan->indexRelation);
#if PG_VERSION_NUM >= 180000
	if (scan->instrument)
		scan->instrument->nsearches++;
#endif
}

/* Before 17, idx_scan also counts a scan that needs no descent: a futile one, or a latecomer. */
static inline void
count_futile_search(IndexScanDesc scan)
{
#if PG_VERSION_NUM < 170000
	count_index_search(scan);
#endif
}

/* The parameters of amestimateparallelscan, and a parallel scan's offset to its method's state. */
#if PG_VERSION_NUM >= 180000
#define PARALLEL_SIZE_PARAMETERS Relation index, int nkeys, int norderbys
#define PARALLEL_SIZE_ARGUMENTS index, nkeys, norderbys
#define parallel_state_offset(header) ((header)->ps_offset_am)
#elif PG_VERSION_NUM >= 170000
#define PARALLEL_SIZE_PARAMETERS int nkeys, int norderbys
#define PARALLEL_SIZE_ARGUMENTS nkeys, norderbys
#define parallel_state_offset(header) ((header)->ps_offset)
#else
#define PARALLEL_SIZE_PARAMETERS void
#define PARALLEL_SIZE_ARGUMENTS
#define parallel_state_offset(header) ((header)->ps_offset)
#endif

static inline bool
old_snapshots_expire(void)
{
#if PG_VERSION_NUM < 170000
	return old_snapshot_threshold >= 0;
#else
	return false;
#endif
}

#endif
