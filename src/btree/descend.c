/*
 * descend.c
 *		Finding a key's leaf: through the cache if the leaf that it suggests proves right, and
 *		otherwise from the root.
 *
 * The proof uses nothing from the cache but the choice of page. Under the page's lock we see that
 * it is a live leaf of this index, that a tuple on it precedes the key (or that it is leftmost),
 * and that its high key does not. Key ranges of live leaves do not overlap, so no other leaf can
 * hold the position.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "base/buffer.h"
#include "base/features.h"
#include "base/pause.h"
#include "base/settings.h"
#include "btree/descend.h"
#include "btree/own_writes.h"
#include "btree/step.h"
#include "cache/digest.h"
#include "compat/btree.h"

/*
 * Bypassing: a scan that the cache keeps misleading consults it only now and then. That trades the
 * hits that it might still have had against locking a wrong leaf before each descent.
 *
 * Chosen: a hit takes 1 off the score, so the cache is bypassed while over a fifth of its leaves
 * are wrong, from the 16th on. Retries then add a sixteenth of a wrong leaf to each descent.
 */
#define WRONG_LEAF_SCORE 4
#define BYPASS_SCORE 64
#define DESCENTS_PER_RETRY 16

bool
stride_btree_is_cacheable(const KeyLayout *layout)
{
	return layout->nknown > 0 && !RelationUsesLocalBuffers(layout->index);
}

void
stride_btree_open(Btree *btree, Relation index, KeyColumn *columns)
{
	stride_layout_init(&btree->layout, index, columns);
	stride_btree_restart(btree);
}

void
stride_btree_restart(Btree *btree)
{
	Relation index = btree->layout.index;

	*btree = (Btree){btree->layout};

	/* A tag that recurs, or collides, only makes the cache suggest wrongly until it relearns. */
	if (stride_btree_is_cacheable(&btree->layout) && stride_arena_open())
	{
		uint32 tag = murmurhash32(MyDatabaseId);

		tag = murmurhash32(tag ^ RelationGetRelid(index));
		btree->cache_tag = murmurhash32(tag ^ relation_file_number(index)) | 1;
	}
}

/*
 * Whether the right sibling of a locked leaf is in memory and links back to it. "next_info", which
 * may be NULL, is probably the sibling's. It learns the buffer, since a scan that skips may never
 * go there.
 */
static pg_noinline bool
sibling_links_back(Relation index, Buffer buffer, PageInfo *next_info)
{
	Buffer sibling = next_info != NULL ? *(volatile Buffer *) &next_info->buffer : InvalidBuffer;
	BlockNumber next = BTPageGetOpaque(BufferGetPage(buffer))->btpo_next;
	BTPageOpaque opaque;
	bool linked;

	Assert(buffer_is_locked(buffer));
	Assert(!P_RIGHTMOST(BTPageGetOpaque(BufferGetPage(buffer))));
	if (sibling == buffer || !stride_pin_recent_buffer(index, next, sibling))
	{
		sibling = stride_find_buffer(index, next);
		if (sibling == buffer || !stride_pin_recent_buffer(index, next, sibling))
			return false;
		if (next_info != NULL && next_info->block == next && next_info->buffer == InvalidBuffer)
			next_info->buffer = sibling;
	}

	/* Left to right is the order in which writers lock siblings too. */
	_bt_lockbuf(index, sibling, BT_READ);

	/* Its header would cost another miss in the TLB. A page of zeros is no leaf. */
	opaque = opaque_address(BufferGetPage(sibling));
	linked =
		P_ISLEAF(opaque) && !P_IGNORE(opaque) && opaque->btpo_prev == BufferGetBlockNumber(buffer);
	_bt_relbuf(index, sibling);
	return linked;
}

/*
 * A split that fails to read the old right sibling leaves behind a plausible leaf that nothing
 * links to, perhaps in a recycled block that a stale route still names. Such an orphan is never
 * rightmost, and never has an LSN that its block had while it was part of the tree.
 *
 * An entry written there would be lost for good, so a writer does not take the cache's word.
 */
