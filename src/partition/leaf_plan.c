/*
 * leaf_plan.c
 *		A bounded cache of plans for leaves.
 *
 * Leaves of one layout and similar size share a plan, which is pointed at each leaf's own table
 * and indexes as it is used. Plans are never invalidated: a changed leaf has a new version or
 * layout, and so no longer finds them. The least recently used make way for new ones.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/rel.h"

#include "partition/known.h"
#include "partition/leaf_plan.h"
#include "partition/leaf_query.h"

/* For the whole connection. */
#define LEAF_PLAN_MEMORY (4 * 1024 * 1024)

/* A site that has this many plans for single leaves shares the rest, rather than churn. */
#define MAX_OWN_PLANS 128

#define CUSTOM_PLAN_TRIALS 5
#define LEAF_PLANNING_COST (4000 * cpu_operator_cost)

typedef struct PlanKey
{
	uint64 site;
	uint64 subject; /* a layout's id, or one leaf's version */
	int32 size_class;
	int32 is_covered;
} PlanKey;

typedef struct CachedLeafPlan
{
	PlanKey key;
	MemoryContext context;
	Size size;
	int users; /* the cache, and each executor that runs it */
	LeafPlan plan;
	bool is_own;
	List *indexes; /* of the leaf that it was made for, in the layout's order */
	int64 custom_plans;
	Cost custom_plans_cost;
	ScanSite *site;
	dlist_node in_site;
	dlist_node by_use;
} CachedLeafPlan;

typedef struct PlanEntry
{
	PlanKey key;
	CachedLeafPlan *cached;
} PlanEntry;

static HTAB *plans;
static dlist_head plans_by_use = DLIST_STATIC_INIT(plans_by_use);
static Size memory_used;

static void
release_plan(void *argument)
{
	CachedLeafPlan *cached = argument;

	if (--cached->users == 0)
		MemoryContextDelete(cached->context);
}

/* Keeps the plan for as long as the current memory context, even if an error ends that. */
static void
hold_plan(CachedLeafPlan *cached)
{
	MemoryContextCallback *release = palloc(sizeof(MemoryContextCallback));

	*release = (MemoryContextCallback){.func = release_plan, .arg = cached};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, release);
	cached->users++;
}

static void
evict_plan(CachedLeafPlan *cached)
{
	hash_search(plans, &cached->key, HASH_REMOVE, NULL);
	dlist_delete(&cached->in_site);
	dlist_delete(&cached->by_use);
	cached->site->own_plans -= cached->is_own;
	memory_used -= cached->size;
	release_plan(cached);
}

void
stride_drop_leaf_plans(ScanSite *site)
{
	while (!dlist_is_empty(&site->leaf_plans))
		evict_plan(dlist_head_element(CachedLeafPlan, in_site, &site->leaf_plans));
}

