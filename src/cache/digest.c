/*
 * digest.c
 *		Digests: guesses at where in a leaf a key lies, made before the leaf is touched.
 *
 * Evenly spaced keys need only a line, which fits in the page's entry. Otherwise each key gets a
 * 16-bit abbreviation: its image's bits at the first 16 places where neighbours on the page first
 * differ. That drops the common prefix, equal leading columns, and every other bit that tells no
 * two keys apart, such as the high bits of digits or of a small id behind a tenant. Abbreviations
 * sort as the page's own keys do. Where 16 bits leave many ties, a hash byte settles them.
 *
 *	header | abbreviations | addresses, unless evenly spaced | fingerprints, if needed
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bitutils.h"

#include "base/vector.h"
#include "cache/digest.h"
#include "cache/key_images.h"

#define ABBREVIATION_BITS 16

/* A line is cheap to fit; a digest costs as much as several probes save. */
#define VISITS_TO_FIT_LINE 2
#define VISITS_TO_BUILD 6

#define FEWEST_TUPLES 8
#define LINE_TOLERANCE 1

/* Wear, out of 256, for a wrong guess: for each slot of error on a changed page, and at most. */
#define WEAR_PER_SLOT 2
#define WEAR_STALE 8

/* For each sample of wrong guesses on a page that seems not to have changed. */
#define WEAR_UNCHANGED 64

/* A leaf that wears out a digest sooner is busy enough to be in the CPU's cache, and needs none. */
#define SHORTEST_USEFUL_LIFE 16

/* For each sample, which makes a rest last about 1,800 visits. */
#define WEAR_AT_REST 19

/* In tuples: those that a fit samples, and as much again for the line pointers. */
#define COST_OF_LINE 32

/* One byte holds a tuple's address in these units. */
#define ADDRESS_UNIT (BLCKSZ / 256)

typedef struct DigestHeader
{
	CacheObject object;
	uint16 bits[ABBREVIATION_BITS]; /* places in an image, ascending */
	uint8 has_fingerprints;			/* not bool, which an overwritten byte need not be */
} DigestHeader;

StaticAssertDecl(sizeof(DigestHeader) <= CACHE_LINE, "a digest's header must fit in one line");

/* Offsets of a digest's parts. */
typedef struct DigestShape
{
	int padded; /* abbreviations, with those that fill the last vector */
	Size addresses;
	Size fingerprints;
} DigestShape;

static inline DigestShape
digest_shape(int ntuples, bool has_addresses)
{
	DigestShape shape = {.padded = TYPEALIGN(INT16_LANES, ntuples)};

	shape.addresses = CACHE_LINE + shape.padded * sizeof(int16);
	shape.fingerprints = shape.addresses + (has_addresses ? ntuples : 0);
	return shape;
}

/* Bits beyond the image's end are those of "padding". */
static inline int16
abbreviate(const DigestHeader *header, ByteString image, uint8 padding)
{
	uint32 abbreviation = 0;

	for (int i = 0; i < ABBREVIATION_BITS; i++)
	{
		uint32 bit = header->bits[i];
		uint32 position = bit / BITS_PER_BYTE;
		uint8 byte = position < (uint32) image.length ? image.data[position] : padding;

		abbreviation = abbreviation << 1 | (byte >> (7 - bit % BITS_PER_BYTE) & 1);
	}
	return (int16) (abbreviation ^ 0x8000);
}

static inline uint8
fingerprint(ByteString image)
{
	return (uint8) hash_bytes((const unsigned char *) image.data, image.length);
}

static inline int
rank_on_line(const PageEntry *entry, int64 ordinal, bool after)
{
	float rank =
		(float) (int64) ((uint64) ordinal - (uint64) entry->line_origin) * entry->line_slope;

	/* Written so that NaN, from an overwritten entry, gives 0. */
	if (!(rank > -0.5F))
		return 0;
	return rank < (float) entry->ntuples ? (int) (rank + 0.5F) + after : entry->ntuples;
}

/* The search reads the tuples on both sides of its position; finding a match's end, one more. */
static inline void
prefetch_around(Page page, const PageEntry *entry, const uint8 *addresses, int rank)
{
	int width = Min(abs(entry->tuple_spacing), 2 * CACHE_LINE);

	__builtin_prefetch(page + SizeOfPageHeaderData + rank * sizeof(ItemIdData));
	__builtin_prefetch(page + SizeOfPageHeaderData + (rank + 2) * sizeof(ItemIdData));
	if (addresses == NULL && entry->first_address == 0)
		return;

	for (int i = Max(rank - 1, 0); i <= rank + 1 && i < entry->ntuples; i++)
	{
		int address = addresses != NULL ? addresses[i] * ADDRESS_UNIT
										: entry->first_address - i * entry->tuple_spacing;

		__builtin_prefetch(page + (address & (BLCKSZ - 1)));
		__builtin_prefetch(page + ((address + width - 1) & (BLCKSZ - 1)));
	}
}

