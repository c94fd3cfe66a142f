/*
 * digest.h
 *		Digests: guesses at where in a leaf a key lies, made before the leaf is touched.
 */
#ifndef STRIDE_CACHE_DIGEST_H
#define STRIDE_CACHE_DIGEST_H

#include "cache/arena.h"
#include "key/image.h"
#include "page/search.h"

/* Starts fetching what stride_digest_guess will read. */
extern void stride_digest_request(const PageInfo *info);

/*
 * How many of the leaf's tuples probably precede the key, or NO_GUESS. "page" is where the leaf
 * probably is; it is not read, but the lines that a search from the guess needs are prefetched.
 */
extern int stride_digest_guess(const PageInfo *info, uint32 index_tag, const SearchKey *key,
							   const KeyImage *image, Page page);

/*
 * Tells the cache of a search of the info's leaf, which is still locked, and of how far off the
 * guess was. Builds or rebuilds the leaf's digest when that is due.
 */
extern void stride_digest_learn(PageInfo *info, uint32 index_tag, const KeyLayout *layout,
								Page page, int guess, int rank);

#endif
