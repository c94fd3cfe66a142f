/*
 * arena.h
 *		The memory of the key cache, and what may stay in it.
 *
 * Readers take no lock, and update counts and times in place. Any byte of the arena may therefore
 * be stale, torn or arbitrary. Code that reads it copies a header once, and checks every size and
 * offset that it derives against the arena's end.
 *
 * A write takes a line away from every core that reads it. So a probe of a page that the cache has
 * learnt writes nothing, and whatever else would recur at every probe is sampled or paid for.
 */
#ifndef STRIDE_CACHE_ARENA_H
#define STRIDE_CACHE_ARENA_H

#include "port/atomics.h"
#include "storage/block.h"
#include "storage/buf.h"

#include "base/cpu.h"

/* The cache line at which an object begins. Lines are the unit of allocation. */
typedef uint32 CacheRef;

#define NO_CACHE_REF PG_UINT32_MAX

/* Time passes in descents, over all backends, so an idle server forgets nothing. */
typedef uint32 CacheTime;

/* Chosen so that the shared clock is written in well under 1% of descents. */
#define DESCENTS_PER_TICK 256

/* In ticks. Chosen so that readers write a time of last use once in about 4,000 descents. */
#define CACHE_TIME_GRAIN 16

/*
 * The build budget: a backend spends it on summaries, by the tuple, and earns it back by descents.
 * That trades how soon the cache fills against how much any one statement pays to fill it.
 *
 * Measured by the "filling" workloads: summarising a tuple takes about a twentieth of one of
 * stock's descents. A hit saves more than half of that, and a miss little, so an execution stays
 * within a fifth of stock's time, but for the last page's summary.
 */
#define BUDGET_PER_HIT 12
#define BUDGET_PER_MISS 3

/*
 * Chosen to be under 1% of descents, and prime, so that a regular workload samples all its pages.
 */
#define DESCENTS_PER_SAMPLE 127

typedef enum CacheObjectKind
{
	CACHE_FREE,
	CACHE_ROUTE,
	CACHE_DIGEST
} CacheObjectKind;

typedef struct CacheObject
{
	uint32 tag; /* of the index and block described */
	CacheTime last_used;
	uint16 lines;
	uint8 kind;
} CacheObject;

typedef enum PageSummary
{
	SUMMARY_NONE,
	SUMMARY_OBJECT, /* a route for an inner page, a digest for a leaf */
	SUMMARY_LINEAR, /* for a leaf whose keys are evenly spaced */
	SUMMARY_BACKOFF /* none for a while: the leaf changes too quickly */
} PageSummary;

/* What the cache remembers of one page. It lives in its parent's route. */
typedef struct PageInfo
{
	BlockNumber block;
	Buffer buffer;	   /* where the leaf last was */
	uint32 linked_lsn; /* low half of the leaf's LSN when last known to be part of the tree */
	union
	{
		CacheRef object; /* SUMMARY_OBJECT */
		float slope;	 /* SUMMARY_LINEAR: tuples for each unit of the key */
	};
	union
	{
		CacheTime first_visit; /* SUMMARY_NONE */
		CacheTime built;	   /* SUMMARY_OBJECT, for a leaf */
		int64 origin;		   /* SUMMARY_LINEAR: the first key */
	};
	uint16 first_address; /* of the leaf's first tuple, if the others follow evenly; else 0 */
	int16 tuple_spacing;
	uint16 ntuples; /* when summarised */
	uint8 summary;
	union
	{
		uint8 visits;	 /* SUMMARY_NONE */
		uint8 staleness; /* any other; see add_staleness */
	};
} PageInfo;

/* This backend's view of the arena; "nlines" is 0 if there is none. */
typedef struct Arena
{
	struct ArenaControl *control;
	struct DirectoryEntry *directory;
	uint32 ndirectory;
	Buffer *recent_buffers; /* of tables' blocks */
	uint32 recent_mask;		/* their number, a power of two, less one */
	char *lines;
	uint32 nlines;
	bool shared;
	bool is_full;	 /* until then, nobody needs to know which objects are in use */
	CacheTime grain; /* of objects' times of last use */
	CacheTime now;	 /* lags behind other backends' */
	uint32 descents;
	int build_budget; /* in tuples; negative while in debt */
} Arena;

extern Arena stride_arena;

typedef struct ArenaUsage
{
	Size size;
	Size used;
	int64 routes;
	int64 digests;
} ArenaUsage;

extern Size stride_arena_shmem_size(void);
extern void stride_arena_shmem_init(void *memory, bool found);

