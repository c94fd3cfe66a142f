/*
 * probes.c
 *		Searches an index for a join's next keys together, so that their waits overlap.
 *
 * A round takes all its keys through one stage before the next: routes, leaves, tuples, the locked
 * read, and the table's rows. While blocks come from disk it is longer, and advises the kernel
 * before it reads. Only the locked read is more than advice, and it is the one that the scan would
 * have made, just earlier: the join has made sure that it will come to each key.
 */
#include "postgres.h"

#include "access/xact.h"

#include "base/features.h"
#include "base/pause.h"
#include "base/settings.h"
#include "bounds/builder.h"
#include "bounds/preprocess.h"
#include "compat/btree.h"
#include "prefetch/rows.h"
#include "scan/heap_prefetch.h"
#include "scan/probes.h"
#include "scan/read_leaf.h"
#include "scan/reader.h"

/* Chosen: keys with many matches each still overlap their leaves a little. */
#define FEWEST_PROBES 4

/*
 * Estimated: to check and copy more matches than this, of which a semi join wants one, takes longer
 * than an answer saves. Chosen: so many rounds then only prefetch, which makes a new try cheap.
 */
#define MOST_MATCHES_PER_ANSWER 32
#define ROUNDS_WITHOUT_ANSWERS 32

struct Probes
{
	Reader *reader;
	ProbeShape shape;
	const KeyComparator *comparators[INDEX_MAX_KEYS];
	bool may_answer;
	int rounds_to_rest; /* before it answers again */
	bool requests_rows;

	Advisor leaf_advisor;
	Advisor row_advisor;
	int64 index_reads; /* the reader's, and the others, when the last round began */
	int64 other_reads;

	int count;
	int nmatches;	  /* in the round's answers */
	int nrows;		  /* that the round's probes will fetch from the table */
	int ninitialized; /* answers; the rest of this memory is untouched */
	KeyValue *values;
	SearchKey keys[MOST_PROBES];
	ItemPointerData rows[MAX_DISTANCE];
	Descent descents[MOST_PROBES];
	Answer answers[MOST_PROBES];
};

/*
 * Without WAL, hints need the leaf's pin. And a row that is taken as all-visible needs its page's
 * predicate lock at that moment, when the join may never ask for it.
 */
static bool
may_drop_pins(IndexScanDesc descriptor)
{
	return RelationNeedsWAL(descriptor->indexRelation) &&
		   !(descriptor->xs_want_itup && IsolationIsSerializable());
}

Probes *
stride_probes_create(Reader *reader, const ProbeShape *shape)
{
	Builder builder = {reader->bounds, 0, FALLBACK_NONE};
	Probes *probes;

	if (reader->btree->cache_tag == 0 || !stride_enable_key_cache)
		return NULL;
	probes = palloc(sizeof(Probes));
	memset(probes, 0, offsetof(Probes, keys));

	/* An unknown comparison could fail, or have effects. */
	for (; builder.column < Min(shape->ncolumns, reader->btree->layout.nknown); builder.column++)
	{
		const KeyComparator *comparator =
			stride_builder_comparator(&builder, shape->keys[builder.column]);

		if (comparator == NULL || comparator->argument_kind == KEY_OPAQUE)
			break;
		probes->comparators[builder.column] = comparator;
	}
	if (builder.column == 0)
	{
		pfree(probes);
		return NULL;
	}

	probes->reader = reader;
	probes->shape = *shape;
	probes->shape.ncolumns = builder.column;
	probes->may_answer =
		shape->is_exact && builder.column == shape->ncolumns && may_drop_pins(reader->descriptor);
	probes->requests_rows = stride_rows_can_be_requested(reader->descriptor->heapRelation);
	probes->values = palloc(sizeof(KeyValue) * MOST_PROBES * builder.column);
	probes->index_reads = reader->index_reads;
	probes->other_reads = reads_outside_index(reader);
	return probes;
}

static inline bool
gives_answers(const Probes *probes)
{
	return probes->may_answer && probes->rounds_to_rest == 0;
}

int
stride_probes_restart(Probes *probes)
{
	int wanted = Max(probes->leaf_advisor.distance, probes->row_advisor.distance);

	if (wanted == 0 && probes->nrows > 0)
		wanted = Min(MOST_ROWS_TO_REQUEST * probes->count / probes->nrows, DESCENTS_AT_ONCE);
	else
		wanted = Max(wanted, DESCENTS_AT_ONCE);
	if (probes->nmatches > probes->count * MOST_MATCHES_PER_ANSWER)
		probes->rounds_to_rest = ROUNDS_WITHOUT_ANSWERS;
	else
		probes->rounds_to_rest -= probes->rounds_to_rest > 0;

	/* The first round is short, since nothing is known of its matches. */
	if (probes->may_answer && probes->ninitialized == 0)
		wanted = FEWEST_PROBES;
	probes->count = probes->nmatches = probes->nrows = 0;
	return Max(FEWEST_PROBES, Min(wanted, MOST_PROBES));
}

int
stride_probes_add(Probes *probes, const Datum *values)
{
	int ncolumns = probes->shape.ncolumns;
	SearchKey *key = &probes->keys[probes->count];

	Assert(probes->count < MOST_PROBES);
	*key = (SearchKey){ncolumns, ScanDirectionIsBackward(probes->shape.direction),
					   probes->values + (Size) probes->count * ncolumns};
	for (int i = 0; i < ncolumns; i++)
	{
		const KeyComparator *comparator = probes->comparators[i];
		Datum value = values[i];

		if (kind_is_varlena(comparator->argument_kind) && !varlena_is_plain(DatumGetPointer(value)))
			return NO_PROBE;
		value_set_datum(&key->values[i], comparator, value);
	}
	return probes->count++;
}

