/*
 * store.c
 *		Where executors wait between two executions of their plans, and when they are thrown away.
 *
 * A parked executor's memory is a child of its plan's, and goes with it. One that is in use belongs
 * to its caller and is not known here, so an error frees it as it does any other.
 *
 * What we know of a plan or an executor hangs on a reset callback of its memory context, and is
 * found among those. So there is no table to search, or to keep in step with the plan cache.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/context.h"
#include "base/invalidation.h"
#include "executor/kept/store.h"

/* Chosen: for the whole connection, as much as the default work_mem. It holds about 200. */
#define PARKED_MEMORY ((Size) 4 * 1024 * 1024)

/* Chosen: enough for a table of the most columns. It also bounds whatever an executor leaks. */
#define LARGEST_EXECUTOR (PARKED_MEMORY / 8)

/* Chosen: more than the statements of any likely SQL function, which share a context. */
#define MOST_PLANS_IN_CONTEXT 32

/* Chosen as for the key cache: a newcomer displaces what has lain unused for so many intervals. */
#define IDLE_INTERVALS 4

uint64 stride_catalog_changes = 0;

static dlist_head parked_by_use = DLIST_STATIC_INIT(parked_by_use);
static Size parked_memory = 0;
static uint64 runs = 0;

static void
unlink_kept(void *argument)
{
	Kept *kept = argument;

	if (kept->plan == NULL)
		return;
	Assert(kept->plan->parked == kept);
	dlist_delete(&kept->by_use);
	parked_memory -= kept->size;
	kept->plan->parked = NULL;
	kept->plan = NULL;
}

/* Only its address matters. A context's children are deleted before its own callbacks run. */
static void
mark_of_plan(void *plan)
{
	Assert(((KnownPlan *) plan)->parked == NULL);
}

static inline Kept *
least_recently_used(void)
{
	return dlist_tail_element(Kept, by_use, &parked_by_use);
}

/* InvalidOid stands for every relation. */
static void
on_relation_change(Datum unused, Oid relation)
{
	dlist_head outdated;
	dlist_mutable_iter each;

	dlist_init(&outdated);
	stride_catalog_changes++;
	dlist_foreach_modify(each, &parked_by_use)
	{
		Kept *kept = dlist_container(Kept, by_use, each.cur);

		if (!OidIsValid(relation) || relation == kept->table || relation == kept->index)
		{
			dlist_delete(&kept->by_use);
			dlist_push_head(&outdated, &kept->by_use);
		}
	}

	/* Deleting a context runs others' callbacks, so it is not done in the middle of a list. */
	while (!dlist_is_empty(&outdated))
		MemoryContextDelete(dlist_head_element(Kept, by_use, &outdated)->context);
}

static void
on_index_entry_destroyed(void *index)
{
	on_relation_change((Datum) 0, DatumGetObjectId(PointerGetDatum(index)));
}

static void
on_object_change(Datum unused, int cache, uint32 hash)
{
	on_relation_change(unused, InvalidOid);
}

/* A database has its owner's role and its collation. Plans list few of these as dependencies. */
static pg_noinline void
watch_catalogs(void)
{
	static const int caches[] = {PROCOID, TYPEOID,		  AMOPOPID,	  COLLOID,
								 AUTHOID, AUTHMEMROLEMEM, DATABASEOID};

	stride_watch_relations(on_relation_change);
	for (size_t i = 0; i < lengthof(caches); i++)
		stride_watch_catalog(caches[i], on_object_change);
}

/* Also counts the plans that come before it in its context. */
static inline KnownPlan *
find_plan(MemoryContext context, const PlannedStmt *statement, int *others)
{
	*others = 0;
	for (MemoryContextCallback *mark = context->reset_cbs; mark != NULL; mark = mark->next)
	{
		if (mark->func != mark_of_plan)
			continue;
		if (((KnownPlan *) mark->arg)->statement == statement)
			return mark->arg;
		++*others;
	}
	return NULL;
}

static inline MemoryContext
context_of(const PlannedStmt *statement)
{
	return GetMemoryChunkContext(unconstify(PlannedStmt *, statement));
}

