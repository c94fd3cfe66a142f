/*
 * weights.c
 *		Cheap approximate sort keys for collated text.
 *
 * A real sort key costs more than the descent that it would save. Its first level, which decides
 * nearly every comparison, is almost the concatenation of each character's primary weight. So we
 * ask the collation once for each character and remember the answer. Contractions, numeric
 * ordering and strings that differ only in case or accents come out wrong, which costs a cache
 * miss: these keys only ever suggest a position.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/formatting.h"
#include "utils/memutils.h"

#include "compat/collation.h"
#include "key/weights.h"

/* Both ICU and the C libraries end each level of a sort key with this byte. */
#define LEVEL_SEPARATOR 0x01

/* Chosen to hold the several thousand characters that Chinese or Japanese text commonly uses. */
#define WIDE_CHARACTER_ENTRIES 8192

typedef struct Weight
{
	uint8 bytes[WEIGHTS_SLACK - 2];
	uint8 length;
	bool known;
} Weight;

typedef struct WideWeight
{
	uint32 character; /* its encoded bytes */
	Weight weight;
} WideWeight;

typedef struct WeightTable
{
	struct WeightTable *next;
	Oid collation;
	Weight ascii[128];
	WideWeight *wide; /* direct-mapped; allocated at the first other character */
} WeightTable;

/* One for each collation used, for the life of the backend, as PostgreSQL keeps its locales. */
static WeightTable *weight_tables = NULL;

static WeightTable *
weight_table(Oid collation)
{
	WeightTable *table;

	for (table = weight_tables; table != NULL; table = table->next)
	{
		if (table->collation == collation)
			return table;
	}
	table = MemoryContextAllocZero(TopMemoryContext, sizeof(WeightTable));
	table->collation = collation;
	table->next = weight_tables;
	weight_tables = table;
	return table;
}

/* Under a bytewise collation only citext needs weights. Under others, primary ones ignore case. */
static size_t
lower_case_key(const char *string, char *output, size_t capacity)
{
	char *lower = str_tolower(string, strlen(string), DEFAULT_COLLATION_OID);
	size_t length = strlcpy(output, lower, capacity);

	pfree(lower);
	return length;
}

static pg_noinline void
learn_weight(Weight *weight, Oid collation, const char *character, int length)
{
	char string[MAX_MULTIBYTE_CHAR_LEN + 1] = {0};
	char key[128];
	size_t key_length = 0;

	memcpy(string, character, length);
	if (pg_verifymbstr(string, length, true))
		key_length = collation_is_bytewise(collation)
						 ? lower_case_key(string, key, sizeof(key))
						 : collation_sort_key(collation, string, key, sizeof(key));
	if (key_length >= sizeof(key))
		key_length = 0;

	*weight = (Weight){.known = true};
	while (weight->length < Min(key_length, sizeof(weight->bytes)) &&
		   key[weight->length] != LEVEL_SEPARATOR)
	{
		weight->bytes[weight->length] = key[weight->length];
		weight->length++;
	}
}

static Weight *
wide_weight(WeightTable *table, const char *character, int length)
{
	uint32 packed = 0;
	WideWeight *entry;

	if (table->wide == NULL)
		table->wide =
			MemoryContextAllocZero(TopMemoryContext, WIDE_CHARACTER_ENTRIES * sizeof(WideWeight));

	for (int i = 0; i < length; i++)
		packed = packed << 8 | (uint8) character[i];
	entry = &table->wide[murmurhash32(packed) % WIDE_CHARACTER_ENTRIES];
	if (entry->character != packed)
		*entry = (WideWeight){.character = packed};
	return &entry->weight;
}

int
stride_text_weights(Oid collation, ByteString text, uint8 *output, int capacity)
{
	WeightTable *table = weight_table(collation);
	int written = 0;

	for (int position = 0; position < text.length && written < capacity;)
	{
		const char *character = text.data + position;
		int length = 1;
		Weight *weight;

		if (likely(!IS_HIGHBIT_SET(*character)))
			weight = &table->ascii[(uint8) *character];
		else
		{
			length = pg_encoding_mblen(GetDatabaseEncoding(), character);
			length = Min(length, text.length - position);
			weight = wide_weight(table, character, length);
		}
		if (unlikely(!weight->known))
			learn_weight(weight, collation, character, length);

		memcpy(output + written, weight, sizeof(Weight));
		written += weight->length;
		position += length;
	}
	return Min(written, capacity);
}
