/*
 * memoized.c
 *		Guesses which outer rows a join's Memoize node will answer, so that they get no probe.
 *
 * Its table is private. A wrong guess costs a probe in vain, or leaves one unbatched.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/datum.h"

#include "executor/memoized.h"

/*
 * Estimated: holding a row and guessing costs an eighth of what a batched probe saves. The span is
 * chosen to be a few rounds.
 */
#define ROWS_PER_MISS 8
#define ROWS_TO_JUDGE 64

/* Chosen: 16 kB, and far fewer than the node keeps under the default work_mem. */
#define RECENT_PARAMS 4096

struct Memoized
{
	const MemoizeState *node;
	List *params;				 /* the join's */
	MemoizeInstrumentation last; /* when it was last judged */
	bool misses_often;
	uint32 hashes[RECENT_PARAMS];
};

Memoized *
stride_memoized_create(const NestLoopState *join)
{
	Memoized *memoized;

	if (!IsA(innerPlanState(join), MemoizeState))
		return NULL;
	memoized = palloc0(sizeof(Memoized));
	memoized->node = (MemoizeState *) innerPlanState(join);
	memoized->params = ((NestLoop *) join->js.ps.plan)->nestParams;
	memoized->misses_often = true;
	return memoized;
}

bool
stride_review_memoized(Memoized *memoized)
{
	const MemoizeInstrumentation *now = &memoized->node->stats;
	uint64 misses = now->cache_misses - memoized->last.cache_misses;
	uint64 rows = misses + now->cache_hits - memoized->last.cache_hits;

	if (rows >= ROWS_TO_JUDGE)
	{
		memoized->misses_often = misses * ROWS_PER_MISS >= rows;
		memoized->last = *now;
	}
	return memoized->misses_often;
}

bool
stride_note_params(Memoized *memoized, TupleTableSlot *row)
{
	uint32 hash = 0;
	bool was_seen;
	ListCell *cell;

	foreach(cell, memoized->params)
	{
		AttrNumber column = lfirst_node(NestLoopParam, cell)->paramval->varattno;
		Form_pg_attribute type = TupleDescAttr(row->tts_tupleDescriptor, column - 1);
		bool is_null;
		Datum value = slot_getattr(row, column, &is_null);

		if (!is_null)
			hash = hash_combine(hash, datum_image_hash(value, type->attbyval, type->attlen));
	}
	was_seen = memoized->hashes[hash % RECENT_PARAMS] == hash;
	memoized->hashes[hash % RECENT_PARAMS] = hash;
	return was_seen;
}
