/*
 * route.c
 *		Routes: inner pages in a flat form that is searched without pins or locks.
 *
 * A route holds the images of a page's pivots, less their common prefix. The next four bytes
 * of each are its head. Heads are searched with vector instructions in two steps of a cache line
 * or two; the tails are read only where heads tie.
 *
 *	header | prefix | last head of each line | heads, by cache line | children | tail ends | tails
 */
#include "postgres.h"

#include "base/vector.h"
#include "cache/key_images.h"
#include "cache/route.h"

#define HEADS_PER_LINE ((int) (CACHE_LINE / sizeof(int32)))

/* Chosen: an inner page serves hundreds of leaves, so it needs fewer visits than a digest. */
#define VISITS_TO_BUILD 4

/*
 * Staleness for a descent that finds the page changed; estimated: a build costs about 16 descents.
 * Where only the route's choice was wrong a rebuild may not help, so that counts for the least.
 */
#define STALENESS_IF_CHANGED 16
#define STALENESS_IF_MISLED 1

/*
 * How far splits and deletions may have moved a downlink before we stop looking for its info.
 * Chosen so that the search stays within a few cache lines.
 */
#define DRIFT_LIMIT 8

/* Stops a cycle in an overwritten cache. Derived: 2^32 blocks make no taller tree. */
#define MAX_LEVELS 32

typedef struct RouteHeader
{
	CacheObject object;
	uint16 nchildren;
	uint16 prefix_length;
	uint16 tails_length;
	uint16 level;
} RouteHeader;

/* A private, checked copy of a header, and the parts that it describes. */
typedef struct Route
{
	RouteHeader header;
	int npivots;
	int nlines;
	char *prefix;
	int32 *last_heads;
	int32 *heads;
	PageInfo *children;
	uint16 *tail_ends;
	char *tails;
} Route;

/* Returns the size of a route with this header, and finds its parts if "base" is not NULL. */
static pg_attribute_always_inline Size
lay_out(Route *route, char *base)
{
	const RouteHeader *header = &route->header;
	Size last_heads =
		TYPEALIGN(INT32_LANES * sizeof(int32), sizeof(RouteHeader) + header->prefix_length);
	Size heads, children, tail_ends, tails;

	route->npivots = header->nchildren - 1;
	route->nlines = route->npivots / HEADS_PER_LINE + 1;
	heads = TYPEALIGN(CACHE_LINE, last_heads + route->nlines * sizeof(int32));
	children = heads + (Size) route->nlines * CACHE_LINE;
	tail_ends = children + header->nchildren * sizeof(PageInfo);
	tails = tail_ends + header->nchildren * sizeof(uint16);

	if (base != NULL)
	{
		route->prefix = base + sizeof(RouteHeader);
		route->last_heads = (int32 *) (base + last_heads);
		route->heads = (int32 *) (base + heads);
		route->children = (PageInfo *) (base + children);
		route->tail_ends = (uint16 *) (base + tail_ends);
		route->tails = base + tails;
	}
	return tails + header->tails_length;
}

static pg_attribute_always_inline CacheObject *
open_route(Route *route, const PageInfo *info, uint32 index_tag)
{
	CacheObject *object = summary_object(info, index_tag, CACHE_ROUTE);

	if (object == NULL)
		return NULL;
	route->header = *(RouteHeader *) object;
	pg_compiler_barrier();
	if (route->header.nchildren == 0 || !arena_holds(object, lay_out(route, NULL)))
		return NULL;
	lay_out(route, (char *) object);
	return object;
}

/* Four bytes as a signed number, the only kind that SSE2 compares. */
static inline int32
head_of(const void *bytes)
{
	uint32 word;

	memcpy(&word, bytes, sizeof(word));
	return (int32) (pg_ntoh32(word) ^ 0x80000000U);
}

static pg_attribute_always_inline int
count_heads_below(const Route *route, int32 head, bool is_awaited)
{
	int line = count_less_int32(route->last_heads, TYPEALIGN(INT32_LANES, route->nlines), head);
	int first = Min(line, route->nlines - 1) * HEADS_PER_LINE;
	int count;

	/* One of these is the child's; fetching it only after the heads would be a second wait. */
	for (int i = 0; is_awaited && i < HEADS_PER_LINE; i += CACHE_LINE / sizeof(PageInfo))
		PREFETCH(&route->children[first + i]);
	count = first + count_less_int32(route->heads + first, HEADS_PER_LINE, head);
	return Min(count, route->npivots);
}

static pg_attribute_always_inline ByteString
pivot_tail(const Route *route, int n)
{
	const volatile uint16 *ends = route->tail_ends;
	int start = ends[n];
	int end = ends[n + 1];

	end = Min(end, route->header.tails_length);
	start = Min(start, end);
	return (ByteString){route->tails + start, end - start};
}

