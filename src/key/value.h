/*
 * value.h
 *		Search values, decoded once, and their comparison with attributes on a page.
 */
#ifndef STRIDE_KEY_VALUE_H
#define STRIDE_KEY_VALUE_H

#include <math.h>

#include "port/pg_bswap.h"
#include "utils/uuid.h"

#include "key/labels.h"
#include "key/layout.h"
#include "key/numeric.h"

typedef struct ByteString
{
	const char *data;
	int length;
} ByteString;

typedef struct KeyValue
{
	/* The column's kind if we can compare inline; KEY_OPAQUE if not, and for NULL. */
	KeyKind kind;
	bool isnull;
	Datum datum; /* not meaningful for ordinal kinds */
	const KeyComparator *comparator;
	union
	{
		int64 ordinal;
		ByteString bytes;
		NumericView numeric;
	};
} KeyValue;

extern void stride_value_decode(KeyValue *value);
extern Datum stride_value_datum(const KeyValue *value);
extern int stride_compare_attribute(const KeyColumn *column, const char *attribute,
									const KeyValue *value);
extern int stride_compare_by_function(const KeyColumn *column, const char *attribute,
									  const KeyValue *value);

/* NaN is greatest and equals itself; the two zeros are equal. */
static inline int64
float_ordinal(double number)
{
	int64 bits;

	if (unlikely(isnan(number)))
		return PG_INT64_MAX;
	memcpy(&bits, &number, sizeof(bits));
	return bits < 0 ? -(bits & PG_INT64_MAX) : bits;
}

static pg_attribute_always_inline int64
attribute_ordinal(KeyKind kind, const char *attribute)
{
	switch (kind)
	{
		case KEY_INT2:
			return *(const int16 *) attribute;
		case KEY_INT4:
			return *(const int32 *) attribute;
		case KEY_OID:
			return *(const Oid *) attribute;
		case KEY_BOOL:
			return *attribute != 0;
		case KEY_FLOAT4:
			return float_ordinal(*(const float4 *) attribute);
		case KEY_FLOAT8:
			return float_ordinal(*(const float8 *) attribute);
		default:
			Assert(kind == KEY_INT8);
			return *(const int64 *) attribute;
	}
}

static inline int64
datum_ordinal(KeyKind kind, Datum datum)
{
	switch (kind)
	{
		case KEY_INT2:
			return DatumGetInt16(datum);
		case KEY_INT4:
			return DatumGetInt32(datum);
		case KEY_OID:
			return DatumGetObjectId(datum);
		case KEY_BOOL:
			return DatumGetBool(datum);
		case KEY_FLOAT4:
			return float_ordinal(DatumGetFloat4(datum));
		case KEY_FLOAT8:
			return float_ordinal(DatumGetFloat8(datum));
		default:
			Assert(kind == KEY_INT8);
			return DatumGetInt64(datum);
	}
}

#define kind_is_varlena(kind)                                                                      \
	((kind) == KEY_BYTES || (kind) == KEY_PADDED_BYTES || (kind) == KEY_NUMERIC)

/* Whether a varlena's bytes can be read where they lie: neither compressed nor out of line. */
static inline bool
varlena_is_plain(const char *pointer)
{
	return !VARATT_IS_COMPRESSED(pointer) && !VARATT_IS_EXTERNAL(pointer);
}

/* The bytes that decide the order of a value passed by reference. A varlena must be plain. */
static pg_attribute_always_inline ByteString
significant_bytes(KeyKind kind, const char *pointer)
{
	ByteString bytes;

	if (kind == KEY_UUID)
		return (ByteString){pointer, UUID_LEN};
	if (kind == KEY_NAME)
		return (ByteString){pointer, (int) strnlen(pointer, NAMEDATALEN)};

	bytes = (ByteString){VARDATA_ANY(pointer), (int) VARSIZE_ANY_EXHDR(pointer)};
	bytes.length = Max(bytes.length, 0); /* negative only on a corrupt page */
	while (kind == KEY_PADDED_BYTES && bytes.length > 0 && bytes.data[bytes.length - 1] == ' ')
		bytes.length--;
	return bytes;
}

static inline int
compare_bytes(ByteString a, ByteString b)
{
	int order = memcmp(a.data, b.data, Min(a.length, b.length));

	return order != 0 ? order : a.length - b.length;
}

static inline void
value_set_null(KeyValue *value)
{
	*value = (KeyValue){.kind = KEY_OPAQUE, .isnull = true};
}

static inline void
value_set_ordinal(KeyValue *value, const KeyComparator *comparator, int64 ordinal)
{
	*value =
		(KeyValue){.kind = comparator->column_kind, .comparator = comparator, .ordinal = ordinal};
}

/* The value points into a datum passed by reference, which must outlive it. */
static inline void
value_set_datum(KeyValue *value, const KeyComparator *comparator, Datum datum)
{
	if (kind_is_ordinal(comparator->argument_kind))
		value_set_ordinal(value, comparator, datum_ordinal(comparator->argument_kind, datum));
	else
	{
		value->comparator = comparator;
		value->datum = datum;
		stride_value_decode(value);
	}
}