static inline bool
is_part_of_tree(const Descent *descent, Buffer buffer)
{
	Relation index = descent->btree->layout.index;
	PageInfo *info = descent->route.info;
	Page page = BufferGetPage(buffer);
	uint32 lsn = (uint32) PageGetLSN(page);

	Assert(page_is_live(page, 0));
	if (unlikely(descent->to_write))
		return P_RIGHTMOST(BTPageGetOpaque(page)) || is_own_write(buffer, PageGetLSN(page)) ||
			   sibling_links_back(index, buffer, descent->next_info);
	if (likely(lsn != 0 && lsn == info->linked_lsn) || P_RIGHTMOST(BTPageGetOpaque(page)))
		return true;
	if (!sibling_links_back(index, buffer, descent->next_info))
		return false;
	if (lsn != 0)
		info->linked_lsn = lsn;
	return true;
}

/* A writer would outdate each digest that it built. */
static inline bool
wants_guess(const Descent *descent, const PageInfo *info)
{
	return info != NULL && stride_enable_slot_guess && !descent->to_write &&
		   descent->key->ncolumns > 0 && !descent->key->values[0].isnull;
}

static inline int
guess_rank(const Descent *descent, const PageInfo *info, Page page)
{
	if (!wants_guess(descent, info))
		return NO_GUESS;
	return stride_digest_guess(info, descent->btree->cache_tag, descent->key, &descent->route.image,
							   page);
}

static inline PagePosition
search_from_rank(const Descent *descent, Page page, int rank)
{
	return stride_search_leaf(&descent->btree->layout, descent->key, page, page_start(page),
							  page_end(page),
							  rank == NO_GUESS ? NO_GUESS : page_start(page) + rank);
}

static inline void
review_guess(const Descent *descent, PageInfo *info, Page page, int guess, PagePosition position)
{
	int rank = position.offset - page_start(page);

	if (rank != guess && wants_guess(descent, info))
		stride_digest_learn(info, descent->btree->cache_tag, &descent->btree->layout, page, guess,
							rank);
}

static inline bool
page_holds_position(const Descent *descent, Page page, PagePosition position)
{
	Assert(is_position(page, position.offset));

	/* A tuple equal to the key proves nothing: its duplicates may begin further left. */
	if (position.offset == page_start(page) && !P_LEFTMOST(BTPageGetOpaque(page)))
		return false;
	return position.offset < page_end(page) ||
		   !key_is_right_of_page(&descent->btree->layout, descent->key, page, descent->direction);
}

/* Leaves the image uninitialised: it is large, and most of it is never used. */
static inline void
begin_descent(Descent *descent, Btree *btree, const SearchKey *key, ScanDirection direction)
{
	Assert(is_direction(direction));
	descent->btree = btree;
	descent->key = key;
	descent->direction = direction;
	descent->uses_cache = btree->cache_tag != 0 && stride_enable_key_cache;
	descent->to_write = descent->cached = descent->misled = false;
	descent->routed.parent = P_NONE;
	descent->route.info = descent->next_info = NULL;
	descent->buffer = InvalidBuffer;
	descent->guess = NO_GUESS;
}

/* The first stage finds the info of the key's probable leaf. This says whether it can start. */
static inline bool
enter_routes(Descent *descent)
{
	Btree *btree = descent->btree;
	PageInfo *root = descent->uses_cache ? stride_arena_root(btree->cache_tag, false) : NULL;

	descent->cached =
		root != NULL && stride_image_of_key(&descent->route.image, &btree->layout, descent->key);
	descent->route.info = descent->cached ? root : NULL;
	return descent->cached;
}

static inline void
request_sibling(Descent *descent)
{
	Buffer recent;

	if (descent->route.place.slot + 1 >= descent->route.place.nslots)
		return;
	descent->next_info = &descent->route.info[1];
	recent = *(volatile Buffer *) &descent->next_info->buffer;
	if (is_shared_buffer(recent))
	{
		PREFETCH(GetBufferDescriptor(recent - 1), 1);
		PREFETCH(opaque_address(unpinned_page(recent)));
	}
}

/*
 * The second requests that leaf. Only a page that is already in a buffer is considered, so no block
 * number from the cache is ever read from disk.
 */
