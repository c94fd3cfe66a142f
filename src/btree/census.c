/*
 * census.c
 *		Estimating an index's groups from the index itself.
 *
 * No group ends in a subtree whose two pivots are of one group, so only the other subtrees are
 * read: all of them where they are few, and otherwise a sample. That is never many more pages than
 * one skip scan over the index reads.
 *
 * One page is locked at a time. The result only sets a price, so a page that has split meanwhile is
 * taken as it is, and one that is not what its parent promised counts as empty.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "btree/census.h"
#include "compat/btree.h"
#include "key/prefix.h"
#include "key/value.h"
#include "page/page.h"

/*
 * The most pages read on one level. Chosen: it covers every parent of leaves in an index of some
 * five million short keys, and beyond that leaves no gap wider than about 2% of the index.
 */
#define PAGES_PER_LEVEL 64

typedef struct Survey
{
	KeyLayout layout;
	int ncolumns;
	BlockNumber nblocks;
	Census total;
} Survey;

typedef struct Subtree
{
	BlockNumber block;
	uint32 level;
	IndexTuple low; /* a copy of the pivot before it, or NULL at the index's low end */
	double weight;	/* how many subtrees it stands for */
	int allowance;	/* how many of its pages may be read on each level */
} Subtree;

/* The offsets of a page whose key is of another group than the next key. */
typedef struct GroupEnds
{
	int count;
	OffsetNumber offsets[MaxOffsetNumber];
} GroupEnds;

/* The key at an offset, or the high key at the page's end. NULL is either end of the index. */
static IndexTuple
key_at(Page page, const Subtree *subtree, int offset)
{
	if (offset == page_end(page))
		return P_RIGHTMOST(BTPageGetOpaque(page)) ? NULL : page_tuple(page, P_HIKEY);
	return subtree->level > 0 && offset == page_start(page) ? subtree->low
															: page_tuple(page, offset);
}

static bool
names_a_group(const Survey *survey, IndexTuple key)
{
	return key != NULL && BTreeTupleGetNAtts(key, survey->layout.index) >= survey->ncolumns;
}

static bool
are_of_one_group(const Survey *survey, IndexTuple left, IndexTuple right)
{
	return names_a_group(survey, left) && names_a_group(survey, right) &&
		   stride_columns_in_common(&survey->layout, survey->ncolumns, left, right) ==
			   survey->ncolumns;
}

/* Bisects, so that a long group takes few comparisons. */
static void
find_group_ends(const Survey *survey, Page page, const Subtree *subtree, int from, int to,
				GroupEnds *ends)
{
	int middle = (from + to) / 2;

	if (from == to ||
		are_of_one_group(survey, key_at(page, subtree, from), key_at(page, subtree, to)))
		return;
	if (middle == from)
	{
		ends->offsets[ends->count++] = (OffsetNumber) from;
		return;
	}
	find_group_ends(survey, page, subtree, from, middle, ends);
	find_group_ends(survey, page, subtree, middle, to, ends);
}

/*
 * Spreads a sample evenly over the children in which groups end, and returns its size. New values
 * mostly arrive at an end of the index, so the first and the last child stand only for themselves.
 */
static int
choose_children(Page page, const Subtree *parent, const GroupEnds *ends, Subtree *children)
{
	int count = Min(ends->count, parent->allowance);
	int at_each_end = count > 2 ? 1 : 0;

	for (int i = 0; i < count; i++)
	{
		double stands_for = 1;
		int chosen = i == 0 ? 0 : ends->count - 1;
		IndexTuple low;

		if (i >= at_each_end && i < count - at_each_end)
		{
			stands_for = (double) (ends->count - 2 * at_each_end) / (count - 2 * at_each_end);
			chosen = at_each_end + (int) ((i - at_each_end + 0.5) * stands_for);
		}
		low = key_at(page, parent, ends->offsets[chosen]);
		children[i] =
			(Subtree){.block = BTreeTupleGetDownLink(page_tuple(page, ends->offsets[chosen])),
					  .level = parent->level - 1,
					  .low = low != NULL ? CopyIndexTuple(low) : NULL,
					  .weight = parent->weight * stands_for,
					  .allowance = parent->allowance / count};
	}
	return count;
}

/* Unlike a scan, this raises no error at a bad link: the statement may not need the index. */
static Buffer
lock_top_page(const Survey *survey, const Subtree *subtree)
{
	Relation index = survey->layout.index;
	Buffer buffer;
	Page page;

	CHECK_FOR_INTERRUPTS();
	if (subtree->block == BTREE_METAPAGE || subtree->block >= survey->nblocks)
		return InvalidBuffer;

	buffer = ReadBuffer(index, subtree->block);
	_bt_lockbuf(index, buffer, BT_READ);
	page = BufferGetPage(buffer);
	if (page_is_live(page, subtree->level) && PageGetMaxOffsetNumber(page) <= MaxIndexTuplesPerPage)
		return buffer;
	_bt_relbuf(index, buffer);
	return InvalidBuffer;
}

static void
survey_subtree(Survey *survey, const Subtree *subtree)
{
	Subtree children[PAGES_PER_LEVEL];
	int nchildren = 0;
	GroupEnds ends;
	Buffer buffer;
	Page page;

	check_stack_depth();
	buffer = lock_top_page(survey, subtree);
	if (!BufferIsValid(buffer))
		return;

	page = BufferGetPage(buffer);
	ends.count = 0;
	find_group_ends(survey, page, subtree, page_start(page), page_end(page), &ends);
	if (subtree->level > 0)
		nchildren = choose_children(page, subtree, &ends, children);
	else
	{
		survey->total.groups += subtree->weight * ends.count;
		survey->total.leaves += subtree->weight;
	}
	_bt_relbuf(survey->layout.index, buffer);

	for (int i = 0; i < nchildren; i++)
	{
		survey_subtree(survey, &children[i]);
		if (children[i].low != NULL)
			pfree(children[i].low);
	}
}

Census
stride_take_census(Relation index, int ncolumns, BlockNumber nblocks)
{
	KeyColumn columns[INDEX_MAX_KEYS];
	Survey survey = {.ncolumns = ncolumns, .nblocks = nblocks};
	Buffer root;

	stride_layout_init(&survey.layout, index, columns);
	Assert(ncolumns > 0 && ncolumns <= survey.layout.ncolumns);

	root = lock_root_page(index);
	if (BufferIsValid(root))
	{
		Subtree whole = {.block = BufferGetBlockNumber(root),
						 .level = BTPageGetOpaque(BufferGetPage(root))->btpo_level,
						 .weight = 1,
						 .allowance = PAGES_PER_LEVEL};

		/* A root that has just split may lie beyond the length that the caller knows. */
		survey.nblocks = Max(nblocks, whole.block + 1);
		_bt_relbuf(index, root);
		survey_subtree(&survey, &whole);
	}
	return (Census){Max(survey.total.groups, 1), Max(survey.total.leaves, 1)};
}
