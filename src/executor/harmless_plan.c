/*
 * harmless_plan.c
 *		Whether a plan's next rows can be fetched sooner than stock does; see harmless.c.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "executor/harmless_plan.h"

static bool
conditions_may_harm(List *conditions, bool has_passed, Review *review)
{
	return has_passed ? stride_passed_conditions_may_harm(conditions, review)
					  : stride_may_harm((Node *) conditions, review);
}

static bool node_may_harm(PlanState *node, bool has_run, Review *review);

static bool
join_may_harm(PlanState *node, List *keys, bool has_run, bool inner_has_run, Review *review)
{
	return stride_may_harm((Node *) ((Join *) node->plan)->joinqual, review) ||
		   stride_may_harm((Node *) keys, review) ||
		   node_may_harm(outerPlanState(node), has_run, review) ||
		   node_may_harm(innerPlanState(node), inner_has_run, review);
}

/* Pruning happens before the first row. Any child may be yet to start. */
static bool
children_may_harm(PlanState **children, int count, bool is_yet_to_prune, Review *review)
{
	for (int i = 0; i < count && !is_yet_to_prune; i++)
	{
		if (node_may_harm(children[i], false, review))
			return true;
	}
	return is_yet_to_prune;
}

static bool
append_may_harm(const AppendState *node, bool has_run, Review *review)
{
	return children_may_harm(node->appendplans, node->as_nplans,
							 !has_run && node->as_prune_state != NULL, review);
}

static bool
merge_may_harm(const MergeAppendState *node, bool has_run, Review *review)
{
	const MergeAppend *plan = (MergeAppend *) node->ps.plan;

	return stride_operators_may_harm(plan->sortOperators, plan->numCols, review) ||
		   children_may_harm(node->mergeplans, node->ms_nplans,
							 !has_run && node->ms_prune_state != NULL, review);
}

/* What is particular to each kind of node. Some do all their work before their first row. */
static bool
work_may_harm(PlanState *node, bool has_run, Review *review)
{
	Plan *plan = node->plan;
	PlanState *input = outerPlanState(node);

	switch (nodeTag(plan))
	{
		case T_NamedTuplestoreScan:
		case T_SeqScan:
		case T_WorkTableScan:
			return false;
		case T_IndexScan:
			/* Another kind of index may have its rows checked again, by their own expressions. */
			return ((IndexScanState *) node)->iss_RelationDesc->rd_rel->relam != BTREE_AM_OID ||
				   conditions_may_harm(((IndexScan *) plan)->indexqual, has_run, review);
		case T_IndexOnlyScan:
			return ((IndexOnlyScan *) plan)->indexorderby != NIL ||
				   conditions_may_harm(((IndexOnlyScan *) plan)->indexqual, has_run, review);
		case T_BitmapHeapScan:
			return !has_run ||
				   conditions_may_harm(((BitmapHeapScan *) plan)->bitmapqualorig, true, review);
		case T_ValuesScan:
			return stride_may_harm((Node *) ((ValuesScan *) plan)->values_lists, review);
		case T_FunctionScan:
		case T_Hash:
		case T_Sort:
			return !has_run;
		case T_CteScan:
			return node_may_harm(((CteScanState *) node)->cteplanstate, has_run, review);
		case T_SubqueryScan:
			return node_may_harm(((SubqueryScanState *) node)->subplan, has_run, review);
		case T_Append:
			return append_may_harm((AppendState *) node, has_run, review);
		case T_MergeAppend:
			return merge_may_harm((MergeAppendState *) node, has_run, review);
		case T_IncrementalSort:
			return stride_operators_may_harm(((Sort *) plan)->sortOperators,
											 ((Sort *) plan)->numCols, review) ||
				   node_may_harm(input, has_run, review);
		case T_NestLoop:
			return join_may_harm(node, NIL, has_run, false, review);
		case T_HashJoin:
			return join_may_harm(node, ((HashJoin *) plan)->hashclauses, has_run, has_run, review);
		case T_MergeJoin:
			return join_may_harm(node, ((MergeJoin *) plan)->mergeclauses, has_run, false, review);
		case T_Agg:
			return ((Agg *) plan)->groupingSets != NIL ||
				   stride_operators_may_harm(((Agg *) plan)->grpOperators, ((Agg *) plan)->numCols,
											 review) ||
				   (!(has_run && ((Agg *) plan)->aggstrategy == AGG_HASHED) &&
					node_may_harm(input, has_run, review));
		case T_Unique:
			return stride_operators_may_harm(((Unique *) plan)->uniqOperators,
											 ((Unique *) plan)->numCols, review) ||
				   node_may_harm(input, has_run, review);
		case T_Memoize:
			return stride_operators_may_harm(((Memoize *) plan)->hashOperators,
											 ((Memoize *) plan)->numKeys, review) ||
				   stride_may_harm((Node *) ((Memoize *) plan)->param_exprs, review) ||
				   node_may_harm(input, false, review);
		case T_Limit:
			return !has_run || ((Limit *) plan)->limitOption == LIMIT_OPTION_WITH_TIES ||
				   node_may_harm(input, true, review);
		case T_Result:
			return (!has_run && stride_may_harm(((Result *) plan)->resconstantqual, review)) ||
				   (input != NULL && node_may_harm(input, has_run, review));
		case T_Material:
		case T_ProjectSet:
			return node_may_harm(input, has_run, review);
		case T_Gather:
			return node_may_harm(input, false, review);
		default:
			return true;
	}
}

/* A node that "has run" has returned a row, and will not be rescanned while we read ahead. */
static bool
node_may_harm(PlanState *node, bool has_run, Review *review)
{
	bool is_scan = IsA(node, SeqScanState) || IsA(node, IndexScanState) ||
				   IsA(node, IndexOnlyScanState) || IsA(node, BitmapHeapScanState);

	check_stack_depth();
	return (node->initPlan != NIL && !has_run) ||
		   stride_may_harm((Node *) node->plan->targetlist, review) ||
		   conditions_may_harm(node->plan->qual, has_run && is_scan, review) ||
		   work_may_harm(node, has_run, review);
}

bool
stride_more_rows_may_harm(PlanState *node, Review *review)
{
	return node_may_harm(node, true, review);
}