static CachedLeafPlan *
find_plan(const PlanKey *key)
{
	PlanEntry *entry;

	if (plans == NULL)
	{
		HASHCTL by_key = {.keysize = sizeof(PlanKey), .entrysize = sizeof(PlanEntry)};

		plans = hash_create("pg_stride leaf plans", 64, &by_key, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(plans, key, HASH_FIND, NULL);
	return entry != NULL ? entry->cached : NULL;
}

static CachedLeafPlan *
store_plan(ScanSite *site, const PlanKey *key, LeafPlan plan, const KnownPartition *known)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_stride leaf plan", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	CachedLeafPlan *cached = palloc(sizeof(CachedLeafPlan));

	*cached = (CachedLeafPlan){.key = *key,
							   .context = context,
							   .users = 1,
							   .plan = {copyObject(plan.statement), plan.can_rescan},
							   .is_own = key->subject == known->version,
							   .indexes = list_copy(known->indexes),
							   .site = site};
	cached->size = MemoryContextMemAllocated(context, false);
	MemoryContextSwitchTo(caller);

	while (memory_used + cached->size > LEAF_PLAN_MEMORY && !dlist_is_empty(&plans_by_use))
		evict_plan(dlist_tail_element(CachedLeafPlan, by_use, &plans_by_use));
	((PlanEntry *) hash_search(plans, key, HASH_ENTER, NULL))->cached = cached;
	MemoryContextSetParent(context, CacheMemoryContext);
	dlist_push_head(&site->leaf_plans, &cached->in_site);
	dlist_push_head(&plans_by_use, &cached->by_use);
	site->own_plans += cached->is_own;
	memory_used += cached->size;
	return cached;
}

/* What retargeting needs to know of a plan node. */
typedef struct NodeShape
{
	Size size; /* 0 for a node that we do not understand */
	Size index_field;
	Size children_field;
} NodeShape;

/*
 * These nodes name no relation but through the range table or the field given. When rescanned
 * without EXEC_FLAG_REWIND, each starts afresh even though no parameter is marked as changed.
 */
static NodeShape
shape_of(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_SeqScan:
			return (NodeShape){sizeof(SeqScan)};
		case T_IndexScan:
			return (NodeShape){sizeof(IndexScan), offsetof(IndexScan, indexid)};
		case T_IndexOnlyScan:
			return (NodeShape){sizeof(IndexOnlyScan), offsetof(IndexOnlyScan, indexid)};
		case T_BitmapHeapScan:
			return (NodeShape){sizeof(BitmapHeapScan)};
		case T_BitmapIndexScan:
			return (NodeShape){sizeof(BitmapIndexScan), offsetof(BitmapIndexScan, indexid)};
		case T_BitmapAnd:
			return (NodeShape){sizeof(BitmapAnd), 0, offsetof(BitmapAnd, bitmapplans)};
		case T_BitmapOr:
			return (NodeShape){sizeof(BitmapOr), 0, offsetof(BitmapOr, bitmapplans)};
		case T_Result:
			return (NodeShape){sizeof(Result)};
		case T_Sort:
			return (NodeShape){sizeof(Sort)};
		case T_IncrementalSort:
			return (NodeShape){sizeof(IncrementalSort)};
		default:
			return (NodeShape){0};
	}
}

/*
 * Copies the plan's nodes, but not their expressions, replacing each index in "from" by its
 * counterpart in "to". Returns NULL if that cannot be done.
 */
static Plan *
retarget_nodes(const Plan *plan, List *from, List *to)
{
	NodeShape shape = shape_of(plan);
	Plan *copy;
	ListCell *cell;

	if (shape.size == 0)
		return NULL;
	copy = memcpy(palloc(shape.size), plan, shape.size);
	if (plan->lefttree && (copy->lefttree = retarget_nodes(plan->lefttree, from, to)) == NULL)
		return NULL;
	if (shape.children_field != 0)
	{
		List **children = (List **) ((char *) copy + shape.children_field);

		*children = list_copy(*children);
		foreach(cell, *children)
		{
			if ((lfirst(cell) = retarget_nodes(lfirst(cell), from, to)) == NULL)
				return NULL;
		}
	}
	if (shape.index_field != 0)
	{
		Oid *index = (Oid *) ((char *) copy + shape.index_field);

		foreach(cell, from)
		{
			if (lfirst_oid(cell) == *index)
			{
				*index = list_nth_oid(to, foreach_current_index(cell));
				return copy;
			}
		}
		return NULL;
	}
	return copy;
}

static PlannedStmt *
retarget(const CachedLeafPlan *cached, Relation leaf, const KnownPartition *known)
{
	const PlannedStmt *model = cached->plan.statement;
	PlannedStmt *statement = palloc(sizeof(PlannedStmt));
	RangeTblEntry *rte = palloc(sizeof(RangeTblEntry));

	*rte = *linitial_node(RangeTblEntry, model->rtable);
	rte->relid = RelationGetRelid(leaf);
	rte->eref = makeAlias(RelationGetRelationName(leaf), rte->eref->colnames);
	*statement = *model;
	statement->rtable = list_make1(rte);
	statement->planTree = retarget_nodes(model->planTree, cached->indexes, known->indexes);
	return statement;
}

static bool
may_share(const ScanSite *site, const KnownPartition *known)
{
	return known->layout != NULL && (!site->uses_statistics || stride_leaf_is_small(known) ||
									 site->own_plans >= MAX_OWN_PLANS);
}

