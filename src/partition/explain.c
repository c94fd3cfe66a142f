/*
 * explain.c
 *		What EXPLAIN shows of a lazy scan.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/ruleutils.h"

#include "partition/explain.h"

static Node *
in_query_terms(Node *node, ScanSite *site)
{
	ListCell *id;
	ListCell *value;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
	{
		Var *var = copyObject((Var *) node);

		var->varno = var->varnosyn = site->plan->scan.scanrelid;
		return (Node *) var;
	}
	forboth(id, site->request.param_ids, value, site->plan->custom_exprs)
	{
		if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN &&
			((Param *) node)->paramid == lfirst_int(id))
			return lfirst(value);
	}
	return expression_tree_mutator(node, in_query_terms, site);
}

static void
explain_conditions(ScanSite *site, List *ancestors, ExplainState *es)
{
	Node *conditions;
	List *context;

	if (site->request.leaf_quals == NIL)
		return;
	conditions = in_query_terms((Node *) make_ands_explicit(site->request.leaf_quals), site);
	context = set_deparse_context_plan(es->deparse_cxt, unconstify(Plan *, &site->plan->scan.plan),
									   ancestors);
	ExplainPropertyText("Partition Cond",
						deparse_expression(conditions, context, es->verbose, false), es);
}

static int
count_pruned(const Level *level)
{
	return level->was_pruned ? level->partitions->nparts - bms_num_members(level->ever_kept) : 0;
}

static void
explain_counts(const PartitionTree *tree, ExplainState *es)
{
	int64 scanned = 0;
	int64 pruned = count_pruned(&tree->top);
	ListCell *cell;

	foreach(cell, tree->partitions)
	{
		Partition *partition = lfirst(cell);

		scanned += partition->was_scanned;
		if (partition->level != NULL)
			pruned += count_pruned(partition->level);
	}
	if (es->analyze)
		ExplainPropertyInteger("Partitions Scanned", NULL, scanned, es);
	if (es->analyze || tree->top.was_pruned)
		ExplainPropertyInteger("Partitions Pruned", NULL, pruned, es);
}

/* A leaf has its own range table, so it is printed as a plan in its own right. */
static void
explain_leaf(const LeafScan *scan, ExplainState *es)
{
	QueryDesc query = {.plannedstmt = scan->estate->es_plannedstmt,
					   .estate = scan->estate,
					   .planstate = scan->plan};
	ExplainState for_leaf;

	ExplainOpenGroup("Partition", NULL, true, es);
	for_leaf = *es;
	for_leaf.settings = false;
	ExplainPrintPlan(&for_leaf, &query);
	es->grouping_stack = for_leaf.grouping_stack;
	ExplainCloseGroup("Partition", NULL, true, es);
}

void
stride_explain_tree(PartitionTree *tree, List *ancestors, ExplainState *es)
{
	ListCell *cell;

	explain_conditions(tree->setting.site, ancestors, es);
	explain_counts(tree, es);
	ExplainOpenGroup("Partitions", "Partitions", false, es);
	foreach(cell, tree->partitions)
	{
		Partition *partition = lfirst(cell);

		if (partition->scan.estate != NULL)
			explain_leaf(&partition->scan, es);
	}
	ExplainCloseGroup("Partitions", "Partitions", false, es);
}
