/*
 * types.c
 *		The key types whose order we know, recognised by B-tree support function.
 *
 * A column's declared type says nothing about its order, since an operator class may supply any.
 * The support function does.
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat/collation.h"
#include "key/types.h"

typedef struct KeyType
{
	Oid support_function;
	KeyKind column_kind;
	KeyKind argument_kind;
	bool follows_collation;
} KeyType;

/* Searched in order at the start of each scan, so the common types come first. */
static const KeyType key_types[] = {
	{F_BTINT4CMP, KEY_INT4, KEY_INT4, false},
	{F_BTINT8CMP, KEY_INT8, KEY_INT8, false},
	{F_BTINT84CMP, KEY_INT8, KEY_INT4, false},
	{F_BTTEXTCMP, KEY_BYTES, KEY_BYTES, true},
	{F_UUID_CMP, KEY_UUID, KEY_UUID, false},
	{F_TIMESTAMPTZ_CMP, KEY_INT8, KEY_INT8, false},
	{F_TIMESTAMP_CMP, KEY_INT8, KEY_INT8, false},
	{F_DATE_CMP, KEY_INT4, KEY_INT4, false},
	{F_ENUM_CMP, KEY_ENUM, KEY_ENUM, false},
	{F_NUMERIC_CMP, KEY_NUMERIC, KEY_NUMERIC, false},
	{F_BTINT2CMP, KEY_INT2, KEY_INT2, false},
	{F_BTINT48CMP, KEY_INT4, KEY_INT8, false},
	{F_BTINT42CMP, KEY_INT4, KEY_INT2, false},
	{F_BTINT24CMP, KEY_INT2, KEY_INT4, false},
	{F_BTINT28CMP, KEY_INT2, KEY_INT8, false},
	{F_BTINT82CMP, KEY_INT8, KEY_INT2, false},
	{F_BTOIDCMP, KEY_OID, KEY_OID, false},
	{F_BTBOOLCMP, KEY_BOOL, KEY_BOOL, false},
	{F_TIME_CMP, KEY_INT8, KEY_INT8, false},
	{F_CASH_CMP, KEY_INT8, KEY_INT8, false},
	{F_BTFLOAT8CMP, KEY_FLOAT8, KEY_FLOAT8, false},
	{F_BTFLOAT4CMP, KEY_FLOAT4, KEY_FLOAT4, false},
	{F_BTFLOAT48CMP, KEY_FLOAT4, KEY_FLOAT8, false},
	{F_BTFLOAT84CMP, KEY_FLOAT8, KEY_FLOAT4, false},
	{F_BYTEACMP, KEY_BYTES, KEY_BYTES, false},
	{F_BTTEXT_PATTERN_CMP, KEY_BYTES, KEY_BYTES, false},
	{F_BPCHARCMP, KEY_PADDED_BYTES, KEY_PADDED_BYTES, true},
	{F_BTBPCHAR_PATTERN_CMP, KEY_PADDED_BYTES, KEY_PADDED_BYTES, false},
	{F_BTNAMECMP, KEY_NAME, KEY_NAME, true},
	{F_BTNAMETEXTCMP, KEY_NAME, KEY_BYTES, true},
	{F_BTTEXTNAMECMP, KEY_BYTES, KEY_NAME, true},
};

static const KeyType *
find_key_type(Oid support_function)
{
	for (const KeyType *type = key_types; type < key_types + lengthof(key_types); type++)
	{
		if (type->support_function == support_function)
			return type;
	}
	return NULL;
}

/*
 * An extension's function has no fixed OID, so we go by name. Its order then shapes only the key
 * cache's suggestions: every comparison is still the function's.
 */
static void
recognise_citext(KeyComparator *comparator)
{
	Oid function = comparator->function->fn_oid;
	char *name = function < FirstNormalObjectId ? NULL : get_func_name(function);

	if (name == NULL)
		return;
	if (strcmp(name, "citext_pattern_cmp") == 0)
		comparator->image_collation = C_COLLATION_OID;
	if ((strcmp(name, "citext_cmp") == 0 || strcmp(name, "citext_pattern_cmp") == 0) &&
		get_typlen(comparator->argument_type) == -1)
	{
		comparator->column_kind = comparator->argument_kind = KEY_BYTES;
		comparator->collated = true;
	}
	pfree(name);
}

void
stride_comparator_init(KeyComparator *comparator, FmgrInfo *function, Oid collation,
					   Oid argument_type)
{
	const KeyType *type = find_key_type(function->fn_oid);

	*comparator = (KeyComparator){.column_kind = KEY_OPAQUE,
								  .argument_kind = KEY_OPAQUE,
								  .collation = collation,
								  .image_collation = collation,
								  .argument_type = argument_type,
								  .function = function};

	if (type != NULL && !type->follows_collation)
		comparator->fixed_order = true;
	else
	{
		/* Any error or warning about the collation is the support function's to raise. */
		comparator->fault = stride_collation_fault(collation);
		if (!OidIsValid(collation) || comparator->fault != COLLATION_SOUND)
			return;
		if (type == NULL)
		{
			recognise_citext(comparator);
			return;
		}

		comparator->collated = !collation_is_bytewise(collation);
		comparator->deterministic = comparator->collated && collation_is_deterministic(collation);

		/*
		 * A collation may have been pointed at "C" for want of its locale. Nobody can tell that of
		 * the default one, and suspecting it would slow every database that is in "C" by choice.
		 */
		comparator->fixed_order = !comparator->collated && collation < FirstUnpinnedObjectId;
	}
	comparator->column_kind = type->column_kind;
	comparator->argument_kind = type->argument_kind;
}
