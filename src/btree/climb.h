/*
 * climb.h
 *		Jumping over the leaves of one group, in an index whose order may have changed.
 */
#ifndef STRIDE_BTREE_CLIMB_H
#define STRIDE_BTREE_CLIMB_H

#include "cache/route.h"
#include "page/order.h"

/*
 * Derived: 16 downlinks a page reach every block in 8 levels. In a taller tree some jumps are
 * steps.
 */
#define MAX_ANCESTORS 8

/*
 * The inner pages above a recent leaf, its parent first. All were reached under the scan's
 * snapshot, so none has been recycled; whether each still holds its child is checked at each use.
 */
typedef struct Ancestors
{
	int count;
	BlockNumber blocks[MAX_ANCESTORS];
} Ancestors;

typedef struct Climb
{
	OrderWatch *watch;
	Ancestors *ancestors;
	const SearchKey *key;
	int nshared; /* every entry between the leaf and the key equals it in so many columns */
	ScanDirection direction;
} Climb;

/*
 * From a leaf that the scan has read and unlocked, locks the key's leaf; or, going backward,
 * perhaps one short of it. Returns InvalidBuffer if stepping is as good, or is the only safe move.
 */
extern Buffer stride_btree_climb(const Climb *climb, BlockNumber leaf, LeafPlace *place);

#endif