static inline int
rank_in_digest(const char *digest, DigestShape shape, int ntuples, const SearchKey *key,
			   const KeyImage *image)
{
	const DigestHeader *header = (const DigestHeader *) digest;
	const int16 *abbreviations = (const int16 *) (digest + CACHE_LINE);

	/* The image of a key that lies after its values ends in a marker. */
	ByteString bytes = {(const char *) image->bytes, image->length - key->after};
	int16 wanted = abbreviate(header, bytes, key->after ? 0xFF : 0);
	int first = count_less_int16(abbreviations, shape.padded, wanted);
	int end;

	first = Min(first, ntuples);
	if (!key->after && !header->has_fingerprints)
		return first;

	for (end = first; end < ntuples && abbreviations[end] == wanted;)
		end++;
	if (end - first > 1 && header->has_fingerprints &&
		arena_holds(digest, shape.fingerprints + ntuples))
	{
		const char *fingerprints = digest + shape.fingerprints;
		const char *match = memchr(fingerprints + first, fingerprint(bytes), end - first);

		if (match != NULL)
			return (int) (match - fingerprints) + key->after;
	}
	return key->after ? end : first;
}

int
stride_digest_guess(const PageEntry *shared_entry, uint32 index_tag, const SearchKey *key,
					const KeyImage *image, Page page)
{
	PageEntry entry = *shared_entry;
	const uint8 *addresses = NULL;
	int rank;

	pg_compiler_barrier();
	if (key->ncolumns == 0 || entry.ntuples > MaxIndexTuplesPerPage)
		return NO_GUESS;

	if (entry.summary == SUMMARY_LINE && kind_is_ordinal(key->values[0].kind))
		rank = rank_on_line(&entry, key->values[0].ordinal, key->after);
	else
	{
		const char *digest = (const char *) entry_object_address(&entry);
		DigestShape shape = digest_shape(entry.ntuples, entry.first_address == 0);

		if (digest == NULL || !arena_holds(digest, shape.fingerprints))
			return NO_GUESS;
		for (Size offset = 0; offset < shape.fingerprints; offset += CACHE_LINE)
			__builtin_prefetch(digest + offset);
		if (entry_object(&entry, index_tag, CACHE_DIGEST) == NULL)
			return NO_GUESS;

		rank = rank_in_digest(digest, shape, entry.ntuples, key, image);
		if (entry.first_address == 0)
			addresses = (const uint8 *) digest + shape.addresses;
	}

	prefetch_around(page, &entry, addresses, rank);
	return rank;
}

static int
tuple_address(Page page, int rank)
{
	return ItemIdGetOffset(PageGetItemId(page, page_start(page) + rank));
}

/* Tuples of one size that were added in key order lie evenly spaced. */
static void
describe_addresses(PageEntry *entry, Page page, int ntuples)
{
	int first = tuple_address(page, 0);
	int spacing = first - tuple_address(page, 1);

	entry->ntuples = (uint16) ntuples;
	for (int rank = 2; rank < ntuples; rank++)
	{
		if (tuple_address(page, rank) != first - rank * spacing)
		{
			first = 0;
			spacing = (BLCKSZ - ((PageHeader) page)->pd_upper) / (ntuples + 1);
			break;
		}
	}
	entry->first_address = (uint16) first;
	entry->tuple_spacing = (int16) spacing;
}

static bool
ordinal_at(KeyKind kind, Page page, int rank, int64 *ordinal)
{
	const char *attribute = first_attribute(page_tuple(page, page_start(page) + rank));

	if (attribute != NULL)
		*ordinal = attribute_ordinal(kind, attribute);
	return attribute != NULL;
}

/* Samples the page: a line that fits badly between the samples costs only a longer search. */
static bool
fit_line(PageEntry *entry, const KeyLayout *layout, Page page, int ntuples)
{
	KeyKind kind = layout->columns[0].comparator.column_kind;
	PageEntry line = *entry;
	int64 ordinal;

	if (!kind_is_ordinal(kind))
		return false;
	arena_charge(COST_OF_LINE);
	if (!ordinal_at(kind, page, 0, &line.line_origin) ||
		!ordinal_at(kind, page, ntuples - 1, &ordinal) || ordinal == line.line_origin)
		return false;

	line.line_slope =
		(float) (ntuples - 1) / (float) (int64) ((uint64) ordinal - (uint64) line.line_origin);
	line.ntuples = (uint16) ntuples;
	for (int rank = 1; rank < ntuples; rank += 1 + ntuples / 16)
	{
		if (!ordinal_at(kind, page, rank, &ordinal) ||
			abs(rank_on_line(&line, ordinal, false) - rank) > LINE_TOLERANCE)
			return false;
	}

	describe_addresses(&line, page, ntuples);
	line.summary = SUMMARY_LINE;
	line.demand = 0;
	*entry = line;
	return true;
}

