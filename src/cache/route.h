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

/* One key's way through the routes. */
typedef struct RouteSearch
{
	PageInfo *info; /* of the leaf that probably holds it, or NULL. Its siblings' lie beside it */
	LeafPlace place;
	KeyImage image;
} RouteSearch;

/* Goes from the root's info, in "info", to the leaf's. */
extern void stride_route_find(RouteSearch *search, uint32 index_tag, ScanDirection direction);

/*
 * The same for several keys, a level at a time. The leaves' infos are only requested.
 * Overwrites the array.
 */
extern void stride_route_find_all(RouteSearch **searches, int count, uint32 index_tag,
								  ScanDirection direction);

/*
 * Tells the cache that a real descent has locked the info's inner page and will follow the
 * downlink at "offset"; "misled" is the key's image if the suggested leaf failed the proof, else
 * NULL. Builds or rebuilds the page's route when that is due. Returns the child's info, or NULL.
 */
extern PageInfo *stride_route_learn(PageInfo *info, uint32 index_tag, const KeyLayout *layout,
									Page page, int offset, const KeyImage *misled,
									ScanDirection direction);

#endif
