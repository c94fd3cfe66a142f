/*
 * switches.c
 *		Keeps cached plans in step with the settings that shaped them.
 *
 * A plan lists the switches that its planning consulted, and their values, among its invalidation
 * items. When one changes, the plan is suspended: marked invalid, so that its next use plans again.
 * If the value comes back first, as when a function with a SET clause returns, it is resumed.
 *
 * The plan cache offers no hook at which a plan could be checked just before use, and nothing that
 * undoes an invalidation. So we go through its list of saved statements ourselves.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "planner/switches.h"
#include "settings.h"

/* No system cache has a negative id. This item holds "epoch" as of a suspension, or else 0. */
#define SUSPENSION_ITEM (-100)
#define switch_item(which) (SUSPENSION_ITEM - 1 - (int) (which))

uint64 stride_dependent_plans = 0;

/* NULL until a plan has consulted a switch. */
static dlist_head *saved_statements = NULL;

/*
 * Moves on at any invalidation that could concern a plan but not its statement. The plan cache
 * passes over a plan that is invalid already, so one that was suspended meanwhile must stay so.
 */
static uint32 epoch = 1;

static void
on_relation_change(Datum unused, Oid relation)
{
	epoch += 2;
}

static void
on_object_change(Datum unused, int cache, uint32 hash)
{
	epoch += 2;
}

static void
start_watching(void)
{
	static const int caches[] = {PROCOID, TYPEOID, AUTHOID, AUTHMEMROLEMEM, DATABASEOID};
	CachedPlanSource *empty = CreateCachedPlan(NULL, "", CMDTAG_UNKNOWN);

	/* The list is circular, so its head follows the statement that was saved last. */
	CompleteCachedPlan(empty, NIL, NULL, NULL, 0, NULL, NULL, 0, false);
	SaveCachedPlan(empty);
	saved_statements = dlist_container(dlist_head, head, empty->node.next);
	DropCachedPlan(empty);

	CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
	for (size_t i = 0; i < lengthof(caches); i++)
		CacheRegisterSyscacheCallback(caches[i], on_object_change, (Datum) 0);
}

/* 0 if the feature is off. */
static uint32
switch_value(PlanSwitch which)
{
	if (!stride_enabled)
		return 0;
	if (which == SWITCH_LAZY_PARTITIONS)
		return stride_enable_lazy_partitions ? stride_lazy_partition_threshold : 0;
	return which == SWITCH_SKIP_SCAN ? stride_enable_skip_scan : stride_enable_distinct_scan;
}

static PlanInvalItem *
find_item(List *items, int id)
{
	ListCell *cell;

	foreach(cell, items)
	{
		if (lfirst_node(PlanInvalItem, cell)->cacheId == id)
			return lfirst(cell);
	}
	return NULL;
}

/* Returns false if the plan has such an item already. */
static bool
add_item(PlannerInfo *root, int id, uint32 value)
{
	MemoryContext caller;
	PlanInvalItem *item;

	if (find_item(root->glob->invalItems, id) != NULL)
		return false;

	/* The genetic join search costs paths in a context of its own. */
	caller = MemoryContextSwitchTo(root->planner_cxt);
	item = makeNode(PlanInvalItem);
	item->cacheId = id;
	item->hashValue = value;
	root->glob->invalItems = lappend(root->glob->invalItems, item);
	MemoryContextSwitchTo(caller);
	return true;
}

bool
stride_consult_switch(PlannerInfo *root, PlanSwitch which)
{
	uint32 value = switch_value(which);

	if (unlikely(saved_statements == NULL))
		start_watching();
	if (add_item(root, switch_item(which), value))
		stride_dependent_plans += add_item(root, SUSPENSION_ITEM, 0);
	return value != 0;
}

bool
stride_plan_is_dependent(const PlannedStmt *statement)
{
	return find_item(statement->invalItems, SUSPENSION_ITEM) != NULL;
}

static bool
fits_settings(const PlannedStmt *statement)
{
	for (PlanSwitch which = 0; which < NUM_SWITCHES; which++)
	{
		PlanInvalItem *item = find_item(statement->invalItems, switch_item(which));

		if (item != NULL && item->hashValue != switch_value(which))
			return false;
	}
	return true;
}

static void
review_plan(CachedPlan *plan)
{
	PlanInvalItem *suspension = NULL;
	bool fits = true;
	ListCell *cell;

	/* Rules can make several statements of one. */
	foreach(cell, plan->stmt_list)
	{
		PlannedStmt *statement = lfirst_node(PlannedStmt, cell);

		if (suspension == NULL)
			suspension = find_item(statement->invalItems, SUSPENSION_ITEM);
		fits = fits && (suspension == NULL || fits_settings(statement));
	}

	if (suspension == NULL)
		return;
	if (!fits && plan->is_valid)
	{
		plan->is_valid = false;
		suspension->hashValue = epoch;
	}
	else if (fits && suspension->hashValue != 0)
	{
		plan->is_valid = suspension->hashValue == epoch;
		suspension->hashValue = 0;
	}
}

void
stride_review_cached_plans(void)
{
	dlist_iter each;

	if (saved_statements == NULL)
		return;
	dlist_foreach(each, saved_statements)
	{
		CachedPlanSource *statement = dlist_container(CachedPlanSource, node, each.cur);

		Assert(statement->magic == CACHEDPLANSOURCE_MAGIC);
		if (statement->is_valid && statement->gplan != NULL)
			review_plan(statement->gplan);
	}
}
