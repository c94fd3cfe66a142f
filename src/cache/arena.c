/*
 * arena.c
 *		The memory of the key cache, and what may stay in it.
 *
 * Objects lie end to end. Until the arena is full they are appended; after that a hand sweeps
 * round it, and a newcomer displaces only objects that have lain unused for several times the
 * interval between its own visits. So hot pages keep their place, and an index too large for the
 * cache settles on a subset instead of paying for builds that are evicted before they are used.
 *
 * Allocation is under a flag that nobody waits for: whoever finds it taken goes without. Nothing
 * done under it can raise an error or accept an interrupt, so it cannot be left set.
 */
#include "postgres.h"

#include "access/itup.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "base/settings.h"
#include "cache/arena.h"

/* Chosen: digests measure about an eighth of their leaves, so this serves 40% of shared buffers. */
#define SHARED_BUFFERS_DIVISOR 20

/* Chosen to equal the default work_mem, which each connection may use anyway. */
#define DEFAULT_PRIVATE_SIZE ((Size) 4 * 1024 * 1024)

/* Chosen: less than this holds no route worth having. */
#define SMALLEST_SIZE ((Size) 8 * 1024)

/*
 * The directory of roots has an entry for so many lines, and an index has a choice of entries.
 * Chosen to take 1% of the arena, and to be searched in three cache lines.
 */
#define DIRECTORY_DIVISOR 64
#define DIRECTORY_WAYS 4

/* Derived: at the default size, this share holds 1.6 to 3.2 recent buffers for each shared one. */
#define RECENT_BUFFERS_DIVISOR 32

/*
 * Eviction: a newcomer displaces only what has lain unused for several of its own intervals between
 * visits. That trades following a change of workload quickly against rebuilding what was evicted.
 *
 * Chosen: a page as hot as the newcomer stays idle for four intervals one time in fifty. The floors
 * are derived from how exact times of last use are.
 */
#define IDLE_INTERVALS_TO_EVICT 4
#define SHORTEST_ROOT_IDLE_TIME (4 * CACHE_TIME_GRAIN)
#define SHORTEST_IDLE_TIME Max(SHORTEST_ROOT_IDLE_TIME, 2 * stride_arena.grain)

/* Objects in use that a sweep may pass. Chosen so that its cache misses cost about one descent. */
#define SWEEP_LIMIT 16

/* Chosen: a private arena lasts only as long as its connection, so it gets a few pages' start. */
#define PRIVATE_BUDGET (4 * MaxIndexTuplesPerPage)

/*
 * Estimated: the kernel takes as long to supply this much fresh memory as we to summarise a tuple.
 */
#define FRESH_BYTES_PER_TUPLE 64

/* Derived: one vain sweep, and the visits that lead up to it, for each tick of the clock. */
#define COST_OF_NO_ROOM (DESCENTS_PER_TICK * BUDGET_PER_HIT)

typedef struct ArenaControl
{
	/* Every scan reads these, so the writer's fields keep off their line. */
	pg_atomic_uint32 clock;
	CacheTime full_since;
	bool is_full;
	char padding[CACHE_LINE];

	pg_atomic_flag writing;
	uint32 filled; /* lines ever allocated */
	uint32 hand;
} ArenaControl;

typedef struct DirectoryEntry
{
	PageInfo root;
	uint32 index_tag; /* 0 if free */
	CacheTime last_used;
} DirectoryEntry;

#define CONTROL_SIZE TYPEALIGN(CACHE_LINE, sizeof(ArenaControl))

Arena stride_arena;

static Size arena_size = 0;

static Size
configured_size(Size automatic)
{
	Size size = stride_cache_size_kb < 0 ? automatic : (Size) stride_cache_size_kb * 1024;

	size = (Size) Min((uint64) size, (uint64) STRIDE_MAX_CACHE_SIZE_KB * 1024);
	return size < SMALLEST_SIZE ? 0 : size;
}

/* Touches only the directory and the recent buffers, so the operating system supplies the rest as
 * it fills. */
static void
use_memory(void *memory, Size size, bool initialize)
{
	char *start = (char *) TYPEALIGN(CACHE_LINE, memory);
	uint32 nlines = (uint32) ((size - CONTROL_SIZE) / CACHE_LINE - 1);
	uint32 ndirectory = Max(nlines / DIRECTORY_DIVISOR, DIRECTORY_WAYS);
	Size directory_size = TYPEALIGN(CACHE_LINE, ndirectory * sizeof(DirectoryEntry));
	uint32 nrecent = pg_prevpower2_32((uint32) (size / RECENT_BUFFERS_DIVISOR / sizeof(Buffer)));
	Size tables_size = directory_size + nrecent * sizeof(Buffer);

	stride_arena.control = (ArenaControl *) start;
	stride_arena.directory = (DirectoryEntry *) (start + CONTROL_SIZE);
	stride_arena.ndirectory = ndirectory;
	stride_arena.recent_buffers = (Buffer *) (start + CONTROL_SIZE + directory_size);
	stride_arena.recent_mask = nrecent - 1;
	stride_arena.lines = start + CONTROL_SIZE + tables_size;
	stride_arena.nlines = nlines - tables_size / CACHE_LINE;

	/* Marking every object then takes a write for several descents, however large the arena. */
	stride_arena.grain = Max(CACHE_TIME_GRAIN, nlines / DESCENTS_PER_TICK);

	if (initialize)
	{
		memset(start, 0, CONTROL_SIZE + tables_size);
		pg_atomic_init_u32(&stride_arena.control->clock, 0);
		pg_atomic_init_flag(&stride_arena.control->writing);
	}
}

