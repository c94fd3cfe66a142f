/*
 * value.c
 *		Search values: the parts of decoding and comparison that are not worth inlining.
 */
#include "postgres.h"

#include "key/value.h"

/* Completes a value of a non-ordinal kind from its comparator and datum. */
pg_noinline void
stride_value_decode(KeyValue *value)
{
	const KeyComparator *comparator = value->comparator;
	KeyKind kind = comparator->argument_kind;
	ByteString bytes;

	value->isnull = false;
	value->kind = KEY_OPAQUE;
	if (kind == KEY_OPAQUE || comparator->collated ||
		(kind_is_varlena(kind) && !varlena_is_plain(DatumGetPointer(value->datum))))
		return;

	value->kind = comparator->column_kind;
	if (kind == KEY_ENUM)
		return;
	bytes = significant_bytes(kind, DatumGetPointer(value->datum));
	if (kind == KEY_NUMERIC)
		stride_numeric_view(&value->numeric, bytes.data, bytes.length);
	else
		value->bytes = bytes;
}

/* The value as an argument for a function, which an ordinal has to be turned back into. */
Datum
stride_value_datum(const KeyValue *value)
{
	int64 bits;
	double number;

	switch (value->comparator->argument_kind)
	{
		case KEY_INT2:
			return Int16GetDatum((int16) value->ordinal);
		case KEY_INT4:
			return Int32GetDatum((int32) value->ordinal);
		case KEY_INT8:
			return Int64GetDatum(value->ordinal);
		case KEY_OID:
			return ObjectIdGetDatum((Oid) value->ordinal);
		case KEY_BOOL:
			return BoolGetDatum(value->ordinal != 0);
		case KEY_FLOAT4:
		case KEY_FLOAT8:
			bits = value->ordinal < 0 ? -value->ordinal | PG_INT64_MIN : value->ordinal;
			memcpy(&number, &bits, sizeof(number));
			return value->comparator->argument_kind == KEY_FLOAT4 ? Float4GetDatum((float4) number)
																  : Float8GetDatum(number);
		default:
			return value->datum;
	}
}

/* In the type's order, not the index's. Neither side is NULL. */
int
stride_compare_by_function(const KeyColumn *column, const char *attribute, const KeyValue *value)
{
	return DatumGetInt32(
		FunctionCall2Coll(value->comparator->function, value->comparator->collation,
						  fetch_att(attribute, column->by_value, column->length), value->datum));
}

pg_noinline int
stride_compare_attribute(const KeyColumn *column, const char *attribute, const KeyValue *value)
{
#define COMPARE_CASE(kind)                                                                         \
	case kind:                                                                                     \
		return compare_attribute_as(kind, column, attribute, value);

	switch (value->kind)
	{
		FOR_EACH_KEY_KIND(COMPARE_CASE)
	}
	pg_unreachable();
}