/* Plans in memory of its own, so that only the plan stays with the leaf's executor. */
static LeafPlan
make_plan(const LeafSetting *setting, Relation leaf, ParamListInfo values, bool *names_row_type)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "pg_stride leaf planning",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	PlannedStmt *statement =
		stride_plan_leaf(&setting->site->request, leaf, setting->top, values, names_row_type);
	List *indexes = stride_know_partition(RelationGetRelid(leaf))->indexes;
	LeafPlan plan = {.can_rescan = retarget_nodes(statement->planTree, indexes, indexes) != NULL};

	MemoryContextSwitchTo(caller);
	plan.statement = copyObject(statement);
	MemoryContextDelete(scratch);
	return plan;
}

/* Makes a plan for any values, and caches it if it can. "key" is that of the leaf's own plan. */
static CachedLeafPlan *
make_generic_plan(LeafSetting *setting, Relation leaf, const Bitmapset *covering_params,
				  PlanKey key, LeafPlan *plan)
{
	bool names_row_type;
	KnownPartition *known;

	*plan = make_plan(setting, leaf, stride_likely_values(&setting->outside, covering_params),
					  &names_row_type);
	known = stride_know_partition(RelationGetRelid(leaf));
	if (known->version != key.subject || plan->statement->transientPlan ||
		plan->statement->dependsOnRole)
		return NULL;
	if (plan->can_rescan && !names_row_type && may_share(setting->site, known))
		key.subject = known->layout->id;
	/* Planning can run a function that executes the same site. */
	return find_plan(&key) == NULL ? store_plan(setting->site, &key, *plan, known) : NULL;
}

static Cost
likely_cost(const ScanSite *site, const PlannedStmt *statement)
{
	const Plan *plan = statement->planTree;
	double fraction = site->request.fraction > 0 ? site->request.fraction : 1;

	return plan->startup_cost + fraction * (plan->total_cost - plan->startup_cost);
}

/*
 * The statement's generic plan was judged by a typical leaf. In a larger one, a plan for this
 * execution's values, which stock would have made, may be far better: it can use a partial index,
 * or a LIKE pattern's prefix. As the plan cache does, we try a few and then go by their average.
 */
static bool
wants_custom_plan(const CachedLeafPlan *cached)
{
	Cost generic = likely_cost(cached->site, cached->plan.statement);
	Cost custom = cached->custom_plans < CUSTOM_PLAN_TRIALS
					  ? 0
					  : cached->custom_plans_cost / cached->custom_plans;

	return cached->site->request.first_late_id > 1 &&
		   plan_cache_mode != PLAN_CACHE_MODE_FORCE_GENERIC_PLAN &&
		   custom + LEAF_PLANNING_COST < generic / 2;
}

static LeafPlan
make_custom_plan(LeafSetting *setting, Relation leaf, CachedLeafPlan *generic)
{
	bool names_row_type;
	ParamListInfo values =
		stride_statement_values(&setting->outside, setting->site->request.first_late_id);
	LeafPlan plan = make_plan(setting, leaf, values, &names_row_type);

	generic->custom_plans++;
	generic->custom_plans_cost += likely_cost(setting->site, plan.statement);
	return plan;
}

/*
 * The plan for a locked leaf, good for the life of the current memory context. "covering_params"
 * are given if they are limits on the key that the whole leaf lies within. That is alike for every
 * such leaf, and calls for another plan than an unknown range does.
 */
LeafPlan
stride_get_leaf_plan(LeafSetting *setting, Relation leaf, const Bitmapset *covering_params)
{
	ScanSite *site = setting->site;
	KnownPartition *known = stride_describe_leaf(leaf, site->executions == 1);
	PlanKey own = {site->id, known->version, known->size_class, covering_params != NULL};
	PlanKey shared = own;
	CachedLeafPlan *cached = site->own_plans > 0 ? find_plan(&own) : NULL;
	LeafPlan plan;

	if (cached == NULL && may_share(site, known))
	{
		shared.subject = known->layout->id;
		cached = find_plan(&shared);
	}
	if (cached != NULL)
		plan = cached->is_own ? cached->plan : (LeafPlan){retarget(cached, leaf, known), true};
	else if ((cached = make_generic_plan(setting, leaf, covering_params, own, &plan)) == NULL)
		return plan;

	dlist_move_head(&plans_by_use, &cached->by_use);
	hold_plan(cached);
	return wants_custom_plan(cached) ? make_custom_plan(setting, leaf, cached) : plan;
}
