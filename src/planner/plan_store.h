/*
 * plan_store.h
 *		A bounded store of plans that read one leaf partition, and can be pointed at another.
 */
#ifndef STRIDE_PLANNER_PLAN_STORE_H
#define STRIDE_PLANNER_PLAN_STORE_H

#include "lib/ilist.h"
#include "nodes/plannodes.h"

#include "partition/facts.h"

/* Whatever plans are made for. It starts zeroed, and must drop its plans before it is freed. */
typedef struct PlanOwner
{
	dlist_head plans;
	int count;
} PlanOwner;

/* Hashed as bytes, so it has no padding. */
typedef struct PlanKey
{
	uint64 owner;	/* its address */
	uint64 subject; /* a layout, or one leaf's version */
	uint64 variant; /* the owner's own distinctions */
	int64 size_class;
} PlanKey;

/* What the owner has found out about a plan. */
typedef struct PlanNotes
{
	bool suits_other_values; /* of a remembered plan */
	bool can_rescan;		 /* of a lazy scan's leaf */
	List *columns;			 /* if any: only in leaves where one of these has no common value */
} PlanNotes;

/* A pointer to one is good until a plan is next stored or dropped. */
typedef struct StoredPlan
{
	PlannedStmt *statement; /* null if the owner has stored only its notes */
	PlanNotes notes;

	PlanKey key;
	PlanOwner *owner;
	LeafDescription model; /* the leaf that it was made for */
	MemoryContext context;
	Size size;
	dlist_node in_owner;
	dlist_node by_use;
} StoredPlan;

typedef bool (*PlanNodeVisitor)(Plan *node, void *argument);

static inline PlanKey
plan_key(const PlanOwner *owner, const LeafDescription *leaf, bool is_shared, uint64 variant)
{
	return (PlanKey){(uintptr_t) owner, is_shared ? leaf->layout : leaf->version, variant,
					 leaf->size_class};
}

extern const StoredPlan *stride_find_plan(PlanKey key);
extern void stride_store_plan(PlanOwner *owner, PlanKey key, const PlannedStmt *statement,
							  PlanNotes notes, const LeafDescription *leaf);
extern void stride_drop_plans(PlanOwner *owner);

extern bool stride_visit_simple_plan(const PlannedStmt *statement, PlanNodeVisitor visit,
									 void *argument);
extern bool stride_plan_is_portable(const PlannedStmt *statement, const LeafDescription *leaf);
extern PlannedStmt *stride_copy_plan_for(const StoredPlan *stored, const LeafDescription *leaf);

#endif
