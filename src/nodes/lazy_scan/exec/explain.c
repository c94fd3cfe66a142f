/*
 * explain.c
 *		What EXPLAIN shows of a lazy scan.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/ruleutils.h"

#include "nodes/lazy_scan/exec/explain.h"

/* Chosen: plain EXPLAIN plans this many of the leaves that a LIMIT will probably not all need. */
#define LEAVES_SHOWN_UNDER_LIMIT 4

static Node *
in_query_terms(Node *node, LeafSetting *setting)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
	{
		Var *var = copyObject((Var *) node);

		var->varno = var->varnosyn = setting->cache->plan->scan.scanrelid;
		return (Node *) var;
	}
	if (IsA(node, Param))
		return (Node *) setting->values.sources[((Param *) node)->paramid - 1]->expr;
	return expression_tree_mutator(node, in_query_terms, setting);
}

static void
explain_conditions(LeafSetting *setting, List *ancestors, ExplainState *es)
{
	const ScanCache *cache = setting->cache;
	Node *conditions;
	List *context;

	if (cache->request.leaf_quals == NIL)
		return;
	conditions = in_query_terms((Node *) make_ands_explicit(cache->request.leaf_quals), setting);
	context = set_deparse_context_plan(es->deparse_cxt, unconstify(Plan *, &cache->plan->scan.plan),
									   ancestors);
	ExplainPropertyText("Partition Cond",
						deparse_expression(conditions, context, es->verbose, false), es);
}

static int
count_pruned(const Level *level)
{
	return level->was_pruned ? level->count - bms_num_members(level->ever_kept) : 0;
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

/* Starts the leaves that are known without running anything, so that their plans can be shown. */
static void
start_known_leaves(PartitionTree *tree, Level *level, int *allowance)
{
	const Bitmapset *survivors;

	check_stack_depth();
	if (level->tests->value_kinds & VALUE_LATE)
		return;
	survivors = stride_prune_level(tree, level);
	for (int position = -1;
		 *allowance > 0 && (position = stride_next_position(level, survivors, position)) >= 0;)
	{
		Partition *partition = stride_get_partition(tree, level, position);

		if (partition->level != NULL)
			start_known_leaves(tree, partition->level, allowance);
		else if (partition->leaf != NULL && partition->scan.estate == NULL)
		{
			--*allowance;
			stride_start_leaf(&partition->scan, partition->leaf, &tree->setting,
							  stride_covering_params(level, position));
		}
	}
}

void
stride_explain_tree(PartitionTree *tree, List *ancestors, ExplainState *es)
{
	int allowance = tree->setting.cache->request.stops_early ? LEAVES_SHOWN_UNDER_LIMIT : INT_MAX;
	int eflags = tree->setting.eflags;
	ListCell *cell;

	if ((eflags & EXEC_FLAG_EXPLAIN_ONLY) && !(eflags & EXEC_FLAG_EXPLAIN_GENERIC))
		start_known_leaves(tree, &tree->top, &allowance);
	explain_conditions(&tree->setting, ancestors, es);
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
