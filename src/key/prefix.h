/*
 * prefix.h
 *		Testing the leading columns of many tuples, most of which repeat the last one's bytes.
 */
#ifndef STRIDE_KEY_PREFIX_H
#define STRIDE_KEY_PREFIX_H

#include "key/value.h"

/* The leading bytes of a tuple that passed a test. Any tuple with the same bytes passes too. */
typedef struct KnownPrefix
{
	IndexTuple tuple; /* NULL if none has passed yet */
	uint32 end;
} KnownPrefix;

/* The cursor stands behind the last attribute tested. Its tuple must outlive the result. */
static inline KnownPrefix
known_prefix(const AttributeCursor *cursor)
{
	return (KnownPrefix){cursor->tuple, cursor->offset};
}

static inline uint64
word_at(IndexTuple tuple, uint32 offset)
{
	uint64 word;

	memcpy(&word, (const char *) tuple + offset, sizeof(word));
	return word;
}

/* Reads whole words, for which a page's special space and a batch's slack leave room. */
static pg_attribute_always_inline bool
repeats_prefix(const KnownPrefix *known, IndexTuple tuple)
{
	uint32 offset = sizeof(IndexTupleData);

	if (known->tuple == NULL || ((tuple->t_info ^ known->tuple->t_info) & INDEX_NULL_MASK) != 0 ||
		IndexTupleSize(tuple) < known->end)
		return false;

	for (; offset + sizeof(uint64) < known->end; offset += sizeof(uint64))
	{
		if (word_at(tuple, offset) != word_at(known->tuple, offset))
			return false;
	}
	return pg_ntoh64(word_at(tuple, offset) ^ word_at(known->tuple, offset)) >>
			   (offset + sizeof(uint64) - known->end) * BITS_PER_BYTE ==
		   0;
}

/* A tuple's first "ncolumns" attributes, one at least, if they equal the key's. */
extern KnownPrefix stride_match_prefix(const KeyLayout *layout, const SearchKey *key, int ncolumns,
									   IndexTuple tuple);

/* In how many of their first "ncolumns" columns two tuples are equal, from the left. */
extern int stride_columns_in_common(const KeyLayout *layout, int ncolumns, IndexTuple a,
									IndexTuple b);

static pg_attribute_always_inline bool
tuple_has_prefix(const KeyLayout *layout, const SearchKey *key, int ncolumns, IndexTuple tuple,
				 KnownPrefix *known)
{
	if (likely(repeats_prefix(known, tuple)))
		return true;
	*known = stride_match_prefix(layout, key, ncolumns, tuple);
	return known->tuple != NULL;
}

#endif
