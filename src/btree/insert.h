/*
 * insert.h
 *		Adding an entry to a leaf that has room for it.
 */
#ifndef STRIDE_BTREE_INSERT_H
#define STRIDE_BTREE_INSERT_H

#include "btree/descend.h"
#include "page/order.h"

/* What one insertion leaves for the next into the same index. Any values are safe. */
typedef struct LastInsert
{
	LeafGuess next; /* just behind it */
	bool recurs;	/* the leaf is likely to be the next one's too */
} LastInsert;

/*
 * Adds a leaf tuple exactly as _bt_doinsert would, and returns true, or changes nothing. With
 * "is_unique", success also means that the index had no entry with an equal key. "watch", unless it
 * is NULL, first samples the leaf's order.
 */
extern bool stride_btree_insert(Btree *btree, IndexTuple tuple, bool is_unique, LastInsert *last,
								OrderWatch *watch);

#endif
