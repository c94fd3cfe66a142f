/*
 * page_images.c
 *		The key images of a page's tuples, from which routes and digests are built.
 */
#include "postgres.h"

#include "cache/page_images.h"

bool
stride_page_is_sound(Page page)
{
	int end = page_end(page);

	if (end > MaxIndexTuplesPerPage + 1)
		return false;
	for (int offset = page_start(page); offset < end; offset++)
	{
		Size address = ItemIdGetOffset(PageGetItemId(page, offset));

		if (address < SizeOfPageHeaderData || address != MAXALIGN(address) ||
			address > BLCKSZ - sizeof(IndexTupleData) ||
			address + IndexTupleSize(page_tuple(page, offset)) > BLCKSZ)
			return false;
	}
	return true;
}

void
stride_page_images_init(PageImages *images, const KeyLayout *layout, Page page, int first)
{
	images->count = page_end(page) - first;
	images->starts[0] = 0;
	initStringInfo(&images->bytes);
	enlargeStringInfo(&images->bytes, BLCKSZ - 1);

	for (int i = 0; i < images->count; i++)
	{
		KeyImage image;

		stride_image_of_tuple(&image, layout, page_tuple(page, first + i));
		appendBinaryStringInfoNT(&images->bytes, (char *) image.bytes, image.length);
		images->starts[i + 1] = images->bytes.len;
	}
}