static inline void
request_leaf(Descent *descent)
{
	const Btree *btree = descent->btree;
	PageInfo *info = descent->route.info;
	Buffer buffer;

	if (info == NULL ||
		(btree->miss_score >= BYPASS_SCORE && btree->cache_misses % DESCENTS_PER_RETRY != 0))
		return;
	buffer = *(volatile Buffer *) &info->buffer;
	if (!is_shared_buffer(buffer) ||
		(unlikely(btree->meets_evictions) &&
		 !buffer_seems_to_hold(buffer, btree->layout.index, info->block)))
		return;

	descent->buffer = buffer;
	prefetch_buffer_lines(buffer);

	/* Pages that no WAL record has touched need their sibling's word every time. */
	if (info->linked_lsn == 0 && !descent->to_write)
		request_sibling(descent);
	if (wants_guess(descent, info))
		stride_digest_request(info);
}

/* The third guesses the key's place in it, and requests the tuples there. */
static inline void
request_tuples(Descent *descent)
{
	if (BufferIsValid(descent->buffer))
		descent->guess = guess_rank(descent, descent->route.info, unpinned_page(descent->buffer));
}

static inline bool
land_on_suggested_leaf(Descent *descent, Landing *landing)
{
	Relation index = descent->btree->layout.index;
	PageInfo *info = descent->route.info;
	Buffer buffer = descent->buffer;
	Page page = unpinned_page(buffer);

	Assert(!RelationUsesLocalBuffers(index));
	stride_pause_point("before-cached-leaf");
	if (!stride_pin_recent_buffer(index, info->block, buffer))
		return false;
	_bt_lockbuf(index, buffer, descent->to_write ? BT_WRITE : BT_READ);

	if (likely(page_is_live(page, 0)))
	{
		landing->position = search_from_rank(descent, page, descent->guess);
		if (likely(page_holds_position(descent, page, landing->position) &&
				   is_part_of_tree(descent, buffer)))
		{
			review_guess(descent, info, page, descent->guess, landing->position);
			landing->buffer = buffer;
			landing->place = descent->route.place;
			return true;
		}
	}
	_bt_relbuf(index, buffer);
	descent->misled = true;
	return false;
}

/* Passes dead pages, and pages that have split since their parent or the metapage was read. */
static inline Buffer
move_right_to_key(const Descent *descent, Buffer buffer)
{
	const KeyLayout *layout = &descent->btree->layout;

	Assert(buffer_is_locked(buffer));
	while (P_IGNORE(BTPageGetOpaque(BufferGetPage(buffer))) ||
		   key_is_right_of_page(layout, descent->key, BufferGetPage(buffer), descent->direction))
		buffer = stride_btree_move_right(layout->index, buffer);
	return buffer;
}

static PageInfo *
root_info(const Descent *descent, Buffer root)
{
	PageInfo *info = stride_arena_root(descent->btree->cache_tag, true);

	if (info != NULL && info->block != BufferGetBlockNumber(root))
		*info = (PageInfo){.block = BufferGetBlockNumber(root)};
	return info;
}

/*
 * From the locked root, goes down to "last_level", teaching the cache each inner page on the way
 * unless "*info", the root's, is NULL. Leaves there the info of the page reached.
 */
static Buffer
walk_down(const Descent *descent, Buffer buffer, uint32 last_level, PageInfo **info,
		  LeafPlace *place)
{
	const KeyLayout *layout = &descent->btree->layout;

	Assert(buffer_is_locked(buffer));
	for (uint32 level = BTPageGetOpaque(BufferGetPage(buffer))->btpo_level;; level--)
	{
		BlockNumber block;
		Page page;
		int offset;

		buffer = move_right_to_key(descent, buffer);
		stride_btree_check_level(layout->index, buffer, level);
		page = BufferGetPage(buffer);
		block = BufferGetBlockNumber(buffer);
		if (*info != NULL && ((*info)->block != block || !descent->cached))
			*info = NULL;
		if (level <= last_level)
			return buffer;

		offset = stride_search_inner(
			layout, descent->key, page, descent->direction,
			block == descent->routed.parent ? page_start(page) + descent->routed.slot : NO_GUESS);
		*place = (LeafPlace){block, offset - page_start(page), page_end(page) - page_start(page)};
		if (*info != NULL)
			*info = stride_route_learn(*info, descent->btree->cache_tag, layout, page, offset,
									   descent->misled ? &descent->route.image : NULL,
									   descent->direction);

		block = BTreeTupleGetDownLink(page_tuple(page, offset));
		_bt_relbuf(layout->index, buffer);
		stride_pause_point("before-child");
		buffer = stride_btree_lock_block(layout->index, InvalidBuffer, block);
	}
}

