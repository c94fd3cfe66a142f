/*
 * image.c
 *		Key images: byte strings that sort, with memcmp, nearly as their keys do in the index.
 *
 * Each column gives a marker byte that places NULLs, then its value, inverted if DESC.
 */
#include "postgres.h"

#include "access/nbtree.h"

#include "key/image.h"
#include "key/labels.h"
#include "key/weights.h"

#define MARKER_VALUE 0x02 /* NULL is one less or one more */
#define MARKER_HEAP_TID 0x01
#define MARKER_AFTER 0xFF

static inline void
append_byte(KeyImage *image, uint8 byte)
{
	image->bytes[image->length++] = byte;
}

static inline void
append_big_endian(KeyImage *image, uint64 number, int width)
{
	number = pg_hton64(number << (64 - width * BITS_PER_BYTE));
	memcpy(image->bytes + image->length, &number, sizeof(number));
	image->length += width;
}

/* A value of a wider type may lie outside the column's range, and then stands at its edge. */
static inline void
append_in_range(KeyImage *image, int64 ordinal, int64 least, int64 greatest, int width)
{
	append_big_endian(image, (uint64) Max(least, Min(ordinal, greatest)) - (uint64) least, width);
}

static inline void
append_ordinal(KeyImage *image, KeyKind kind, int64 ordinal)
{
	switch (kind)
	{
		case KEY_BOOL:
			append_in_range(image, ordinal, 0, 1, 1);
			break;
		case KEY_INT2:
			append_in_range(image, ordinal, PG_INT16_MIN, PG_INT16_MAX, sizeof(int16));
			break;
		case KEY_INT4:
			append_in_range(image, ordinal, PG_INT32_MIN, PG_INT32_MAX, sizeof(int32));
			break;
		case KEY_OID:
			append_in_range(image, ordinal, 0, PG_UINT32_MAX, sizeof(Oid));
			break;
		default:
			append_in_range(image, ordinal, PG_INT64_MIN, PG_INT64_MAX, sizeof(int64));
			break;
	}
}

static inline void
invert_from(KeyImage *image, int start)
{
	for (int i = start; i < image->length; i++)
		image->bytes[i] = ~image->bytes[i];
}

static void
append_numeric(KeyImage *image, ByteString bytes)
{
	NumericView view;
	int start;

	stride_numeric_view(&view, bytes.data, bytes.length);
	append_byte(image, view.class);
	if (view.ndigits == 0)
		return;

	start = image->length;
	append_big_endian(image, view.weight - PG_INT16_MIN, sizeof(int16));
	for (int i = 0; i < view.ndigits && image->length < MAX_IMAGE_LENGTH; i++)
		append_big_endian(image, numeric_word(view.digits, i) + 1, sizeof(int16));
	append_big_endian(image, 0, sizeof(int16));
	if (view.class == NUMERIC_CLASS_NEGATIVE)
		invert_from(image, start);
}

static pg_noinline void
append_by_reference(KeyImage *image, const KeyComparator *comparator, char *pointer)
{
	KeyKind kind = comparator->argument_kind;
	int room = MAX_IMAGE_LENGTH - image->length;
	char *plain = pointer;
	ByteString bytes;

	if (kind_is_varlena(kind) && !varlena_is_plain(pointer))
		plain = (char *) pg_detoast_datum_packed((struct varlena *) pointer);
	bytes = significant_bytes(kind, plain);

	if (kind == KEY_NUMERIC)
		append_numeric(image, bytes);
	else
	{
		uint8 *output = image->bytes + image->length;

		if (comparator->collated)
			image->length += stride_text_weights(comparator->image_collation, bytes, output, room);
		else
		{
			memcpy(output, bytes.data, Min(bytes.length, room));
			image->length += Min(bytes.length, room);
		}
		append_byte(image, 0);
	}

	if (plain != pointer)
		pfree(plain);
}

static inline void
append_value(KeyImage *image, const KeyColumn *column, const KeyValue *value)
{
	int start;

	if (value->isnull)
	{
		append_byte(image, MARKER_VALUE + column->null_sign);
		return;
	}

	append_byte(image, MARKER_VALUE);
	start = image->length;
	if (kind_is_ordinal(value->kind))
		append_ordinal(image, value->kind, value->ordinal);
	else if (value->kind == KEY_ENUM)
		append_big_endian(image, stride_label_order(DatumGetObjectId(value->datum)),
						  sizeof(uint64));
	else
		append_by_reference(image, value->comparator, DatumGetPointer(value->datum));
	if (column->order_sign < 0)
		invert_from(image, start);
}

/* Pads the image, so that a word read across its end sorts as the image does. */
static inline void
finish_image(KeyImage *image)
{
	image->length = Min(image->length, MAX_IMAGE_LENGTH);
	memset(image->bytes + image->length, 0, sizeof(uint64));
}

bool
stride_image_of_key(KeyImage *image, const KeyLayout *layout, const SearchKey *key)
{
	int ncolumns = Min(key->ncolumns, layout->nknown);

	image->length = 0;
	for (int i = 0; i < ncolumns && image->length < MAX_IMAGE_LENGTH; i++)
	{
		const KeyValue *value = &key->values[i];

		if (!value->isnull && value->comparator->argument_kind == KEY_OPAQUE)
		{
			if (i == 0)
				return false;
			break;
		}
		append_value(image, &layout->columns[i], value);
	}
	if (key->after)
		append_byte(image, MARKER_AFTER);
	finish_image(image);
	return true;
}

void
stride_image_of_tuple(KeyImage *image, const KeyLayout *layout, IndexTuple tuple)
{
	AttributeCursor cursor = attribute_cursor(tuple);
	int ncolumns = Min(BTreeTupleGetNAtts(tuple, layout->index), layout->nknown);

	image->length = 0;
	for (int i = 0; i < ncolumns && image->length < MAX_IMAGE_LENGTH; i++)
	{
		KeyValue value;

		value_set_attribute(&value, &layout->columns[i], next_attribute(&cursor, layout));
		append_value(image, &layout->columns[i], &value);
	}

	/* A pivot keeps a heap TID when its key continues from the left. */
	if (BTreeTupleIsPivot(tuple) && BTreeTupleGetHeapTID(tuple) != NULL)
		append_byte(image, MARKER_HEAP_TID);
	finish_image(image);
}