/* Readies the arena for a scan, creating a private one if need be. False if there is none. */
extern bool stride_arena_open(void);
extern void stride_arena_tick(void);
extern ArenaUsage stride_arena_usage(void);

/* The info of an index's root. NULL if there is none and, with "create", no room for one. */
extern PageInfo *stride_arena_root(uint32 index_tag, bool create);

/*
 * Counts a visit to a page without a summary, and returns the number of visits so far, starting
 * again after "period" of them.
 */
extern int stride_count_visit(PageInfo *info, int period);

/* How long an object must have lain unused to give way to a page visited so often. */
extern CacheTime stride_min_idle_time(const PageInfo *info, int visits);

/* Whether an object of about this size could be stored now. Ask first; a refusal is paid for. */
extern bool stride_arena_has_room(Size size, CacheTime min_idle, const CacheObject *old);

/* Makes a copy of "object" the info's summary, in place of "old" if that is not NULL. */
extern bool stride_arena_store(PageInfo *info, CacheObject *object, Size size, CacheTime min_idle,
							   CacheObject *old);
extern void stride_arena_free(CacheObject *object);

static inline uint32
object_tag(uint32 index_tag, BlockNumber block, CacheObjectKind kind)
{
	return index_tag ^ (block * 0x9E3779B1U + kind);
}

static inline void
arena_count_descent(bool hit)
{
	if (unlikely(stride_arena.build_budget < 0))
		stride_arena.build_budget += hit ? BUDGET_PER_HIT : BUDGET_PER_MISS;
	if (unlikely(++stride_arena.descents % DESCENTS_PER_TICK == 0))
		stride_arena_tick();
}

/* A backend in debt builds nothing, and so need not count visits or staleness either. */
static inline bool
arena_may_build(void)
{
	return stride_arena.build_budget >= 0;
}

static inline void
spend_build_budget(int tuples)
{
	stride_arena.build_budget -= tuples;
}

static inline bool
descent_is_sampled(void)
{
	return stride_arena.descents % DESCENTS_PER_SAMPLE == 0;
}

/* A time slightly in our future is another backend's, and not old. One far in it is garbage. */
static inline bool
is_older_than(CacheTime time, CacheTime age)
{
	CacheTime elapsed = stride_arena.now - time;

	return elapsed >= age && elapsed < PG_UINT32_MAX - PG_UINT16_MAX;
}

static inline void
arena_mark_used(CacheTime *last_used, CacheTime grain)
{
	if (unlikely(is_older_than(*last_used, grain)))
		*last_used = stride_arena.now;
}

/*
 * Where the cache notes the buffer that last held a table's block. Blocks share these places, and a
 * file's take consecutive ones, so that a table that fits has no collisions of its own.
 */
static inline volatile Buffer *
arena_recent_buffer(uint32 file_tag, BlockNumber block)
{
	Assert(stride_arena.nlines > 0);
	return &stride_arena.recent_buffers[(file_tag + block) & stride_arena.recent_mask];
}

/* Whether "size" bytes from an object's start lie within the arena. */
static inline bool
arena_holds(const void *object, Size size)
{
	return size <= (Size) stride_arena.nlines * CACHE_LINE -
					   (Size) ((const char *) object - stride_arena.lines);
}

/* Where the info says that its object is, without touching it. */
static inline CacheObject *
summary_address(const PageInfo *info)
{
	CacheRef ref = *(const volatile CacheRef *) &info->object;

	if (info->summary != SUMMARY_OBJECT || ref >= stride_arena.nlines)
		return NULL;
	return (CacheObject *) (stride_arena.lines + (Size) ref * CACHE_LINE);
}

/* The info's object, unless it has been evicted. */
static inline CacheObject *
summary_object(const PageInfo *info, uint32 index_tag, CacheObjectKind kind)
{
	CacheObject *object = summary_address(info);

	if (object == NULL || object->tag != object_tag(index_tag, info->block, kind))
		return NULL;
	if (stride_arena.is_full)
		arena_mark_used(&object->last_used, stride_arena.grain);
	return object;
}

/*
 * Rebuilding: each wrong answer adds about what it cost, out of the 256 that a new summary would.
 * That trades some slow probes of a changed page against rebuilding it at every change. Returns
 * true, and starts again, when the summary is due.
 */
static inline bool
add_staleness(PageInfo *info, int amount)
{
	int staleness = info->staleness + amount;

	info->staleness = staleness > PG_UINT8_MAX ? 0 : (uint8) staleness;
	return staleness > PG_UINT8_MAX;
}

static inline void
forget_summary(PageInfo *info)
{
	info->summary = SUMMARY_NONE;
	info->visits = 0;
}

#endif