/* The value points into the attribute's tuple, which must outlive it. */
static inline void
value_set_attribute(KeyValue *value, const KeyColumn *column, const char *attribute)
{
	const KeyComparator *comparator = &column->comparator;

	if (attribute == NULL)
		value_set_null(value);
	else if (kind_is_ordinal(comparator->column_kind))
		value_set_ordinal(value, comparator, attribute_ordinal(comparator->column_kind, attribute));
	else
		value_set_datum(value, comparator, fetch_att(attribute, column->by_value, column->length));
}

/*
 * Compares an attribute with a value in index order: -1 if the attribute comes first, 0 or 1.
 * "kind" is value->kind; callers in a loop pass it as a constant.
 */
static pg_attribute_always_inline int
compare_attribute_as(KeyKind kind, const KeyColumn *column, const char *attribute,
					 const KeyValue *value)
{
	int order;

	if (unlikely(attribute == NULL))
		return value->isnull ? 0 : column->null_sign;

	if (kind_is_ordinal(kind))
	{
		int64 ordinal = attribute_ordinal(kind, attribute);

		return ((ordinal > value->ordinal) - (ordinal < value->ordinal)) * column->order_sign;
	}

	if (kind == KEY_OPAQUE && value->isnull)
		return -column->null_sign;

	if (kind == KEY_OPAQUE || (kind_is_varlena(kind) && unlikely(!varlena_is_plain(attribute))))
		order = stride_compare_by_function(column, attribute, value);
	else if (kind == KEY_ENUM)
	{
		Oid stored = *(const Oid *) attribute;
		Oid wanted = DatumGetObjectId(value->datum);

		if (stored == wanted || (label_sorts_by_oid(stored) && label_sorts_by_oid(wanted)))
			order = (stored > wanted) - (stored < wanted);
		else
			order = stride_compare_by_function(column, attribute, value);
	}
	else if (kind == KEY_UUID)
	{
		uint64 stored, wanted;

		memcpy(&stored, attribute, sizeof(stored));
		memcpy(&wanted, value->bytes.data, sizeof(wanted));
		if (stored != wanted)
			order = pg_ntoh64(stored) < pg_ntoh64(wanted) ? -1 : 1;
		else
			order = memcmp(attribute, value->bytes.data, UUID_LEN);
	}
	else if (kind == KEY_NUMERIC)
	{
		ByteString bytes = significant_bytes(kind, attribute);
		NumericView view;

		stride_numeric_view(&view, bytes.data, bytes.length);
		order = stride_numeric_compare(&view, &value->numeric);
	}
	else
		order = compare_bytes(significant_bytes(kind, attribute), value->bytes);

	return ((order > 0) - (order < 0)) * column->order_sign;
}

/* The same, for callers that do not know the kind in advance. */
static inline int
compare_attribute(const KeyColumn *column, const char *attribute, const KeyValue *value)
{
	if (value->kind == KEY_INT4)
		return compare_attribute_as(KEY_INT4, column, attribute, value);
	if (value->kind == KEY_INT8)
		return compare_attribute_as(KEY_INT8, column, attribute, value);
	if (value->kind == KEY_OPAQUE)
		return compare_attribute_as(KEY_OPAQUE, column, attribute, value);
	return stride_compare_attribute(column, attribute, value);
}

/* Cheaper than a comparison for enums and collated strings. */
static inline bool
attribute_equals(const KeyColumn *column, const char *attribute, const KeyValue *value)
{
	if (attribute != NULL && value->kind == KEY_ENUM)
		return *(const Oid *) attribute == DatumGetObjectId(value->datum);
	if (attribute != NULL && !value->isnull && value->comparator->deterministic)
	{
		KeyKind kind = value->comparator->column_kind;
		KeyKind argument_kind = value->comparator->argument_kind;
		const char *argument = DatumGetPointer(value->datum);

		if ((kind == KEY_NAME || varlena_is_plain(attribute)) &&
			(argument_kind == KEY_NAME || varlena_is_plain(argument)))
			return compare_bytes(significant_bytes(kind, attribute),
								 significant_bytes(argument_kind, argument)) == 0;
	}
	return compare_attribute(column, attribute, value) == 0;
}

/*
 * A position between two tuples in index order: just before every tuple whose leading columns
 * equal "values", or just after them all. With no columns, that is either end of the index.
 */
typedef struct SearchKey
{
	int ncolumns;
	bool after;
	KeyValue *values;
} SearchKey;

/* "values" has room for each key column, and comes to point into the tuple. */
static inline SearchKey
search_key_of(const KeyLayout *layout, IndexTuple tuple, bool after, KeyValue *values)
{
	AttributeCursor cursor = attribute_cursor(tuple);

	for (int i = 0; i < layout->ncolumns; i++)
		value_set_attribute(&values[i], &layout->columns[i], next_attribute(&cursor, layout));
	return (SearchKey){layout->ncolumns, after, values};
}

#endif
