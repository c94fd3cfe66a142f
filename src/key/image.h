/*
 * image.h
 *		Key images: byte strings that sort, with memcmp, nearly as their keys do in the index.
 *
 * One form serves every type, direction and number of columns, so the cache knows nothing of
 * types. Images are cut short, leave out columns of unknown order and approximate collations.
 * They may suggest a position, but never decide one.
 */
#ifndef STRIDE_KEY_IMAGE_H
#define STRIDE_KEY_IMAGE_H

#include "key/value.h"

/*
 * Chosen: keys that differ only later than this leave a page few tuples, and are quick to bisect.
 */
#define MAX_IMAGE_LENGTH 512

/* Encoders check the length only between values, and readers load whole words. */
#define IMAGE_SLACK 32

typedef struct KeyImage
{
	int length;
	uint8 bytes[MAX_IMAGE_LENGTH + IMAGE_SLACK];
} KeyImage;

/* Returns false if even the first value has no image. */
extern bool stride_image_of_key(KeyImage *image, const KeyLayout *layout, const SearchKey *key);

/* Of a leaf tuple or a pivot. */
extern void stride_image_of_tuple(KeyImage *image, const KeyLayout *layout, IndexTuple tuple);

#endif