Size
stride_arena_shmem_size(void)
{
	return configured_size((Size) NBuffers * BLCKSZ / SHARED_BUFFERS_DIVISOR);
}

void
stride_arena_shmem_init(void *memory, bool found)
{
	stride_arena.shared = true;
	arena_size = stride_arena_shmem_size();
	if (arena_size > 0)
		use_memory(memory, arena_size, !found);
}

/*
 * A private arena is sized at its first use and never freed, since a scan further up the stack may
 * hold pointers into it.
 */
bool
stride_arena_open(void)
{
	if (unlikely(stride_arena.nlines == 0))
	{
		Size size = stride_arena.shared ? 0 : configured_size(DEFAULT_PRIVATE_SIZE);
		void *memory;

		if (size == 0)
			return false;
		memory =
			MemoryContextAllocExtended(TopMemoryContext, size, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);
		if (memory == NULL)
			return false;
		arena_size = size;
		use_memory(memory, size, true);
		stride_arena.build_budget = PRIVATE_BUDGET;
	}

	/* Starting out of step lets connections that make few descents move the clock too. */
	if (unlikely(stride_arena.descents == 0))
		stride_arena.descents = MyProcPid;
	stride_arena.now = pg_atomic_read_u32(&stride_arena.control->clock);
	stride_arena.is_full = stride_arena.control->is_full;
	return true;
}

void
stride_arena_tick(void)
{
	stride_arena.now = pg_atomic_add_fetch_u32(&stride_arena.control->clock, 1);
	stride_arena.is_full = stride_arena.control->is_full;
}

PageInfo *
stride_arena_root(uint32 index_tag, bool create)
{
	uint32 nbuckets = stride_arena.ndirectory - DIRECTORY_WAYS + 1;
	DirectoryEntry *bucket = &stride_arena.directory[((uint64) index_tag * nbuckets) >> 32];
	DirectoryEntry *victim = bucket;

	Assert(stride_arena.nlines > 0 && index_tag != 0);
	for (DirectoryEntry *entry = bucket; entry < bucket + DIRECTORY_WAYS; entry++)
	{
		if (entry->index_tag == index_tag)
		{
			arena_mark_used(&entry->last_used, CACHE_TIME_GRAIN);
			return &entry->root;
		}
		if (entry->index_tag == 0 ||
			(victim->index_tag != 0 &&
			 stride_arena.now - entry->last_used > stride_arena.now - victim->last_used))
			victim = entry;
	}

	if (!create ||
		(victim->index_tag != 0 && !is_older_than(victim->last_used, SHORTEST_ROOT_IDLE_TIME)))
		return NULL;
	*victim = (DirectoryEntry){.index_tag = index_tag, .last_used = stride_arena.now};
	return &victim->root;
}

int
stride_count_visit(PageInfo *info, int period)
{
	int visits = info->visits % period + 1;

	if (visits == 1)
		info->first_visit = stride_arena.now;
	info->visits = (uint8) (visits % period);
	return visits;
}

CacheTime
stride_min_idle_time(const PageInfo *info, int visits)
{
	int32 elapsed = (int32) (stride_arena.now - info->first_visit);
	int64 min_idle;

	Assert(visits > 1);

	/* A page that has a summary has earned its place. */
	if (info->summary != SUMMARY_NONE)
		return SHORTEST_IDLE_TIME;
	min_idle = (int64) elapsed * IDLE_INTERVALS_TO_EVICT / (visits - 1);
	return (CacheTime) Max(SHORTEST_IDLE_TIME, Min(min_idle, PG_INT32_MAX));
}

static CacheObject *
object_at(CacheRef ref)
{
	Assert(ref < stride_arena.nlines);
	return (CacheObject *) (stride_arena.lines + (Size) ref * CACHE_LINE);
}

/* An overwritten header must still take a walk forward, and not past the end. */
static uint32
object_lines(CacheRef ref)
{
	uint32 lines = *(volatile uint16 *) &object_at(ref)->lines;
	uint32 left = stride_arena.nlines - ref;

	return Max(1, Min(lines, left));
}

static uint32
lines_for(Size size)
{
	return (uint32) ((size + CACHE_LINE - 1) / CACHE_LINE);
}