/* Chooses the abbreviation's bits, and returns how many neighbours they fail to tell apart. */
static int
choose_bits(DigestHeader *header, const PageImages *images)
{
	uint16 pairs_split[MAX_IMAGE_LENGTH * BITS_PER_BYTE] = {0};
	int unsplit = 0;
	int nbits = 0;

	for (int i = 1; i < images->count; i++)
	{
		ByteString left = page_image(images, i - 1);
		ByteString right = page_image(images, i);
		int position = common_prefix_length(left, right);

		if (position < Min(left.length, right.length))
		{
			uint8 difference = left.data[position] ^ right.data[position];

			pairs_split[position * BITS_PER_BYTE + 7 - pg_leftmost_one_pos32(difference)]++;
			unsplit++;
		}
	}

	for (int bit = 0; unsplit > 0 && nbits < ABBREVIATION_BITS; bit++)
	{
		if (pairs_split[bit] > 0)
		{
			header->bits[nbits++] = (uint16) bit;
			unsplit -= pairs_split[bit];
		}
	}

	/* A repeated bit changes no order. */
	for (; nbits > 0 && nbits < ABBREVIATION_BITS; nbits++)
		header->bits[nbits] = header->bits[nbits - 1];
	return unsplit;
}

static pg_noinline void
build_digest(PageEntry *entry, uint32 index_tag, const KeyLayout *layout, Page page, int ntuples,
			 CacheObject *old)
{
	CacheTime claim = stride_entry_claim(entry, VISITS_TO_BUILD);
	Size largest = digest_shape(ntuples, true).fingerprints + ntuples;
	PageEntry described;
	PageImages images;
	DigestShape shape;
	DigestHeader *header;
	int16 *abbreviations;
	uint8 *digest;

	if (!stride_arena_has_room(largest - ntuples, claim, old) || !stride_page_is_sound(page) ||
		!stride_page_images_init(&images, layout, page, page_start(page)))
		return;

	describe_addresses(&described, page, ntuples);
	shape = digest_shape(ntuples, described.first_address == 0);

	digest = palloc0(largest);
	header = (DigestHeader *) digest;
	header->object.tag = object_tag(index_tag, entry->block, CACHE_DIGEST);
	header->object.kind = CACHE_DIGEST;
	header->has_fingerprints = choose_bits(header, &images) > ntuples / 8;

	abbreviations = (int16 *) (digest + CACHE_LINE);
	for (int rank = 0; rank < ntuples; rank++)
	{
		abbreviations[rank] = abbreviate(header, page_image(&images, rank), 0);
		if (described.first_address == 0)
			digest[shape.addresses + rank] = (uint8) (tuple_address(page, rank) / ADDRESS_UNIT);
		if (header->has_fingerprints)
			digest[shape.fingerprints + rank] = fingerprint(page_image(&images, rank));
	}
	for (int rank = ntuples; rank < shape.padded; rank++)
		abbreviations[rank] = PG_INT16_MAX;

	if (stride_arena_store(entry, &header->object,
						   shape.fingerprints + (header->has_fingerprints ? ntuples : 0), claim,
						   old))
	{
		entry->built = stride_arena.now;
		entry->ntuples = described.ntuples;
		entry->first_address = described.first_address;
		entry->tuple_spacing = described.tuple_spacing;
	}
	pfree(digest);
	pfree(images.bytes.data);
}

pg_noinline void
stride_digest_learn(PageEntry *entry, uint32 index_tag, const KeyLayout *layout, Page page,
					int guess, int rank)
{
	int ntuples = page_end(page) - page_start(page);
	int error = abs(guess - rank);
	CacheObject *old;
	int visits = VISITS_TO_BUILD;

	if (!arena_has_credit() || ntuples < FEWEST_TUPLES || ntuples > MaxIndexTuplesPerPage)
		return;

	if (entry->summary == SUMMARY_RESTING)
	{
		if (descent_is_sampled() && entry_wear(entry, WEAR_AT_REST))
			entry_forget_summary(entry);
		return;
	}

	/* Rebuild only once wrong guesses have cost about what a build does. */
	if (guess != NO_GUESS)
	{
		if (ntuples == entry->ntuples && (error <= LINE_TOLERANCE || !descent_is_sampled()))
			return;
		if (!entry_wear(entry, ntuples == entry->ntuples ? WEAR_UNCHANGED
														 : Min(error * WEAR_PER_SLOT, WEAR_STALE)))
			return;
	}
	else
	{
		if (entry->summary != SUMMARY_NONE)
			entry_forget_summary(entry);
		visits = stride_entry_visit(entry, VISITS_TO_BUILD);
		if (visits != VISITS_TO_FIT_LINE && visits != VISITS_TO_BUILD)
			return;
	}

	/* A line that guessed badly on an unchanged page would be fitted again just as badly. */
	old = entry_object(entry, index_tag, CACHE_DIGEST);
	if ((guess == NO_GUESS || ntuples != entry->ntuples) && fit_line(entry, layout, page, ntuples))
	{
		if (old != NULL)
			stride_arena_free(old);
	}
	else if (old != NULL && stride_arena.now - entry->built < SHORTEST_USEFUL_LIFE)
	{
		stride_arena_free(old);
		entry->summary = SUMMARY_RESTING;
	}
	else if (visits == VISITS_TO_BUILD)
		build_digest(entry, index_tag, layout, page, ntuples, old);
}
