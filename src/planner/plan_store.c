/*
 * plan_store.c
 *		A bounded store of plans that read one leaf partition, and can be pointed at another.
 *
 * Leaves of one layout and similar size can share a plan. Plans are never invalidated: a changed
 * leaf has a new version or layout, and so no longer finds them. The least recently used make way
 * for new ones.
 */
#include "postgres.h"

#include "nodes/parsenodes.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "planner/plan_store.h"

/* Chosen: for the whole connection, as much as the default work_mem. It holds about 500 plans. */
#define PLAN_MEMORY (4 * 1024 * 1024)

typedef struct PlanEntry
{
	PlanKey key;
	StoredPlan *stored;
} PlanEntry;

typedef struct IndexMap
{
	List *from;
	List *to;
} IndexMap;

static HTAB *plans;
static dlist_head plans_by_use = DLIST_STATIC_INIT(plans_by_use);
static Size memory_used;

static StoredPlan *
lookup(const PlanKey *key)
{
	PlanEntry *entry;

	if (plans == NULL)
	{
		HASHCTL by_key = {.keysize = sizeof(PlanKey), .entrysize = sizeof(PlanEntry)};

		plans = hash_create("pg_stride stored plans", 64, &by_key, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(plans, key, HASH_FIND, NULL);
	return entry != NULL ? entry->stored : NULL;
}

static void
evict(StoredPlan *stored)
{
	hash_search(plans, &stored->key, HASH_REMOVE, NULL);
	dlist_delete(&stored->in_owner);
	dlist_delete(&stored->by_use);
	stored->owner->count--;
	memory_used -= stored->size;
	MemoryContextDelete(stored->context);
}

const StoredPlan *
stride_find_plan(PlanKey key)
{
	StoredPlan *stored = lookup(&key);

	if (stored != NULL)
		dlist_move_head(&plans_by_use, &stored->by_use);
	return stored;
}

/* Stores copies, in place of whatever had the key. */
void
stride_store_plan(PlanOwner *owner, PlanKey key, const PlannedStmt *statement, PlanNotes notes,
				  const LeafDescription *leaf)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_stride stored plan", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	StoredPlan *stored = palloc(sizeof(StoredPlan));
	StoredPlan *replaced = lookup(&key);

	*stored = (StoredPlan){copyObjectImpl(statement), notes, key, owner, *leaf, context};
	stored->notes.columns = list_copy(notes.columns);
	stored->model.indexes = list_copy(leaf->indexes);
	stored->size = MemoryContextMemAllocated(context, false);
	MemoryContextSwitchTo(caller);

	if (replaced != NULL)
		evict(replaced);
	if (stored->size > PLAN_MEMORY)
	{
		MemoryContextDelete(context);
		return;
	}
	while (memory_used + stored->size > PLAN_MEMORY)
		evict(dlist_tail_element(StoredPlan, by_use, &plans_by_use));
	((PlanEntry *) hash_search(plans, &key, HASH_ENTER, NULL))->stored = stored;
	MemoryContextSetParent(context, CacheMemoryContext);
	dlist_push_head(&owner->plans, &stored->in_owner);
	dlist_push_head(&plans_by_use, &stored->by_use);
	owner->count++;
	memory_used += stored->size;
}

void
stride_drop_plans(PlanOwner *owner)
{
	while (owner->count > 0)
		evict(dlist_head_element(StoredPlan, in_owner, &owner->plans));
}

static bool
visit_nodes(List *nodes, PlanNodeVisitor visit, void *argument)
{
	ListCell *cell;

	foreach(cell, nodes)
	{
		for (Plan *node = lfirst(cell); node != NULL; node = outerPlan(node))
		{
			List *members = NIL;

			switch (nodeTag(node))
			{
				case T_BitmapAnd:
					members = ((BitmapAnd *) node)->bitmapplans;
					break;
				case T_BitmapOr:
					members = ((BitmapOr *) node)->bitmapplans;
					break;
				case T_SeqScan:
				case T_IndexScan:
				case T_IndexOnlyScan:
				case T_BitmapHeapScan:
				case T_BitmapIndexScan:
				case T_Result:
				case T_Sort:
				case T_IncrementalSort:
				case T_Agg:
				case T_Limit:
				case T_LockRows:
				case T_ModifyTable:
					break;
				default:
					return false;
			}
			if (!visit(node, argument) || !visit_nodes(members, visit, argument))
				return false;
		}
	}
	return true;
}

/*
 * Visits each node, parents first. Returns false if the visitor does, or if a node is not simple.
 *
 * Simple nodes name no relation but through the range table or an index's OID. Those that a scan of
 * one table can have start afresh when rescanned, even though no parameter is marked as changed.
 */
bool
stride_visit_simple_plan(const PlannedStmt *statement, PlanNodeVisitor visit, void *argument)
{
	return visit_nodes(list_make1(statement->planTree), visit, argument) &&
		   visit_nodes(statement->subplans, visit, argument);
}

static bool
replace_index(Plan *node, void *argument)
{
	const IndexMap *map = argument;
	Oid *index = IsA(node, IndexScan)		  ? &((IndexScan *) node)->indexid
				 : IsA(node, IndexOnlyScan)	  ? &((IndexOnlyScan *) node)->indexid
				 : IsA(node, BitmapIndexScan) ? &((BitmapIndexScan *) node)->indexid
											  : NULL;
	ListCell *from;
	ListCell *to;

	if (index == NULL)
		return true;
	forboth(from, map->from, to, map->to)
	{
		if (lfirst_oid(from) == *index)
		{
			*index = lfirst_oid(to);
			return true;
		}
	}
	return false;
}

/* Whether a plan for the leaf has only simple nodes, and indexes that its description lists. */
bool
stride_plan_is_portable(const PlannedStmt *statement, const LeafDescription *leaf)
{
	return stride_visit_simple_plan(statement, replace_index,
									&(IndexMap){leaf->indexes, leaf->indexes});
}

/* For a leaf other than the model, the plan must be portable and the layouts equal. */
PlannedStmt *
stride_copy_plan_for(const StoredPlan *stored, const LeafDescription *leaf)
{
	PlannedStmt *statement = copyObject(stored->statement);
	ListCell *cell;

	if (leaf->version == stored->model.version)
		return statement;
	if (leaf->layout != stored->model.layout ||
		!stride_visit_simple_plan(statement, replace_index,
								  &(IndexMap){stored->model.indexes, leaf->indexes}))
		elog(ERROR, "could not point a plan at partition %u", leaf->oid);
	foreach(cell, statement->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->relid == stored->model.oid)
			rte->relid = leaf->oid;
	}
	foreach(cell, statement->relationOids)
	{
		if (lfirst_oid(cell) == stored->model.oid)
			lfirst_oid(cell) = leaf->oid;
	}
	return statement;
}
