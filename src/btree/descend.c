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
#include "base/pause.h"
#include "base/settings.h"
#include "btree/descend.h"
#include "btree/step.h"
#include "cache/digest.h"
#include "compat/btree.h"

/* A scan that the cache keeps misleading consults it only now and then. */
#define DOUBT_PER_WRONG_LEAF 4
#define DOUBT_LIMIT 64
#define DESCENTS_PER_DOUBTED_TRY 16

typedef struct Descent
{
	Tree *tree;
	const SearchKey *key;
	ScanDirection direction;
	bool cached;	  /* the cache is in use, and the key has an image */
	bool misled;	  /* it suggested a leaf that failed the proof */
	LeafPlace routed; /* where the routes put a leaf that could not be tried */
	KeyImage image;
} Descent;

bool
stride_tree_is_cacheable(const KeyLayout *layout)
{
	return layout->nknown > 0 && !RelationUsesLocalBuffers(layout->index);
}

void
stride_tree_open(Tree *tree, Relation index, KeyColumn *columns)
{
	*tree = (Tree){0};
	stride_layout_init(&tree->layout, index, columns);

	/* A tag that recurs, or collides, only makes the cache suggest wrongly until it relearns. */
	if (stride_tree_is_cacheable(&tree->layout) && stride_arena_open())
	{
		uint32 tag = murmurhash32(MyDatabaseId);

		tag = murmurhash32(tag ^ RelationGetRelid(index));
		tree->cache_tag = murmurhash32(tag ^ relation_file_number(index)) | 1;
	}
}

/* Whether the right sibling of a locked leaf is in memory and links back to it. */
static pg_noinline bool
sibling_links_back(Relation index, Buffer buffer, Buffer sibling)
{
	BlockNumber next = BTPageGetOpaque(BufferGetPage(buffer))->btpo_next;
	Page page;
	bool linked;

	if (sibling == buffer || !stride_pin_hinted_buffer(index, next, sibling))
	{
		sibling = stride_find_buffer(index, next);
		if (sibling == buffer || !stride_pin_hinted_buffer(index, next, sibling))
			return false;
	}

	/* Left to right is the order in which writers lock siblings too. */
	_bt_lockbuf(index, sibling, BT_READ);
	page = BufferGetPage(sibling);
	linked =
		page_is_live(page, 0) && BTPageGetOpaque(page)->btpo_prev == BufferGetBlockNumber(buffer);
	_bt_relbuf(index, sibling);
	return linked;
}

/*
 * A split that fails to read the old right sibling leaves behind a plausible leaf that nothing
 * links to, perhaps in a recycled block that a stale route still names. Such an orphan is never
 * rightmost, and never has an LSN that its block had while it was part of the tree.
 */
static inline bool
is_part_of_tree(Relation index, Buffer buffer, PageEntry *entry, Buffer sibling_hint)
{
	Page page = BufferGetPage(buffer);
	uint32 lsn = (uint32) PageGetLSN(page);

	if (likely(lsn != 0 && lsn == entry->linked_lsn) || P_RIGHTMOST(BTPageGetOpaque(page)))
		return true;
	if (!sibling_links_back(index, buffer, sibling_hint))
		return false;
	if (lsn != 0)
		entry->linked_lsn = lsn;
	return true;
}

static inline bool
wants_guess(const Descent *descent, const PageEntry *entry)
{
	return entry != NULL && stride_enable_slot_guess && descent->key->ncolumns > 0 &&
		   !descent->key->values[0].isnull;
}

static inline int
guess_rank(const Descent *descent, const PageEntry *entry, Page page)
{
	if (!wants_guess(descent, entry))
		return NO_GUESS;
	return stride_digest_guess(entry, descent->tree->cache_tag, descent->key, &descent->image,
							   page);
}

static inline PagePosition
search_from_rank(const Descent *descent, Page page, int rank)
{
	return stride_search_leaf(&descent->tree->layout, descent->key, page, page_start(page),
							  page_end(page),
							  rank == NO_GUESS ? NO_GUESS : page_start(page) + rank);
}

static inline void
review_guess(const Descent *descent, PageEntry *entry, Page page, int guess, PagePosition position)
{
	int rank = position.offset - page_start(page);

	if (rank != guess && wants_guess(descent, entry))
		stride_digest_learn(entry, descent->tree->cache_tag, &descent->tree->layout, page, guess,
							rank);
}

