/*
 * route.h
 *		Routes: inner pages in a flat form that is searched without pins or locks.
 */
#ifndef STRIDE_CACHE_ROUTE_H
#define STRIDE_CACHE_ROUTE_H

#include "cache/arena.h"
#include "key/image.h"
#include "page/page.h"

/* Where a leaf's downlink is, or was. Good only for estimates and advice. */
typedef struct LeafPlace
{
	BlockNumber parent; /* P_NONE if the leaf is the root */
	int slot;			/* counted from 0 */
	int nslots;
} LeafPlace;

/*
 * The info of the leaf that probably holds the key, or NULL. Its siblings' lie beside it. Unless it
 * "is_awaited", it is only requested from memory, and the caller has other work until it comes.
 */
extern PageInfo *stride_route_find(const PageInfo *root, uint32 index_tag, const KeyImage *image,
								   ScanDirection direction, bool is_awaited, LeafPlace *place);

/*
 * Tells the cache that a real descent has locked the info's inner page and will follow the
 * downlink at "offset"; "misled" is the key's image if the suggested leaf failed the proof, else
 * NULL. Builds or rebuilds the page's route when that is due. Returns the child's info, or NULL.
 */
extern PageInfo *stride_route_learn(PageInfo *info, uint32 index_tag, const KeyLayout *layout,
									Page page, int offset, const KeyImage *misled,
									ScanDirection direction);

#endif