/*
 * In these contexts a plan is neither changed nor freed, so its address names it. Before 18, an SQL
 * function has plans of its own, outside the plan cache.
 */
static bool
holds_cached_plans(MemoryContext context)
{
	return strcmp(context->name, "CachedPlan") == 0 || strcmp(context->name, "SQL function") == 0;
}

KnownPlan *
stride_recognize_plan(const PlannedStmt *statement)
{
	MemoryContext context = context_of(statement);
	int others;
	KnownPlan *plan = find_plan(context, statement, &others);

	if (likely(plan != NULL))
	{
		if (unlikely(runs++ == 0))
			watch_catalogs();
		plan->interval = runs - plan->last_run;
		plan->last_run = runs;
	}
	else if (others < MOST_PLANS_IN_CONTEXT && holds_cached_plans(context))
	{
		/* It may be a custom plan, which will not run again. */
		KnownPlan *newcomer = MemoryContextAlloc(context, sizeof(KnownPlan));

		*newcomer = (KnownPlan){{mark_of_plan, newcomer}, statement, .last_run = runs};
		MemoryContextRegisterResetCallback(context, &newcomer->mark);
	}
	return plan;
}

/* Without the last test, more statements than fit would each displace the next one to run. */
bool
stride_has_room_for(const KnownPlan *plan)
{
	return parked_memory + LARGEST_EXECUTOR <= PARKED_MEMORY ||
		   runs - least_recently_used()->plan->last_run > IDLE_INTERVALS * plan->interval;
}

/* A DROP INDEX that fails destroys the relcache entry, and sends no invalidation. */
static void
watch_index_entry(Relation index)
{
	MemoryContextCallback *mark;

	if (find_reset_callback(index->rd_indexcxt, on_index_entry_destroyed) != NULL)
		return;
	mark = MemoryContextAlloc(index->rd_indexcxt, sizeof(MemoryContextCallback));
	*mark = (MemoryContextCallback){on_index_entry_destroyed,
									DatumGetPointer(ObjectIdGetDatum(RelationGetRelid(index)))};
	MemoryContextRegisterResetCallback(index->rd_indexcxt, mark);
}

void
stride_mark_kept(Kept *kept, Relation index)
{
	Assert(GetMemoryChunkContext(kept) == kept->context && kept->plan == NULL);
	kept->mark = (MemoryContextCallback){unlink_kept, kept};
	MemoryContextRegisterResetCallback(kept->context, &kept->mark);
	MemoryContextSetIdentifier(kept->context, "kept by pg_stride");
	watch_index_entry(index);
}

Kept *
stride_kept_in(MemoryContext context)
{
	return find_reset_callback(context, unlink_kept)->arg;
}

void
stride_park(Kept *kept, const PlannedStmt *statement, bool is_fit)
{
	MemoryContext context = context_of(statement);
	int others;
	KnownPlan *plan = find_plan(context, statement, &others);

	Assert(kept->plan == NULL);
	kept->size = MemoryContextMemAllocated(kept->context, true);
	if (unlikely(plan != NULL && (!is_fit || kept->size > LARGEST_EXECUTOR)))
		plan->verdict = PLAN_NOT_KEPT;

	/* A plan has several executors at once if it recurses, or has several portals. */
	if (kept->valid_at != stride_catalog_changes || plan == NULL || plan->parked != NULL ||
		plan->verdict != PLAN_SHORT)
	{
		MemoryContextDelete(kept->context);
		return;
	}
	kept->plan = plan;
	plan->parked = kept;
	dlist_push_head(&parked_by_use, &kept->by_use);
	parked_memory += kept->size;
	MemoryContextSetParent(kept->context, context);

	while (unlikely(parked_memory > PARKED_MEMORY))
		MemoryContextDelete(least_recently_used()->context);
}

Kept *
stride_unpark(KnownPlan *plan)
{
	Kept *kept = plan->parked;

	unlink_kept(kept);
	MemoryContextSetParent(kept->context, CurrentMemoryContext);
	kept->valid_at = stride_catalog_changes;
	return kept;
}