static inline bool
page_holds_position(const Descent *descent, Page page, PagePosition position)
{
	/* A tuple equal to the key proves nothing: its duplicates may begin further left. */
	if (position.offset == page_start(page) && !P_LEFTMOST(BTPageGetOpaque(page)))
		return false;
	return position.offset < page_end(page) ||
		   !key_is_right_of_page(&descent->tree->layout, descent->key, page, descent->direction);
}

/* The entry of the key's probable leaf, or NULL. Decides whether this descent uses the cache. */
static inline PageEntry *
consult_routes(Descent *descent, LeafPlace *place)
{
	Tree *tree = descent->tree;
	PageEntry *root = stride_arena_root(tree->cache_tag, false);

	if (root == NULL || !stride_image_of_key(&descent->image, &tree->layout, descent->key))
		return NULL;
	descent->cached = true;
	return stride_route_find(root, tree->cache_tag, &descent->image, descent->direction, place);
}

/*
 * Only a page that is already in a buffer is considered, so no block number from the cache ever
 * reaches the disk.
 */
static inline bool
land_on_suggested_leaf(Descent *descent, PageEntry *entry, Landing *landing)
{
	Relation index = descent->tree->layout.index;
	Buffer buffer = *(volatile Buffer *) &entry->buffer;
	Buffer sibling_hint = InvalidBuffer;
	Page page;
	int guess;

	if (!buffer_hint_is_shared(buffer))
		return false;
	if (unlikely(descent->tree->meets_evictions) &&
		!buffer_seems_to_hold(buffer, index, entry->block))
		return false;
	page = prefetch_buffer_lines(buffer);
	if (entry->linked_lsn == 0 && landing->place.slot + 1 < landing->place.nslots)
	{
		/* Pages that no WAL record has touched need their sibling's word every time. */
		sibling_hint = *(volatile Buffer *) &entry[1].buffer;
		if (buffer_hint_is_shared(sibling_hint))
			prefetch_buffer_lines(sibling_hint);
	}
	guess = guess_rank(descent, entry, page);

	stride_pause_point("before-cached-leaf");
	if (!stride_pin_hinted_buffer(index, entry->block, buffer))
		return false;
	_bt_lockbuf(index, buffer, BT_READ);

	if (likely(page_is_live(page, 0)))
	{
		landing->position = search_from_rank(descent, page, guess);
		if (likely(page_holds_position(descent, page, landing->position) &&
				   is_part_of_tree(index, buffer, entry, sibling_hint)))
		{
			review_guess(descent, entry, page, guess, landing->position);
			landing->buffer = buffer;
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
	const KeyLayout *layout = &descent->tree->layout;

	while (P_IGNORE(BTPageGetOpaque(BufferGetPage(buffer))) ||
		   key_is_right_of_page(layout, descent->key, BufferGetPage(buffer), descent->direction))
		buffer = stride_tree_move_right(layout->index, buffer);
	return buffer;
}

static PageEntry *
root_entry(const Descent *descent, Buffer root)
{
	PageEntry *entry = stride_arena_root(descent->tree->cache_tag, true);

	if (entry != NULL && entry->block != BufferGetBlockNumber(root))
		*entry = (PageEntry){.block = BufferGetBlockNumber(root)};
	return entry;
}

/*
 * From the locked root, goes down to "last_level", teaching the cache each inner page on the way
 * unless "*entry", the root's, is NULL. Leaves there the entry of the page reached.
 */
static Buffer
walk_down(const Descent *descent, Buffer buffer, uint32 last_level, PageEntry **entry,
		  LeafPlace *place)
{
	const KeyLayout *layout = &descent->tree->layout;

	for (uint32 level = BTPageGetOpaque(BufferGetPage(buffer))->btpo_level;; level--)
	{
		BlockNumber block;
		Page page;
		int offset;

		buffer = move_right_to_key(descent, buffer);
		stride_tree_check_level(layout->index, buffer, level);
		page = BufferGetPage(buffer);
		block = BufferGetBlockNumber(buffer);
		if (*entry != NULL && ((*entry)->block != block || !descent->cached))
			*entry = NULL;
		if (level <= last_level)
			return buffer;

		offset = stride_search_inner(
			layout, descent->key, page, descent->direction,
			block == descent->routed.parent ? page_start(page) + descent->routed.slot : NO_GUESS);
		*place = (LeafPlace){block, offset - page_start(page), page_end(page) - page_start(page)};
		if (*entry != NULL)
			*entry =
				stride_route_learn(*entry, descent->tree->cache_tag, layout, page, offset,
								   descent->misled ? &descent->image : NULL, descent->direction);

		block = BTreeTupleGetDownLink(page_tuple(page, offset));
		_bt_relbuf(layout->index, buffer);
		stride_pause_point("before-child");
		buffer = stride_tree_lock_block(layout->index, InvalidBuffer, block);
	}
}

static pg_noinline bool
descend_from_root(Descent *descent, bool use_cache, Landing *landing)
{
	Buffer root = lock_root_page(descent->tree->layout.index);
	PageEntry *entry = NULL;
	Page page;
	int guess;

	if (!BufferIsValid(root))
		return false;
	if (use_cache && !P_ISLEAF(BTPageGetOpaque(BufferGetPage(root))))
	{
		descent->tree->cache_misses++;
		entry = root_entry(descent, root);
	}

	landing->place = (LeafPlace){P_NONE, 0, 1};
	landing->buffer = walk_down(descent, root, 0, &entry, &landing->place);
	page = BufferGetPage(landing->buffer);
	if (entry != NULL)
	{
		bool was_evicted = entry->buffer != InvalidBuffer && entry->buffer != landing->buffer;

		if (entry->buffer != landing->buffer || entry->linked_lsn != (uint32) PageGetLSN(page))
		{
			entry->buffer = landing->buffer;
			entry->linked_lsn = (uint32) PageGetLSN(page);
		}

		/* Reading the leaf has put it in the CPU's cache, so a digest would save nothing. */
		if (was_evicted)
		{
			descent->tree->meets_evictions = true;
			entry = NULL;
		}
	}
	guess = guess_rank(descent, entry, page);
	landing->position = search_from_rank(descent, page, guess);
	review_guess(descent, entry, page, guess, landing->position);
	return true;
}

/* Leaves the image uninitialised: it is large, and most of it is never used. */
static inline bool
begin_descent(Descent *descent, Tree *tree, const SearchKey *key, ScanDirection direction)
{
	descent->tree = tree;
	descent->key = key;
	descent->direction = direction;
	descent->cached = false;
	descent->misled = false;
	descent->routed.parent = P_NONE;
	return tree->cache_tag != 0 && stride_enable_key_cache;
}

bool
stride_tree_descend(Tree *tree, const SearchKey *key, ScanDirection direction, Landing *landing)
{
	Descent descent;
	bool use_cache = begin_descent(&descent, tree, key, direction);

	if (use_cache)
	{
		PageEntry *entry = consult_routes(&descent, &landing->place);

		if (entry != NULL &&
			(tree->doubt < DOUBT_LIMIT || tree->cache_misses % DESCENTS_PER_DOUBTED_TRY == 0) &&
			land_on_suggested_leaf(&descent, entry, landing))
		{
			arena_count_descent(true);
			tree->cache_hits++;
			tree->doubt -= tree->doubt > 0;
			return true;
		}
		arena_count_descent(false);
		if (descent.misled)
			tree->doubt = Min(tree->doubt + DOUBT_PER_WRONG_LEAF, DOUBT_LIMIT);
		else if (entry != NULL)
			descent.routed = landing->place;
	}
	return descend_from_root(&descent, use_cache, landing);
}

void
stride_tree_anticipate(Tree *tree, const SearchKey *key, ScanDirection direction)
{
	Descent descent;
	LeafPlace place;
	PageEntry *entry;
	Buffer buffer;

	if (!begin_descent(&descent, tree, key, direction))
		return;
	entry = consult_routes(&descent, &place);
	buffer = entry != NULL ? *(volatile Buffer *) &entry->buffer : InvalidBuffer;
	if (buffer_hint_is_shared(buffer))
		(void) guess_rank(&descent, entry, prefetch_buffer_lines(buffer));
}

Buffer
stride_tree_find_parent(Tree *tree, const SearchKey *key, ScanDirection direction)
{
	Buffer buffer = lock_root_page(tree->layout.index);
	PageEntry *entry = NULL;
	Descent descent;
	LeafPlace place;

	if (!BufferIsValid(buffer))
		return InvalidBuffer;
	if (P_ISLEAF(BTPageGetOpaque(BufferGetPage(buffer))))
	{
		_bt_relbuf(tree->layout.index, buffer);
		return InvalidBuffer;
	}
	begin_descent(&descent, tree, key, direction);
	return walk_down(&descent, buffer, 1, &entry, &place);
}
