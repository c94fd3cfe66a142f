/*
 * descend.h
 *		Finding a key's leaf. Every page returned is live, pinned and locked: for reading, unless
 *		its function says otherwise.
 */
#ifndef STRIDE_BTREE_DESCEND_H
#define STRIDE_BTREE_DESCEND_H

#include "cache/route.h"
#include "page/search.h"

/* Measured by the "probe-int4" workloads: 16 and 24 are about 3% slower. */
#define DESCENTS_AT_ONCE 32

/* From disk. Chosen to equal the advisor's greatest distance under default settings. */
#define MOST_DESCENTS_AT_ONCE 64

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

/* Where a writer expects its next key to go. Any values are safe. */
typedef struct LeafGuess
{
	BlockNumber block;
	Buffer buffer;
	int rank; /* among the leaf's tuples */
} LeafGuess;

/* One search for a key's leaf. */
typedef struct Descent
{
	Btree *btree;
	const SearchKey *key;
	ScanDirection direction;
	bool to_write;
	bool uses_cache;
	bool cached;	  /* and the key has an image */
	bool misled;	  /* the cache suggested a leaf that failed the proof */
	LeafPlace routed; /* where the routes put a leaf that could not be tried */

	/* What the cache suggests. */
	Buffer buffer; /* a shared buffer, or InvalidBuffer */
	int guess;
	PageInfo *next_info; /* see sibling_links_back */
	RouteSearch route;
} Descent;

extern void stride_btree_open(Btree *btree, Relation index, KeyColumn *columns);

/* Makes an open handle as new, without describing the index again. */
extern void stride_btree_restart(Btree *btree);

/* Whether routes and digests are kept for an index with this layout. */
extern bool stride_btree_is_cacheable(const KeyLayout *layout);

/*
 * Finds the leaf whose key range holds the key's position, on its side in "direction" if the
 * position lies between two leaves. Returns false if the index has no root.
 */
extern bool stride_btree_descend(Btree *btree, const SearchKey *key, ScanDirection direction,
								 Landing *landing);

/*
 * Locks the leaf exclusively instead, trying "guess" first unless that is NULL. Nothing in the
 * cache counts toward the proof that the leaf is in the tree. Also returns false if even the leaf
 * found from the root fails the proof, as when the key would be its first.
 */
extern bool stride_btree_descend_to_write(Btree *btree, const SearchKey *key,
										  const LeafGuess *guess, Landing *landing);

/* Locks the parent of the key's leaf instead. InvalidBuffer if there is no such level. */
extern Buffer stride_btree_find_parent(Btree *btree, const SearchKey *key, ScanDirection direction);

/*
 * Begins a descent for each key, as far as that takes no pin: asks the cache, and starts fetching
 * the lines that it points to. The keys take each stage together, so their waits for memory
 * overlap.
 */
extern void stride_btree_approach(Btree *btree, const SearchKey *keys, int count,
								  ScanDirection direction, Descent *descents);

/* Finishes one of those, as stride_btree_descend does. Its key must still exist. */
extern bool stride_btree_land(Descent *descent, Landing *landing);

/* For advice: the block on which it will land, or any other. May read inner pages. */
extern BlockNumber stride_btree_foresee_leaf(const Descent *descent);

/* For advice: the row of its first match, or any other. False if there is no guess. */
extern bool stride_btree_foresee_row(const Descent *descent, ItemPointer row);

#endif
