/*
 * digest.c
 *		Digests: guesses at where in a leaf a key lies, made before the leaf is touched.
 *
 * Evenly spaced keys need only a linear model, which fits in the page's info. Otherwise each key
 * gets a 16-bit abbreviation: its image's bits at the first 16 offsets where neighbours on the page
 * first differ. That drops the common prefix, equal leading columns, and every other bit that tells
 * no two keys apart, such as the high bits of digits or of a small id behind a tenant.
 * Abbreviations sort as the page's own keys do. Where 16 bits leave many ties, a hash byte settles
 * them.
 *
 *	header | abbreviations | addresses, unless evenly spaced | fingerprints, if needed
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bitutils.h"

#include "base/vector.h"
#include "cache/digest.h"
#include "cache/key_images.h"

/* Derived: an int16, of which a vector compares eight at once. */
#define ABBREVIATION_BITS 16

/*
 * Chosen: a model is cheap, so any repeat will do; a digest waits for signs that the leaf is hot.
 */
#define VISITS_TO_FIT_MODEL 2
#define VISITS_TO_BUILD 6

/* Derived: bisecting fewer takes three comparisons, and checking a right guess takes two. */
#define FEWEST_TUPLES 8

/* In slots. Derived: prefetch_around fetches a guess's neighbours too. */
#define MODEL_TOLERANCE 1

/*
 * Staleness for a wrong guess on a changed page: for each slot of error, and at most. Estimated: a
 * build costs what 32 searches without a guess lose.
 */
#define STALENESS_PER_SLOT 2
#define STALENESS_IF_CHANGED 8

/*
 * For a sampled wrong guess on a page that seems unchanged. Chosen: a rebuild in 500 such guesses.
 */
#define STALENESS_IF_UNCHANGED 64

/*
 * A leaf whose digest goes stale within so many ticks is busy enough to be in the CPU's cache, and
 * goes without one. Chosen as the shortest time that the cache can tell apart.
 */
#define SHORTEST_USEFUL_LIFE CACHE_TIME_GRAIN

/* Staleness for each sampled visit to such a leaf. Chosen to try again after about 1,800 visits. */
#define STALENESS_IN_BACKOFF 19

/* Chosen so that a fit reads a few percent of a leaf. Its line pointers cost as much again. */
#define SAMPLES_IN_MODEL 16
#define COST_OF_MODEL (2 * SAMPLES_IN_MODEL)

/*
 * Chosen: where fewer than one key in so many ties, searching on is cheaper than a byte for each.
 */
#define KEYS_PER_TOLERATED_TIE 8

/* One byte holds a tuple's address in these units. */
#define ADDRESS_UNIT (BLCKSZ / 256)

