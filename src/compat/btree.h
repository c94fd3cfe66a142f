/*
 * btree.h
 *		Differences between majors in buffers, B-trees and their statistics.
 */
#ifndef STRIDE_COMPAT_BTREE_H
#define STRIDE_COMPAT_BTREE_H

#include "access/nbtree.h"
#include "access/relscan.h"
#include "pgstat.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#if PG_VERSION_NUM >= 160000
#define relation_file(relation) ((relation)->rd_locator)
#define relation_file_number(relation) ((relation)->rd_locator.relNumber)
#else
#define relation_file(relation) ((relation)->rd_node)
#define relation_file_number(relation) ((relation)->rd_node.relNode)
#endif

static inline void
set_buffer_tag(BufferTag *tag, Relation relation, BlockNumber block)
{
#if PG_VERSION_NUM >= 160000
	InitBufferTag(tag, &relation->rd_locator, MAIN_FORKNUM, block);
#else
	INIT_BUFFERTAG(*tag, relation->rd_node, MAIN_FORKNUM, block);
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

/* Adds to the statistics what ReadBuffer would have, and ReadRecentBuffer does not. */
static inline void
count_shared_buffer_hit(Relation relation)
{
	pgstat_count_buffer_read(relation);
	pgstat_count_buffer_hit(relation);
#if PG_VERSION_NUM >= 180000
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT, 1, 0);
#elif PG_VERSION_NUM >= 160000
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT);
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

/* Before 17, idx_scan also counts a scan whose keys can match nothing. */
static inline void
count_futile_search(IndexScanDesc scan)
{
#if PG_VERSION_NUM < 170000
	count_index_search(scan);
#endif
}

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
