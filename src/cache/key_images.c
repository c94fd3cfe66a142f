/*
 * key_images.c
 *		The key images of a page's tuples, from which routes and digests are built.
 */
#include "postgres.h"

#include "cache/arena.h"
#include "cache/key_images.h"
#include "page/order.h"

/* Estimated: each 16 bytes of a long image cost as much as a whole short one, such as a uuid's. */
#define IMAGE_BYTES_PER_TUPLE 16

/* Estimated: in the slowest collations, so many comparisons still take less than the summary. */
#define SUSPECTS_TO_COMPARE 8

bool
stride_page_is_well_formed(Page page)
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

/* Images only approximate a collation, so the comparator has the last word on some suspects. */
static bool
seems_in_order(const KeyImages *images, const KeyLayout *layout, Page page, int first)
{
	int suspects = 0;

	for (int i = 1; i < images->count && suspects < SUSPECTS_TO_COMPARE; i++)
	{
		if (compare_bytes(nth_image(images, i - 1), nth_image(images, i)) <= 0)
			continue;
		if (!stride_pair_is_in_order(layout, layout->nknown, page_tuple(page, first + i - 1),
									 page_tuple(page, first + i)))
			return false;
		suspects++;
	}
	return true;
}

bool
stride_key_images_init(KeyImages *images, const KeyLayout *layout, Page page, int first)
{
	Assert(is_position(page, first));
	Assert(stride_page_is_well_formed(page));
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
	spend_build_budget(Max(images->count, images->bytes.len / IMAGE_BYTES_PER_TUPLE));

	if (layout->nfixed >= layout->nknown || seems_in_order(images, layout, page, first))
		return true;
	pfree(images->bytes.data);
	return false;
}