static bool
may_overwrite(const CacheObject *object, CacheTime min_idle)
{
	return object->kind == CACHE_FREE ||
		   (is_older_than(object->last_used, min_idle) &&
			is_older_than(stride_arena.control->full_since, min_idle));
}

/*
 * Finds a run of at least "wanted" lines that may be overwritten, and leaves the hand at it.
 * Returns its length, or 0. The caller is the writer.
 */
static uint32
sweep(uint32 wanted, CacheTime min_idle)
{
	ArenaControl *control = stride_arena.control;
	int tries = SWEEP_LIMIT;
	uint32 run = 0;

	Assert(!pg_atomic_unlocked_test_flag(&control->writing));
	if (!control->is_full)
	{
		control->full_since = stride_arena.now;
		control->is_full = true;
	}

	while (run < wanted)
	{
		CacheRef next = control->hand + run;

		if (next >= control->filled)
			control->hand = 0;
		else if (may_overwrite(object_at(next), min_idle))
		{
			run += object_lines(next);
			continue;
		}
		else
			control->hand = next + object_lines(next);

		run = 0;
		if (--tries == 0)
			break;
	}
	return run;
}

static bool
can_append(uint32 lines)
{
	return lines <= stride_arena.nlines - stride_arena.control->filled;
}

bool
stride_arena_has_room(Size size, CacheTime min_idle, const CacheObject *old)
{
	uint32 lines = lines_for(size);
	bool found;

	/* A replacement usually fits where the old one is. */
	if (old != NULL || can_append(lines))
		return true;
	if (!pg_atomic_test_set_flag(&stride_arena.control->writing))
		return false;
	found = sweep(lines, min_idle) > 0;
	pg_atomic_clear_flag(&stride_arena.control->writing);
	if (!found)
		spend_build_budget(COST_OF_NO_ROOM);
	return found;
}

static CacheRef
allocate(uint32 lines, CacheTime min_idle)
{
	ArenaControl *control = stride_arena.control;
	uint32 run;

	Assert(!pg_atomic_unlocked_test_flag(&control->writing));
	if (can_append(lines))
	{
		spend_build_budget((int) (lines * CACHE_LINE / FRESH_BYTES_PER_TUPLE));
		control->filled += lines;
		return control->filled - lines;
	}

	/* Too short a tail joins the rest, or it would go on promising room. */
	if (control->filled < stride_arena.nlines)
	{
		*object_at(control->filled) =
			(CacheObject){.lines = (uint16) (stride_arena.nlines - control->filled)};
		control->filled = stride_arena.nlines;
	}

	run = sweep(lines, min_idle);
	if (run == 0)
		return NO_CACHE_REF;
	control->hand += lines;
	if (run > lines)
		*object_at(control->hand) = (CacheObject){.lines = (uint16) (run - lines)};
	return control->hand - lines;
}

bool
stride_arena_store(PageInfo *info, CacheObject *object, Size size, CacheTime min_idle,
				   CacheObject *old)
{
	uint32 lines = lines_for(size);
	CacheRef ref = NO_CACHE_REF;

	if (lines > PG_UINT16_MAX || !pg_atomic_test_set_flag(&stride_arena.control->writing))
		return false;

	if (old != NULL && old->tag == object->tag)
	{
		CacheRef old_ref = (CacheRef) (((char *) old - stride_arena.lines) / CACHE_LINE);
		uint32 old_lines = object_lines(old_ref);

		if (lines <= old_lines)
		{
			ref = old_ref;
			lines = old_lines;
		}
		else
			stride_arena_free(old);
	}
	if (ref == NO_CACHE_REF)
		ref = allocate(lines, min_idle);

	if (ref != NO_CACHE_REF)
	{
		object->lines = (uint16) lines;
		object->last_used = stride_arena.now;
		memcpy(object_at(ref), object, size);
		info->object = ref;
		info->summary = SUMMARY_OBJECT;
		info->staleness = 0;
	}
	pg_atomic_clear_flag(&stride_arena.control->writing);
	return ref != NO_CACHE_REF;
}

void
stride_arena_free(CacheObject *object)
{
	object->tag = 0;
	object->kind = CACHE_FREE;
}

/* Takes no lock, so the figures are approximate while the cache changes. */
ArenaUsage
stride_arena_usage(void)
{
	ArenaUsage usage = {0};

	if (!stride_arena_open())
		return usage;

	usage.size = arena_size;
	for (CacheRef ref = 0; ref < stride_arena.control->filled; ref += object_lines(ref))
	{
		uint8 kind = object_at(ref)->kind;

		CHECK_FOR_INTERRUPTS();
		usage.routes += kind == CACHE_ROUTE;
		usage.digests += kind == CACHE_DIGEST;
		if (kind != CACHE_FREE)
			usage.used += (Size) object_lines(ref) * CACHE_LINE;
	}
	return usage;
}