static pg_noinline bool
descend_from_root(Descent *descent, Landing *landing)
{
	Buffer root = lock_root_page(descent->btree->layout.index);
	PageInfo *info = NULL;
	Page page;
	int guess;

	if (!BufferIsValid(root))
		return false;
	if (descent->uses_cache && !P_ISLEAF(BTPageGetOpaque(BufferGetPage(root))))
	{
		descent->btree->cache_misses++;
		info = root_info(descent, root);
	}

	landing->place = (LeafPlace){P_NONE, 0, 1};
	landing->buffer = walk_down(descent, root, 0, &info, &landing->place);
	page = BufferGetPage(landing->buffer);
	if (info != NULL)
	{
		bool was_evicted = info->buffer != InvalidBuffer && info->buffer != landing->buffer;

		if (info->buffer != landing->buffer || info->linked_lsn != (uint32) PageGetLSN(page))
		{
			info->buffer = landing->buffer;
			info->linked_lsn = (uint32) PageGetLSN(page);
		}

		/* Reading the leaf has put it in the CPU's cache, so a digest would save nothing. */
		if (was_evicted)
		{
			descent->btree->meets_evictions = true;
			info = NULL;
		}
	}
	if (wants_guess(descent, info))
		stride_digest_request(info);
	guess = guess_rank(descent, info, page);
	landing->position = search_from_rank(descent, page, guess);
	review_guess(descent, info, page, guess, landing->position);
	return true;
}

/* While it is unlocked the leaf may split or die, so its position is found and proved again. */
static pg_noinline bool
trade_for_exclusive_lock(const Descent *descent, Landing *landing)
{
	Relation index = descent->btree->layout.index;
	Page page = BufferGetPage(landing->buffer);
	int rank = landing->position.offset - page_start(page);

	_bt_unlockbuf(index, landing->buffer);
	stride_pause_point("before-write-lock");
	_bt_lockbuf(index, landing->buffer, BT_WRITE);
	if (page_is_live(page, 0))
	{
		landing->position = search_from_rank(descent, page, rank);
		if (page_holds_position(descent, page, landing->position))
			return true;
	}
	_bt_relbuf(index, landing->buffer);
	return false;
}

bool
stride_btree_land(Descent *descent, Landing *landing)
{
	Btree *btree = descent->btree;

	if (BufferIsValid(descent->buffer) && land_on_suggested_leaf(descent, landing))
	{
		arena_count_descent(true);
		btree->cache_hits++;
		note_feature(FEATURE_KEY_CACHE);
		btree->miss_score -= btree->miss_score > 0;
		return true;
	}
	if (descent->uses_cache)
		arena_count_descent(false);
	if (descent->misled)
		btree->miss_score = Min(btree->miss_score + WRONG_LEAF_SCORE, BYPASS_SCORE);
	else if (descent->route.info != NULL)
		descent->routed = descent->route.place;
	return descend_from_root(descent, landing) &&
		   (likely(!descent->to_write) || trade_for_exclusive_lock(descent, landing));
}

bool
stride_btree_descend(Btree *btree, const SearchKey *key, ScanDirection direction, Landing *landing)
{
	Descent descent;

	begin_descent(&descent, btree, key, direction);
	if (enter_routes(&descent))
		stride_route_find(&descent.route, btree->cache_tag, direction);
	request_leaf(&descent);
	request_tuples(&descent);
	return stride_btree_land(&descent, landing);
}

/* A search reads line pointers from all over, and the write moves half of them and adds a tuple. */
static inline void
request_lines_to_write(Descent *descent)
{
	PageHeaderData header;
	Page page;

	if (!BufferIsValid(descent->buffer))
		return;
	page = unpinned_page(descent->buffer);
	memcpy(&header, page, SizeOfPageHeaderData);
	for (int offset = CACHE_LINE; offset <= header.pd_lower % BLCKSZ; offset += CACHE_LINE)
		PREFETCH(page + offset, 1);
	PREFETCH(page + (header.pd_upper - 1U) % BLCKSZ, 1);
	if (!is_own_write(descent->buffer, PageGetLSN((Page) &header)))
		request_sibling(descent);
}