typedef struct DigestHeader
{
	CacheObject object;
	uint16 bits[ABBREVIATION_BITS]; /* bit offsets in an image, ascending */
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
rank_by_model(const PageInfo *info, int64 ordinal, bool after)
{
	float rank = (float) (int64) ((uint64) ordinal - (uint64) info->origin) * info->slope;

	/* Written so that NaN, from an overwritten info, gives 0. */
	if (!(rank > -0.5F))
		return 0;
	return rank < (float) info->ntuples ? (int) (rank + 0.5F) + after : info->ntuples;
}

/* The search reads the tuples on both sides of its position; finding a match's end, one more. */
static inline void
prefetch_around(Page page, const PageInfo *info, const uint8 *addresses, int rank)
{
	int width = Min(abs(info->tuple_spacing), 2 * CACHE_LINE);

	PREFETCH(page + SizeOfPageHeaderData + rank * sizeof(ItemIdData));
	PREFETCH(page + SizeOfPageHeaderData + (rank + 2) * sizeof(ItemIdData));
	if (addresses == NULL && info->first_address == 0)
		return;

	for (int i = Max(rank - 1, 0); i <= rank + 1 && i < info->ntuples; i++)
	{
		int address = addresses != NULL ? addresses[i] * ADDRESS_UNIT
										: info->first_address - i * info->tuple_spacing;

		PREFETCH(page + (address & (BLCKSZ - 1)));
		PREFETCH(page + ((address + width - 1) & (BLCKSZ - 1)));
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

void
stride_digest_request(const PageInfo *info)
{
	const char *digest = (const char *) summary_address(info);
	Size size = digest_shape(info->ntuples, info->first_address == 0).fingerprints;

	if (digest == NULL || size > BLCKSZ || !arena_holds(digest, size))
		return;
	for (Size offset = 0; offset < size; offset += CACHE_LINE)
		PREFETCH(digest + offset);
}

int
stride_digest_guess(const PageInfo *shared_info, uint32 index_tag, const SearchKey *key,
					const KeyImage *image, Page page)
{
	PageInfo info = *shared_info;
	const uint8 *addresses = NULL;
	int rank;

	pg_compiler_barrier();
	if (key->ncolumns == 0 || info.ntuples > MaxIndexTuplesPerPage)
		return NO_GUESS;

	if (info.summary == SUMMARY_LINEAR && kind_is_ordinal(key->values[0].kind))
		rank = rank_by_model(&info, key->values[0].ordinal, key->after);
	else
	{
		const char *digest = (const char *) summary_address(&info);
		DigestShape shape = digest_shape(info.ntuples, info.first_address == 0);

		if (digest == NULL || !arena_holds(digest, shape.fingerprints))
			return NO_GUESS;
		if (summary_object(&info, index_tag, CACHE_DIGEST) == NULL)
			return NO_GUESS;

		rank = rank_in_digest(digest, shape, info.ntuples, key, image);
		if (info.first_address == 0)
			addresses = (const uint8 *) digest + shape.addresses;
	}

	prefetch_around(page, &info, addresses, rank);
	return rank;
}

static int
tuple_address(Page page, int rank)
{
	return ItemIdGetOffset(PageGetItemId(page, page_start(page) + rank));
}

/* Tuples of one size that were added in key order lie evenly spaced. */
static void
describe_addresses(PageInfo *info, Page page, int ntuples)
{
	int first = tuple_address(page, 0);
	int spacing = first - tuple_address(page, 1);

	info->ntuples = (uint16) ntuples;
	for (int rank = 2; rank < ntuples; rank++)
	{
		if (tuple_address(page, rank) != first - rank * spacing)
		{
			first = 0;
			spacing = (BLCKSZ - ((PageHeader) page)->pd_upper) / (ntuples + 1);
			break;
		}
	}
	info->first_address = (uint16) first;
	info->tuple_spacing = (int16) spacing;
}

static bool
ordinal_at(KeyKind kind, Page page, int rank, int64 *ordinal)
{
	const char *attribute = first_attribute(page_tuple(page, page_start(page) + rank));

	if (attribute != NULL)
		*ordinal = attribute_ordinal(kind, attribute);
	return attribute != NULL;
}

/* Samples the page: a model that fits badly between the samples costs only a longer search. */
static bool
fit_model(PageInfo *info, const KeyLayout *layout, Page page, int ntuples)
{
	KeyKind kind = layout->columns[0].comparator.column_kind;
	PageInfo model = *info;
	int64 ordinal;

	if (!kind_is_ordinal(kind))
		return false;
	spend_build_budget(COST_OF_MODEL);
	if (!ordinal_at(kind, page, 0, &model.origin) ||
		!ordinal_at(kind, page, ntuples - 1, &ordinal) || ordinal == model.origin)
		return false;

	model.slope =
		(float) (ntuples - 1) / (float) (int64) ((uint64) ordinal - (uint64) model.origin);
	model.ntuples = (uint16) ntuples;
	for (int rank = 1; rank < ntuples; rank += 1 + ntuples / SAMPLES_IN_MODEL)
	{
		if (!ordinal_at(kind, page, rank, &ordinal) ||
			abs(rank_by_model(&model, ordinal, false) - rank) > MODEL_TOLERANCE)
			return false;
	}

	describe_addresses(&model, page, ntuples);
	model.summary = SUMMARY_LINEAR;
	model.staleness = 0;
	*info = model;
	return true;
}

/* Chooses the abbreviation's bits, and returns how many neighbours they fail to tell apart. */
static int
choose_bits(DigestHeader *header, const KeyImages *images)
{
	uint16 pairs_split[MAX_IMAGE_LENGTH * BITS_PER_BYTE] = {0};
	int unsplit = 0;
	int nbits = 0;

	for (int i = 1; i < images->count; i++)
	{
		ByteString left = nth_image(images, i - 1);
		ByteString right = nth_image(images, i);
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
build_digest(PageInfo *info, uint32 index_tag, const KeyLayout *layout, Page page, int ntuples,
			 CacheObject *old)
{
	CacheTime min_idle = stride_min_idle_time(info, VISITS_TO_BUILD);
	Size largest = digest_shape(ntuples, true).fingerprints + ntuples;
	PageInfo described;
	KeyImages images;
	DigestShape shape;
	DigestHeader *header;
	int16 *abbreviations;
	uint8 *digest;

	if (!stride_arena_has_room(largest - ntuples, min_idle, old) ||
		!stride_page_is_well_formed(page) ||
		!stride_key_images_init(&images, layout, page, page_start(page)))
		return;

	describe_addresses(&described, page, ntuples);
	shape = digest_shape(ntuples, described.first_address == 0);

	digest = palloc0(largest);
	header = (DigestHeader *) digest;
	header->object.tag = object_tag(index_tag, info->block, CACHE_DIGEST);
	header->object.kind = CACHE_DIGEST;
	header->has_fingerprints = choose_bits(header, &images) > ntuples / KEYS_PER_TOLERATED_TIE;

	abbreviations = (int16 *) (digest + CACHE_LINE);
	for (int rank = 0; rank < ntuples; rank++)
	{
		abbreviations[rank] = abbreviate(header, nth_image(&images, rank), 0);
		if (described.first_address == 0)
			digest[shape.addresses + rank] = (uint8) (tuple_address(page, rank) / ADDRESS_UNIT);
		if (header->has_fingerprints)
			digest[shape.fingerprints + rank] = fingerprint(nth_image(&images, rank));
	}
	for (int rank = ntuples; rank < shape.padded; rank++)
		abbreviations[rank] = PG_INT16_MAX;

	if (stride_arena_store(info, &header->object,
						   shape.fingerprints + (header->has_fingerprints ? ntuples : 0), min_idle,
						   old))
	{
		info->built = stride_arena.now;
		info->ntuples = described.ntuples;
		info->first_address = described.first_address;
		info->tuple_spacing = described.tuple_spacing;
	}
	pfree(digest);
	pfree(images.bytes.data);
}

pg_noinline void
stride_digest_learn(PageInfo *info, uint32 index_tag, const KeyLayout *layout, Page page, int guess,
					int rank)
{
	int ntuples = page_end(page) - page_start(page);
	int error = abs(guess - rank);
	CacheObject *old;
	int visits = VISITS_TO_BUILD;

	Assert(page_is_live(page, 0));
	Assert(rank >= 0 && rank <= ntuples);
	if (!arena_may_build() || ntuples < FEWEST_TUPLES || ntuples > MaxIndexTuplesPerPage)
		return;

	if (info->summary == SUMMARY_BACKOFF)
	{
		if (descent_is_sampled() && add_staleness(info, STALENESS_IN_BACKOFF))
			forget_summary(info);
		return;
	}

	/* Rebuild only once wrong guesses have cost about what a build does. */
	if (guess != NO_GUESS)
	{
		if (ntuples == info->ntuples && (error <= MODEL_TOLERANCE || !descent_is_sampled()))
			return;
		if (!add_staleness(info, ntuples == info->ntuples
									 ? STALENESS_IF_UNCHANGED
									 : Min(error * STALENESS_PER_SLOT, STALENESS_IF_CHANGED)))
			return;
	}
	else
	{
		if (info->summary != SUMMARY_NONE)
			forget_summary(info);
		visits = stride_count_visit(info, VISITS_TO_BUILD);
		if (visits != VISITS_TO_FIT_MODEL && visits != VISITS_TO_BUILD)
			return;
	}

	/* A model that guessed badly on an unchanged page would be fitted again just as badly. */
	old = summary_object(info, index_tag, CACHE_DIGEST);
	if ((guess == NO_GUESS || ntuples != info->ntuples) && fit_model(info, layout, page, ntuples))
	{
		if (old != NULL)
			stride_arena_free(old);
	}
	else if (old != NULL && stride_arena.now - info->built < SHORTEST_USEFUL_LIFE)
	{
		stride_arena_free(old);
		info->summary = SUMMARY_BACKOFF;
	}
	else if (visits == VISITS_TO_BUILD)
		build_digest(info, index_tag, layout, page, ntuples, old);
}
