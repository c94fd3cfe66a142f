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

#include "utils/syscache.h"

#include "base/invalidation.h"
#include "base/settings.h"
#include "planner/plan_cache.h"
#include "planner/switches.h"

/* No system cache has a negative id. This item holds 1 while its plan may be resumed, else 0. */
#define SUSPENSION_ITEM (-100)
#define switch_item(which) (SUSPENSION_ITEM - 1 - (int) (which))

/* An invalidation message. 0 stands for every relation, or for all of a cache. */
typedef struct Change
{
	int cache; /* RELOID for a relation, which "value" then names; otherwise that is a hash */
	uint32 value;
} Change;

uint64 stride_dependent_plans = 0;

/* NULL until a plan has consulted a switch. */
static dlist_head *saved_statements = NULL;
static bool any_suspended = false;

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

/* Calls "visit" for each generic plan that depends on a switch, with its suspension item. */
static void
visit_dependent_plans(void (*visit)(CachedPlan *, PlanInvalItem *, const Change *),
					  const Change *change)
{
	dlist_iter each;

	any_suspended = false;
	dlist_foreach(each, saved_statements)
	{
		CachedPlanSource *source = dlist_container(CachedPlanSource, node, each.cur);
		ListCell *cell;

		Assert(source->magic == CACHEDPLANSOURCE_MAGIC);
		if (!source->is_valid || source->gplan == NULL)
			continue;

		/* Rules can make several statements of one. */
		foreach(cell, source->gplan->stmt_list)
		{
			PlanInvalItem *suspension =
				find_item(lfirst_node(PlannedStmt, cell)->invalItems, SUSPENSION_ITEM);

			if (suspension != NULL)
			{
				visit(source->gplan, suspension, change);
				any_suspended |= suspension->hashValue != 0;
				break;
			}
		}
	}
}

static bool
is_affected(const PlannedStmt *statement, const Change *change)
{
	ListCell *cell;

	if (change->value == 0)
		return true;
	if (change->cache == RELOID)
		return list_member_oid(statement->relationOids, change->value);
	foreach(cell, statement->invalItems)
	{
		PlanInvalItem *item = lfirst_node(PlanInvalItem, cell);

		if (item->cacheId == change->cache && item->hashValue == change->value)
			return true;
	}
	return false;
}

/* The plan cache passes over a plan that is invalid already, so a suspended one is our job. */
static void
retire_if_affected(CachedPlan *plan, PlanInvalItem *suspension, const Change *change)
{
	ListCell *cell;

	foreach(cell, plan->stmt_list)
	{
		if (suspension->hashValue != 0 && is_affected(lfirst_node(PlannedStmt, cell), change))
			suspension->hashValue = 0;
	}
}

static void
on_relation_change(Datum unused, Oid relation)
{
	if (any_suspended)
		visit_dependent_plans(retire_if_affected, &(Change){RELOID, relation});
}

/* Plans list their functions and types, but not the roles that they depend on. */
static void
on_object_change(Datum unused, int cache, uint32 hash)
{
	if (any_suspended)
		visit_dependent_plans(retire_if_affected,
							  &(Change){cache, cache == PROCOID || cache == TYPEOID ? hash : 0});
}

static void
register_callbacks(void)
{
	static const int caches[] = {PROCOID, TYPEOID, AUTHOID, AUTHMEMROLEMEM, DATABASEOID};

	saved_statements = stride_saved_statements();
	stride_watch_relations(on_relation_change);
	for (size_t i = 0; i < lengthof(caches); i++)
		stride_watch_catalog(caches[i], on_object_change);
}

/* 0 if the feature is off. */
static uint32
switch_value(PlanSwitch which)
{
	if (!stride_enabled)
		return 0;
	if (which == SWITCH_LAZY_PARTITIONS)
		return stride_enable_lazy_partitions
				   ? (uint32) stride_lazy_partition_threshold << 1 | stride_partition_locking
				   : 0;
	if (which == SWITCH_ORDERED_SCAN)
		return stride_enable_ordered_scan && stride_enable_skip_scan;
	return which == SWITCH_SKIP_SCAN ? stride_enable_skip_scan : stride_enable_distinct_scan;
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
		register_callbacks();
	if (add_item(root, switch_item(which), value))
		stride_dependent_plans += add_item(root, SUSPENSION_ITEM, 0);
	return value != 0;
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
suspend_or_resume(CachedPlan *plan, PlanInvalItem *suspension, const Change *unused)
{
	bool fits = true;
	ListCell *cell;

	Assert(plan->magic == CACHEDPLAN_MAGIC);
	Assert(suspension->hashValue == 0 || !plan->is_valid);
	foreach(cell, plan->stmt_list)
		fits = fits && fits_settings(lfirst_node(PlannedStmt, cell));

	if (fits ? suspension->hashValue != 0 : plan->is_valid)
	{
		plan->is_valid = fits;
		suspension->hashValue = !fits;
	}
}

void
stride_review_cached_plans(void)
{
	if (saved_statements != NULL)
		visit_dependent_plans(suspend_or_resume, NULL);
}