/* Most prefixes are short. A word can be read from either, since the heads follow the route's. */
static pg_attribute_always_inline int
compare_with_prefix(const Route *route, const KeyImage *image, int length)
{
	int unused_bits = ((int) sizeof(uint64) - length) * BITS_PER_BYTE;
	uint64 key, prefix;

	if (length == 0 || unused_bits < 0)
		return memcmp(image->bytes, route->prefix, length);
	memcpy(&key, image->bytes, sizeof(key));
	memcpy(&prefix, route->prefix, sizeof(prefix));
	key = pg_ntoh64(key) >> unused_bits;
	prefix = pg_ntoh64(prefix) >> unused_bits;
	return (key > prefix) - (key < prefix);
}

/* The number of pivots that precede the key, which is the slot of its child. */
static pg_attribute_always_inline int
choose_child(const Route *route, const KeyImage *image, ScanDirection direction, bool is_awaited)
{
	int prefix_length = route->header.prefix_length;
	int order = compare_with_prefix(route, image, Min(image->length, prefix_length));
	ByteString tail;
	int32 head;
	int low, high;

	if (unlikely(order != 0 || image->length < prefix_length))
		return order > 0 ? route->npivots : 0;

	tail = (ByteString){(const char *) image->bytes + prefix_length, image->length - prefix_length};
	head = head_of(tail.data);
	low = count_heads_below(route, head, is_awaited);
	if (likely(route->heads[low] != head))
		return low;

	high = head == PG_INT32_MAX ? route->npivots : count_heads_below(route, head + 1, is_awaited);
	while (low < high)
	{
		int middle = (low + high) / 2;

		order = compare_bytes(pivot_tail(route, middle), tail);
		if (order < 0 || (order == 0 && ScanDirectionIsForward(direction)))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns whether there is a level below. */
static pg_attribute_always_inline bool
follow_route(const Route *route, RouteSearch *search, ScanDirection direction, bool is_awaited)
{
	int slot = choose_child(route, &search->image, direction, is_awaited);

	if (route->header.level == 1)
		search->place = (LeafPlace){search->info->block, slot, route->header.nchildren};
	search->info = &route->children[slot];
	return route->header.level != 1;
}

static inline void
request_route(const PageInfo *info)
{
	const char *address = (const char *) summary_address(info);

	if (address == NULL)
		return;
	PREFETCH(address);
	PREFETCH(address + CACHE_LINE);
}

void
stride_route_find(RouteSearch *search, uint32 index_tag, ScanDirection direction)
{
	Route route;

	for (int depth = 0; depth < MAX_LEVELS; depth++)
	{
		request_route(search->info);
		if (open_route(&route, search->info, index_tag) == NULL)
			break;
		if (!follow_route(&route, search, direction, true))
			return;
	}
	search->info = NULL;
}

void
stride_route_find_all(RouteSearch **searches, int count, uint32 index_tag, ScanDirection direction)
{
	for (int depth = 0; count > 0; depth++)
	{
		const PageInfo *opened = NULL;
		int ndeeper = 0;
		Route route = {0};

		for (int i = 0; i < count; i++)
		{
			RouteSearch *search = searches[i];

			if (search->info != opened)
				opened = open_route(&route, search->info, index_tag) != NULL ? search->info : NULL;
			if (opened == NULL || depth == MAX_LEVELS)
				search->info = NULL;
			else if (follow_route(&route, search, direction, false))
			{
				request_route(search->info);
				searches[ndeeper++] = search;
			}
			else
				PREFETCH(search->info);
		}
		count = ndeeper;
	}
}

static BlockNumber
downlink_at(Page page, int offset)
{
	return BTreeTupleGetDownLink(page_tuple(page, offset));
}

static void
fill_pivots(Route *route, const KeyImages *images)
{
	int prefix_length = route->header.prefix_length;

	if (images->count > 0)
		memcpy(route->prefix, nth_image(images, 0).data, prefix_length);
	for (int32 *head = route->last_heads; head < (int32 *) route->children; head++)
		*head = PG_INT32_MAX;

	for (int i = 0; i < images->count; i++)
	{
		ByteString image = nth_image(images, i);

		/* Only keys that were compressed on the page can be long enough to be cut. */
		Size length = Min(image.length - prefix_length, PG_UINT16_MAX / images->count);
		char head[sizeof(int32)] = {0};

		memcpy(head, image.data + prefix_length, Min(length, sizeof(head)));
		route->heads[i] = head_of(head);
		memcpy(route->tails + route->tail_ends[i], image.data + prefix_length, length);
		route->tail_ends[i + 1] = (uint16) (route->tail_ends[i] + length);
	}
	for (int line = 0; line < route->nlines; line++)
		route->last_heads[line] = route->heads[(line + 1) * HEADS_PER_LINE - 1];
}

/* Children that the old route knew keep their PageInfo, and so their own routes and digests. */
static void
fill_children(Route *route, Page page, const Route *old)
{
	int nold = old != NULL ? old->header.nchildren : 0;
	int next_old = 0;

	for (int i = 0; i < route->header.nchildren; i++)
	{
		BlockNumber block = downlink_at(page, page_start(page) + i);

		route->children[i].block = block;
		for (int j = next_old; j < nold; j++)
		{
			if (old->children[j].block == block)
			{
				route->children[i] = old->children[j];
				next_old = j + 1;
				break;
			}
		}
	}
}

static pg_noinline void
build_route(PageInfo *info, uint32 index_tag, const KeyLayout *layout, Page page)
{
	PageHeader page_header = (PageHeader) page;
	CacheTime min_idle = stride_min_idle_time(info, VISITS_TO_BUILD);
	Route old = {0};
	CacheObject *old_object = open_route(&old, info, index_tag);
	Route route = {.header = {.object = {.tag = object_tag(index_tag, info->block, CACHE_ROUTE),
										 .kind = CACHE_ROUTE},
							  .nchildren = (uint16) (page_end(page) - page_start(page)),
							  .tails_length = page_header->pd_special - page_header->pd_upper,
							  .level = (uint16) BTPageGetOpaque(page)->btpo_level}};
	KeyImages images;
	int prefix_length;
	RouteHeader *copy;
	Size size;

	/* Until the images are made, take the tails to be as long as the keys on the page. */
	route.header.tails_length -= route.header.nchildren * sizeof(IndexTupleData);
	if (!stride_arena_has_room(lay_out(&route, NULL), min_idle, old_object) ||
		!stride_page_is_well_formed(page))
		return;

	if (!stride_key_images_init(&images, layout, page, page_start(page) + 1))
		return;
	prefix_length = images.count > 0 ? nth_image(&images, 0).length : 0;
	for (int i = 1; i < images.count; i++)
	{
		int shared = common_prefix_length(nth_image(&images, i - 1), nth_image(&images, i));

		prefix_length = Min(prefix_length, shared);
	}
	route.header.prefix_length = (uint16) prefix_length;
	route.header.tails_length =
		(uint16) Min(images.bytes.len - images.count * prefix_length, PG_UINT16_MAX);

	size = lay_out(&route, NULL);
	copy = palloc0(size);
	*copy = route.header;
	lay_out(&route, (char *) copy);
	fill_pivots(&route, &images);
	fill_children(&route, page, old_object != NULL ? &old : NULL);
	stride_arena_store(info, &copy->object, size, min_idle, old_object);
	pfree(copy);
	pfree(images.bytes.data);
}

static PageInfo *
find_child(const Route *route, int slot, BlockNumber block)
{
	for (int drift = 0; drift <= DRIFT_LIMIT; drift++)
	{
		for (int i = slot - drift; i <= slot + drift; i += Max(2 * drift, 1))
		{
			if (i >= 0 && i < route->header.nchildren && route->children[i].block == block)
				return &route->children[i];
		}
	}
	return NULL;
}

PageInfo *
stride_route_learn(PageInfo *info, uint32 index_tag, const KeyLayout *layout, Page page, int offset,
				   const KeyImage *misled, ScanDirection direction)
{
	int slot = offset - page_start(page);
	BlockNumber child = downlink_at(page, offset);
	Route route;
	bool due;

	Assert(!P_ISLEAF(BTPageGetOpaque(page)));
	Assert(slot >= 0 && offset < page_end(page));
	if (open_route(&route, info, index_tag) == NULL)
	{
		if (info->summary != SUMMARY_NONE)
			forget_summary(info);
		due = arena_may_build() && stride_count_visit(info, VISITS_TO_BUILD) == VISITS_TO_BUILD;
	}
	else if (route.header.nchildren != page_end(page) - page_start(page) ||
			 route.header.level != BTPageGetOpaque(page)->btpo_level ||
			 route.children[slot].block != child)
		due = arena_may_build() && add_staleness(info, STALENESS_IF_CHANGED);
	else
	{
		/* So many misses pay for the build themselves, and must not queue behind digests. */
		due = misled != NULL && choose_child(&route, misled, direction, false) != slot &&
			  add_staleness(info, STALENESS_IF_MISLED);
	}

	if (due)
		build_route(info, index_tag, layout, page);
	return open_route(&route, info, index_tag) != NULL ? find_child(&route, slot, child) : NULL;
}