/* "*last_reads" is the count of blocks read that the previous round saw. */
static bool
wants_advice(const Probes *probes, Advisor *advisor, Relation relation, int64 reads,
			 int64 *last_reads)
{
	bool has_read = reads != *last_reads;

	*last_reads = reads;
	advisor->backoff = Max(advisor->backoff - probes->count, 0);
	if (!stride_enable_prefetch)
		advisor->distance = 0;
	else if (advisor->distance == 0 && has_read)
		stride_advisor_start(advisor, relation, InvalidBlockNumber);
	return advisor->distance > 0;
}

static pg_noinline void
advise_leaves(Probes *probes)
{
	Reader *reader = probes->reader;
	BlockNumber blocks[MOST_PROBES];

	for (int i = 0; i < probes->count; i++)
		blocks[i] = stride_btree_foresee_leaf(&probes->descents[i]);
	reader->counters->counts[COUNTER_PAGES_PREFETCHED] += stride_advise(
		&probes->leaf_advisor, reader->descriptor->indexRelation, blocks, probes->count, 0);
}

static pg_noinline void
advise_rows(Probes *probes)
{
	Reader *reader = probes->reader;
	BlockNumber blocks[MAX_DISTANCE];

	for (int i = 0; i < probes->nrows; i++)
		blocks[i] = ItemPointerGetBlockNumberNoCheck(&probes->rows[i]);
	reader->counters->counts[COUNTER_HEAP_PAGES_PREFETCHED] +=
		stride_advise(&probes->row_advisor, reader->descriptor->heapRelation, blocks, probes->nrows,
					  Max(probes->count - probes->nrows, 0));
}

static inline void
note_rows(Probes *probes, Answer *answer)
{
	const Batch *batch = &answer->batch;
	int count = probes->shape.wants_one_match ? Min(batch->count, 1) : batch->count;

	for (int i = 0; i < count && probes->nrows < MAX_DISTANCE; i++)
	{
		if (!batch->items[i].all_visible)
			probes->rows[probes->nrows++] = batch->tids[i];
	}
	answer->rows_are_requested = probes->requests_rows && probes->nrows <= MOST_ROWS_TO_REQUEST &&
								 !probes->reader->descriptor->xs_want_itup;
}

/* An index without a root leaves its answers on no leaf: the scan must lock it whole. */
static pg_noinline __attribute__((flatten)) void
read_answers(Probes *probes)
{
	Reader *reader = probes->reader;

	Assert(!batch_is_on_leaf(&reader->batch));
	for (; probes->ninitialized < probes->count; probes->ninitialized++)
		stride_batch_init(&probes->answers[probes->ninitialized].batch,
						  reader->bounds->scan_context);

	for (int i = 0; i < probes->count; i++)
	{
		Answer *answer = &probes->answers[i];
		Landing landing;

		batch_release(&answer->batch);
		if (!stride_btree_land(&probes->descents[i], &landing))
			continue;
		answer->key = &probes->keys[i];
		answer->place = landing.place;
		stride_bounds_set_point(reader->bounds, answer->key);
		stride_read_answer(reader, &landing, probes->shape.direction, &answer->batch);
		note_rows(probes, answer);
		probes->nmatches += answer->batch.count;
	}
}

void
stride_probes_run(Probes *probes)
{
	Reader *reader = probes->reader;
	IndexScanDesc descriptor = reader->descriptor;
	int64 reads = pgBufferUsage.shared_blks_read;

	reader->counters->counts[COUNTER_BATCHED_PROBES] += probes->count;
	note_feature(FEATURE_BATCHED_PROBES);
	stride_btree_approach(reader->btree, probes->keys, probes->count, probes->shape.direction,
						  probes->descents);
	if (wants_advice(probes, &probes->leaf_advisor, descriptor->indexRelation, reader->index_reads,
					 &probes->index_reads))
		advise_leaves(probes);

	if (gives_answers(probes))
		read_answers(probes);
	else if (!descriptor->xs_want_itup)
	{
		for (int i = 0; i < probes->count; i++)
			probes->nrows +=
				stride_btree_foresee_row(&probes->descents[i], &probes->rows[probes->nrows]);
	}
	reader->index_reads += pgBufferUsage.shared_blks_read - reads;

	if (probes->requests_rows)
	{
		if (wants_advice(probes, &probes->row_advisor, descriptor->heapRelation,
						 reads_outside_index(reader), &probes->other_reads))
			advise_rows(probes);
		stride_request_rows(descriptor->heapRelation, probes->rows, probes->nrows);
	}
	stride_pause_point("after-probes");
}

const Answer *
stride_probes_answer(const Probes *probes, int number)
{
	const Answer *answer = &probes->answers[number];

	Assert(number >= 0 && number < probes->count);
	return gives_answers(probes) && batch_is_on_leaf(&answer->batch) ? answer : NULL;
}

void
stride_reader_take_answer(Reader *reader, const Answer *answer)
{
	count_index_search(reader->descriptor);
	if (answer->batch.leaf.more[far_side(answer->batch.leaf.direction)])
		stride_bounds_set_point(reader->bounds, answer->key);
	stride_reader_restart(reader, 0);
	stride_batch_copy(&reader->batch, &answer->batch);
	reader->place = answer->place;
	reader->rows_are_requested = answer->rows_are_requested;
}
