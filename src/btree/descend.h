/*
 * descend.h
 *		Finding a key's leaf. Every page returned is live, pinned and share-locked.
 */
#ifndef STRIDE_BTREE_DESCEND_H
#define STRIDE_BTREE_DESCEND_H

#include "cache/route.h"
#include "page/search.h"

/* One scan's handle on an index. */
typedef struct Btree
{
	KeyLayout layout;
	uint32 cache_tag;	  /* names the index's file in the cache; 0 if the cache does not apply */
	int miss_score;		  /* rises when the cache misleads this scan, and falls when it helps */
	bool meets_evictions; /* a leaf had left the buffer that the cache named */
	uint64 cache_hits;
	uint64 cache_misses;
} Btree;

typedef struct Landing
{
	Buffer buffer;
	PagePosition position;
	LeafPlace place;
} Landing;

extern void stride_btree_open(Btree *btree, Relation index, KeyColumn *columns);

/* Whether routes and digests are kept for an index with this layout. */
extern bool stride_btree_is_cacheable(const KeyLayout *layout);

/*
 * Finds the leaf whose key range holds the key's position, on its side in "direction" if the
 * position lies between two leaves. Returns false if the index has no root.
 */
extern bool stride_btree_descend(Btree *btree, const SearchKey *key, ScanDirection direction,
								 Landing *landing);

/* Locks the parent of the key's leaf instead. InvalidBuffer if there is no such level. */
extern Buffer stride_btree_find_parent(Btree *btree, const SearchKey *key, ScanDirection direction);

/* Starts fetching into the CPU's cache what a later descent to this key will read. */
extern void stride_btree_prefetch_leaf(Btree *btree, const SearchKey *key, ScanDirection direction);

#endif