static inline void
begin_descent_to_write(Descent *descent, Btree *btree, const SearchKey *key)
{
	begin_descent(descent, btree, key, ForwardScanDirection);
	descent->to_write = true;
}

static inline bool
land_on_guessed_leaf(Btree *btree, const SearchKey *key, const LeafGuess *guess, Landing *landing)
{
	PageInfo info = {.block = guess->block};
	Descent descent;

	begin_descent_to_write(&descent, btree, key);
	descent.route.info = &info;
	descent.route.place = (LeafPlace){P_NONE, 0, 1};
	descent.buffer = guess->buffer;
	descent.guess = guess->rank;
	return is_shared_buffer(guess->buffer) && land_on_suggested_leaf(&descent, landing);
}

pg_noinline __attribute__((flatten)) bool
stride_btree_descend_to_write(Btree *btree, const SearchKey *key, const LeafGuess *guess,
							  Landing *landing)
{
	Descent descent;

	if (guess != NULL && land_on_guessed_leaf(btree, key, guess, landing))
		return true;
	begin_descent_to_write(&descent, btree, key);
	if (enter_routes(&descent))
		stride_route_find(&descent.route, btree->cache_tag, ForwardScanDirection);
	request_leaf(&descent);
	request_lines_to_write(&descent);
	return stride_btree_land(&descent, landing);
}

pg_noinline __attribute__((flatten)) void
stride_btree_approach(Btree *btree, const SearchKey *keys, int count, ScanDirection direction,
					  Descent *descents)
{
	RouteSearch *searches[MOST_DESCENTS_AT_ONCE];
	int nsearches = 0;

	Assert(count <= MOST_DESCENTS_AT_ONCE);
	for (int i = 0; i < count; i++)
	{
		begin_descent(&descents[i], btree, &keys[i], direction);
		if (enter_routes(&descents[i]))
			searches[nsearches++] = &descents[i].route;
	}
	stride_route_find_all(searches, nsearches, btree->cache_tag, direction);
	for (int i = 0; i < count; i++)
		request_leaf(&descents[i]);
	for (int i = 0; i < count; i++)
		request_tuples(&descents[i]);
}

BlockNumber
stride_btree_foresee_leaf(const Descent *descent)
{
	const KeyLayout *layout = &descent->btree->layout;
	BlockNumber block;
	Buffer parent;
	Page page;

	if (descent->route.info != NULL)
		return descent->route.info->block;
	parent = stride_btree_find_parent(descent->btree, descent->key, descent->direction);
	if (!BufferIsValid(parent))
		return BTREE_METAPAGE;
	page = BufferGetPage(parent);
	block = BTreeTupleGetDownLink(page_tuple(
		page, stride_search_inner(layout, descent->key, page, descent->direction, NO_GUESS)));
	_bt_relbuf(layout->index, parent);
	return block;
}

/* The page is not pinned, so it may hold anything. Every address is forced to lie within it. */
bool
stride_btree_foresee_row(const Descent *descent, ItemPointer row)
{
	IndexTupleData tuple;
	BTPageOpaque opaque;
	ItemIdData id;
	Page page;

	if (descent->guess == NO_GUESS)
		return false;
	page = unpinned_page(descent->buffer);
	opaque = opaque_address(page);
	id = *unpinned_line_address(
		page, offset_ahead(P_FIRSTDATAKEY(opaque) + descent->guess, descent->direction));
	memcpy(&tuple, page + MAXALIGN_DOWN(ItemIdGetOffset(&id) % BLCKSZ), sizeof(tuple));
	*row = tuple.t_tid;
	return (tuple.t_info & INDEX_ALT_TID_MASK) == 0;
}

Buffer
stride_btree_find_parent(Btree *btree, const SearchKey *key, ScanDirection direction)
{
	Buffer buffer = lock_root_page(btree->layout.index);
	PageInfo *info = NULL;
	Descent descent;
	LeafPlace place;

	if (!BufferIsValid(buffer))
		return InvalidBuffer;
	if (P_ISLEAF(BTPageGetOpaque(BufferGetPage(buffer))))
	{
		_bt_relbuf(btree->layout.index, buffer);
		return InvalidBuffer;
	}
	begin_descent(&descent, btree, key, direction);
	return walk_down(&descent, buffer, 1, &info, &place);
}
