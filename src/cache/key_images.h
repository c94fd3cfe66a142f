/*
 * key_images.h
 *		The key images of a page's tuples, from which routes and digests are built.
 */
#ifndef STRIDE_CACHE_KEY_IMAGES_H
#define STRIDE_CACHE_KEY_IMAGES_H

#include "lib/stringinfo.h"

#include "key/image.h"
#include "page/page.h"

typedef struct KeyImages
{
	int count;
	StringInfoData bytes; /* the images, end to end */
	int starts[MaxIndexTuplesPerPage + 1];
} KeyImages;

/* Whether a builder may read all of a page's tuples, where a search would have read only a few. */
extern bool stride_page_is_well_formed(Page page);

/*
 * Takes the tuples from offset "first" to the end of a well-formed page, and charges the backend
 * for the summary. Returns false, with nothing to free, if they are out of order: a summary would
 * then lead to other rows than stock's search finds.
 */
extern bool stride_key_images_init(KeyImages *images, const KeyLayout *layout, Page page,
								   int first);

static inline ByteString
nth_image(const KeyImages *images, int n)
{
	Assert(n >= 0 && n < images->count);
	return (ByteString){images->bytes.data + images->starts[n],
						images->starts[n + 1] - images->starts[n]};
}

static inline int
common_prefix_length(ByteString a, ByteString b)
{
	int limit = Min(a.length, b.length);
	int length = 0;

	while (length + 8 <= limit && memcmp(a.data + length, b.data + length, 8) == 0)
		length += 8;
	while (length < limit && a.data[length] == b.data[length])
		length++;
	return length;
}

#endif
