/*
 * steering.c
 *		Has the planner make a plan for one partition, with the statement's parameters unbound.
 *
 * Conditions with the values are added to the table as it is opened, and withdrawn as its leaf is.
 * Core prunes by them in between, but they reach neither the equivalence classes nor the plan.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/inherit.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"

#include "planner/partitioned/attempt.h"
#include "planner/remembered/steering.h"

typedef struct Steering
{
	Oid table;
	List *quals;
	List *added; /* RestrictInfos; min() and max() have the table planned more than once */
} Steering;

/* Leaves the query as it was. */
PlannedStmt *
stride_plan_steered(planner_hook_type planner, PlannerCall call, Oid table, List *quals)
{
	PlanningAttempt attempt = {.steering = &(Steering){table, quals}};

	call.query = copyObject(call.query);
	call.params = NULL;
	attempt.call = call;
	return stride_plan_uncounted(&attempt, planner, call);
}

static void
add_conditions(Steering *steering, PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, steering->quals)
	{
		RestrictInfo *restriction;

		/* Only comparisons have parameters, though a value can turn one into something else. */
		if (!is_opclause(lfirst(cell)))
			continue;
		restriction = make_simple_restrictinfo(root, lfirst(cell));
		steering->added = lappend(steering->added, restriction);
		rel->baserestrictinfo = lappend(rel->baserestrictinfo, restriction);
	}
}

/* From the member's ancestors. Those below the table get their conditions from it afresh. */
static void
withdraw_conditions(const Steering *steering, PlannerInfo *root, const RelOptInfo *member)
{
	RelOptInfo *parent =
		root->simple_rel_array[root->append_rel_array[member->relid]->parent_relid];
	AppendRelInfo *link = root->append_rel_array[parent->relid];

	if (link == NULL)
	{
		parent->baserestrictinfo = list_difference_ptr(parent->baserestrictinfo, steering->added);
		return;
	}
	withdraw_conditions(steering, root, parent);
	apply_child_basequals(root, root->simple_rel_array[link->parent_relid], parent,
						  planner_rt_fetch(parent->relid, root), link);
}

void
stride_steer(PlannerInfo *root, RelOptInfo *rel)
{
	Steering *steering = stride_attempt->steering;

	if (rel->reloptkind == RELOPT_BASEREL &&
		planner_rt_fetch(rel->relid, root)->relid == steering->table)
		add_conditions(steering, root, rel);
	else if (rel->reloptkind == RELOPT_OTHER_MEMBER_REL && rel->part_scheme == NULL)
		withdraw_conditions(steering, root, rel);
}
