/*
 * leaf_plan.c
 *		Finds or makes the plan for one leaf of a lazy scan.
 *
 * Leaves of one layout and similar size share a plan, unless their statistics could matter.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "nodes/lazy_scan/exec/leaf_plan.h"
#include "nodes/lazy_scan/exec/leaf_query.h"
#include "partition/late_index.h"
#include "planner/few_rows.h"

/* Derived: half of what the store holds. Past this, a scan shares plans rather than churn. */
#define MAX_OWN_PLANS 256

/* If that is so only in leaves with no common value, "notes" gets the columns to look at. */
static bool
may_share(const ScanCache *cache, Relation table, const LeafDescription *leaf,
		  const PlannedStmt *statement, PlanNotes *notes)
{
	List *columns;

	if (leaf->layout == 0)
		return false;
	if (!cache->uses_statistics || leaf->pages < SMALL_LEAF_PAGES ||
		cache->leaf_plans.count >= MAX_OWN_PLANS)
		return true;
	if (!stride_plan_reads_few_rows(statement, leaf, &columns) ||
		!stride_no_value_is_common(table, leaf->pages, columns))
		return false;
	notes->columns = columns;
	return true;
}

/*
 * A leaf's planner may inline a function that the query's could not. Such a plan depends on objects
 * that the query's plan does not watch, and on the role and the search path.
 */
static bool
depends_on_more(const PlannedStmt *leaf_plan, const PlannedStmt *query_plan)
{
	ListCell *cell;

	foreach(cell, leaf_plan->invalItems)
	{
		const PlanInvalItem *item = lfirst(cell);
		bool is_watched = item->cacheId < 0; /* a mark, or a switch that the query has too */
		ListCell *other;

		foreach(other, query_plan->invalItems)
			is_watched |= lfirst_node(PlanInvalItem, other)->cacheId == item->cacheId &&
						  lfirst_node(PlanInvalItem, other)->hashValue == item->hashValue;
		if (!is_watched)
			return true;
	}
	return leaf_plan->transientPlan || leaf_plan->dependsOnRole;
}

static bool
indexes_suit_snapshot(const LeafDescription *leaf, Snapshot snapshot)
{
	ListCell *cell;

	foreach(cell, leaf->indexes)
	{
		if (!stride_index_suits_snapshot(lfirst_oid(cell), snapshot))
			return false;
	}
	return true;
}

/* Plans in memory of its own, so that only the plan stays with the leaf's executor. */
static PlannedStmt *
make_plan(LeafQuery *query)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "pg_stride leaf planning",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	PlannedStmt *statement = stride_plan_leaf(query);

	MemoryContextSwitchTo(caller);
	statement = copyObject(statement);
	MemoryContextDelete(scratch);
	return statement;
}

static LeafPlan
make_and_store_plan(LeafSetting *setting, Relation table, const LeafDescription *leaf,
					const Bitmapset *covering_params, bool may_store)
{
	ScanCache *cache = setting->cache;
	/* The planner would work out other uses of a value too, which the scan may never reach. */
	Bitmapset *telling = bms_difference(covering_params, cache->repeated_params);
	LeafQuery query = {&cache->request, setting->table, table,
					   stride_likely_values(&setting->values, telling),
					   setting->outer->es_snapshot};
	PlannedStmt *statement = make_plan(&query);
	LeafPlan plan = {statement, stride_plan_is_portable(statement, leaf)};
	PlanNotes notes = {.can_rescan = plan.can_rescan};
	bool is_shared = plan.can_rescan && !query.names_row_type &&
					 may_share(cache, table, leaf, statement, &notes);

	setting->plans_made++;
	if (may_store && stride_description_holds(leaf) &&
		!depends_on_more(statement, setting->outer->es_plannedstmt))
	{
		stride_store_plan(&cache->leaf_plans,
						  plan_key(&cache->leaf_plans, leaf, is_shared, covering_params != NULL),
						  statement, notes, leaf);
	}
	return plan;
}

/*
 * The plan for a locked leaf, in the current memory context. "covering_params" are given if they
 * are limits on the key that the whole leaf lies within. That is alike for every such leaf, and
 * calls for another plan than an unknown range does.
 */
LeafPlan
stride_get_leaf_plan(LeafSetting *setting, Relation table, const Bitmapset *covering_params)
{
	const PlanOwner *owner = &setting->cache->leaf_plans;
	const StoredPlan *stored = NULL;
	LeafDescription leaf;
	PlannedStmt *statement;
	bool is_usual;

	/* The leaf may have been locked long ago, and indexes come and go concurrently. */
	AcceptInvalidationMessages();
	leaf = stride_describe_leaf(table);
	is_usual = indexes_suit_snapshot(&leaf, setting->outer->es_snapshot);

	if (is_usual && leaf.layout != 0)
		stored = stride_find_plan(plan_key(owner, &leaf, true, covering_params != NULL));
	if (stored != NULL && !stride_no_value_is_common(table, leaf.pages, stored->notes.columns))
		stored = NULL;
	if (is_usual && stored == NULL)
		stored = stride_find_plan(plan_key(owner, &leaf, false, covering_params != NULL));
	if (stored == NULL)
		return make_and_store_plan(setting, table, &leaf, covering_params, is_usual);

	statement = stride_copy_plan_for(stored, &leaf);
	linitial_node(RangeTblEntry, statement->rtable)->eref->aliasname =
		pstrdup(RelationGetRelationName(table));
	return (LeafPlan){statement, stored->notes.can_rescan};
}
