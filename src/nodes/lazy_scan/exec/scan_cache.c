/*
 * scan_cache.c
 *		What is kept for one lazy scan node from each execution of its plan to the next.
 *
 * It lives in a child of the plan's memory context, so it goes when the plan does. Whatever
 * invalidates the plan, such as a changed function, policy or role, thus discards this too.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "nodes/lazy_scan/exec/scan_cache.h"

typedef struct CacheEntry
{
	const CustomScan *plan;
	ScanCache *cache;
} CacheEntry;

typedef struct ParamCount
{
	Bitmapset *seen;
	Bitmapset *repeated;
} ParamCount;

static HTAB *caches;

static void
forget_cache(void *argument)
{
	ScanCache *cache = argument;

	stride_drop_plans(&cache->leaf_plans);
	hash_search(caches, &cache->plan, HASH_REMOVE, NULL);
}

/* Only for a range with an unknown limit is the planner's guess the same in every leaf. */
static bool
depends_on_statistics(List *quals)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		if (!is_opclause(lfirst(cell)) ||
			!stride_is_range_operator(lfirst_node(OpExpr, cell)->opno) ||
			stride_param_kinds(lfirst(cell), 0) == 0)
			return true;
	}
	return false;
}

static bool
count_params(Node *node, ParamCount *count)
{
	int id;

	if (node == NULL)
		return false;
	if (!IsA(node, Param))
		return expression_tree_walker(node, count_params, count);
	id = ((Param *) node)->paramid;
	if (bms_is_member(id, count->seen))
		count->repeated = bms_add_member(count->repeated, id);
	count->seen = bms_add_member(count->seen, id);
	return false;
}

static ScanCache *
create_cache(const CustomScan *plan)
{
	MemoryContext context =
		AllocSetContextCreate(GetMemoryChunkContext(unconstify(CustomScan *, plan)),
							  "pg_stride lazy scan", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ScanCache *cache = palloc0(sizeof(ScanCache));
	ParamCount params = {NULL, NULL};

	cache->plan = plan;
	stride_unpack_request(&cache->request, plan->custom_private);
	cache->key_tests = (KeyTestCache){stride_key_conditions(&cache->request), context};
	cache->uses_statistics = depends_on_statistics(cache->request.leaf_quals);
	count_params((Node *) cache->request.leaf_quals, &params);
	cache->repeated_params = params.repeated;
	MemoryContextSwitchTo(caller);

	((CacheEntry *) hash_search(caches, &plan, HASH_ENTER, NULL))->cache = cache;
	cache->on_deletion = (MemoryContextCallback){.func = forget_cache, .arg = cache};
	MemoryContextRegisterResetCallback(context, &cache->on_deletion);
	return cache;
}

ScanCache *
stride_scan_cache_of(const CustomScan *plan)
{
	CacheEntry *entry;

	if (caches == NULL)
	{
		HASHCTL by_plan = {.keysize = sizeof(CustomScan *), .entrysize = sizeof(CacheEntry)};

		caches = hash_create("pg_stride lazy scans", 16, &by_plan, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(caches, &plan, HASH_FIND, NULL);
	return entry != NULL ? entry->cache : create_cache(plan);
}
