/*
 * index_groups.c
 *		Keeps each census of an index for as long as it is likely to hold.
 */
#include "postgres.h"

#include "access/genam.h"
#include "utils/hsearch.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat/buffer.h"
#include "planner/index_groups.h"

/*
 * Each new page may be one more leaf for a skip scan to read, however large the index is. Chosen:
 * the share by which those may have grown, well within the half that a wrong estimate may cost.
 */
#define MOST_GROWTH 0.25

/*
 * An index that reuses its pages changes without growing, so all is forgotten this often. That also
 * clears out dropped indexes. Derived: autovacuum's default interval, by which statistics lag too.
 */
#define LIFETIME_MS (60 * 1000)

typedef struct CensusKey
{
	Oid index;
	int ncolumns;
} CensusKey;

typedef struct KeptCensus
{
	CensusKey key;
	Census census;

	/* The index as it was then. VACUUM and ANALYZE set the last two. */
	Oid file;
	BlockNumber pages;
	int32 relpages;
	float4 reltuples;
} KeptCensus;

static HTAB *kept_censuses = NULL;
static TimestampTz kept_since;

static HTAB *
recent_censuses(void)
{
	TimestampTz now = GetCurrentTimestamp();

	if (kept_censuses != NULL && TimestampDifferenceExceeds(kept_since, now, LIFETIME_MS))
	{
		hash_destroy(kept_censuses);
		kept_censuses = NULL;
	}
	if (kept_censuses == NULL)
	{
		HASHCTL control = {.keysize = sizeof(CensusKey), .entrysize = sizeof(KeptCensus)};

		kept_censuses = hash_create("pg_stride censuses", 16, &control, HASH_ELEM | HASH_BLOBS);
		kept_since = now;
	}
	return kept_censuses;
}

static bool
still_holds(const KeptCensus *kept, Relation index, BlockNumber pages)
{
	return kept->file == relation_file_number(index) && kept->relpages == index->rd_rel->relpages &&
		   kept->reltuples == index->rd_rel->reltuples && pages >= kept->pages &&
		   pages - kept->pages <= kept->census.leaves * MOST_GROWTH;
}

Census
stride_index_groups(IndexOptInfo *index, int ncolumns)
{
	CensusKey key = {index->indexoid, ncolumns};
	Relation relation;
	KeptCensus *kept;

	if (ncolumns == 0)
		return (Census){1, 1};

	/* The planner holds a lock on every index that it considers. */
	relation = index_open(index->indexoid, NoLock);
	kept = hash_search(recent_censuses(), &key, HASH_FIND, NULL);
	if (kept == NULL || !still_holds(kept, relation, index->pages))
	{
		/* This may fail, or plan a comparison function's query, so the entry is made after it. */
		Census census = stride_take_census(relation, ncolumns, index->pages);

		kept = hash_search(recent_censuses(), &key, HASH_ENTER, NULL);
		*kept = (KeptCensus){.key = key,
							 .census = census,
							 .file = relation_file_number(relation),
							 .pages = index->pages,
							 .relpages = relation->rd_rel->relpages,
							 .reltuples = relation->rd_rel->reltuples};
	}
	index_close(relation, NoLock);
	return kept->census;
}
