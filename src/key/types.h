/*
 * types.h
 *		The key types whose order we know, recognised by B-tree support function.
 */
#ifndef STRIDE_KEY_TYPES_H
#define STRIDE_KEY_TYPES_H

#include "fmgr.h"

#include "key/collation.h"

/*
 * The representations that we can compare without a function call. Hot loops are instanced once
 * for each, by expanding these lists.
 */

/* Values that map, in order, onto int64. */
#define FOR_EACH_ORDINAL_KIND(X)                                                                   \
	X(KEY_INT2) X(KEY_INT4) X(KEY_INT8) X(KEY_OID) X(KEY_BOOL) X(KEY_FLOAT4) X(KEY_FLOAT8)

#define FOR_EACH_KEY_KIND(X)                                                                       \
	FOR_EACH_ORDINAL_KIND(X)                                                                       \
	X(KEY_ENUM)                                                                                    \
	X(KEY_UUID) X(KEY_BYTES) X(KEY_PADDED_BYTES) X(KEY_NAME) X(KEY_NUMERIC) X(KEY_OPAQUE)

#define KEY_KIND_ENUMERATOR(kind) kind,

/* KEY_OPAQUE is everything else: only the support function knows its order. */
typedef enum KeyKind
{
	FOR_EACH_KEY_KIND(KEY_KIND_ENUMERATOR)
} KeyKind;

#define kind_is_ordinal(kind) ((kind) <= KEY_FLOAT8)

/* How to compare a column's attributes with arguments of one type. */
typedef struct KeyComparator
{
	KeyKind column_kind;
	KeyKind argument_kind;
	bool collated;		/* strings that only the support function can order */
	bool deterministic; /* collated strings that are equal only if their bytes are */
	bool fixed_order;	/* nothing can change it under an index */
	CollationFault fault;
	Oid collation;
	Oid image_collation; /* whose weights stand for collated strings in the key cache */
	Oid argument_type;
	FmgrInfo *function;
} KeyComparator;

static inline bool
compares_by_function(const KeyComparator *comparator)
{
	return comparator->collated || comparator->column_kind == KEY_OPAQUE;
}

extern void stride_comparator_init(KeyComparator *comparator, FmgrInfo *function, Oid collation,
								   Oid argument_type);

#endif
