/*
 * choice.c
 *		Decides which partitioned tables of a query are scanned lazily.
 *
 * The scan pays where a key comes at run time, or where a LIMIT ends a scan in the key's order.
 * Whether the plan will use it that way shows only later, and if not the table is refused.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"

#include "base/settings.h"
#include "nodes/lazy_scan/plan/choice.h"
#include "planner/partitioned/early_pruning.h"
#include "planner/switches.h"

/* Chosen: so few partitions are never too many to scan lazily. */
#define FEW_PARTITIONS 4

/* Estimated: what stock spends on a partition that it plans in vain, in the planner's units. */
#define IDLE_PARTITION_COST (800 * cpu_operator_cost)

LazyTable *
stride_find_lazy_table(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, stride_attempt != NULL ? stride_attempt->lazy_tables : NIL)
	{
		LazyTable *table = lfirst(cell);

		if (table->rel == rel)
			return table;
	}
	return NULL;
}

bool
stride_has_lazy_table(const PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, stride_attempt != NULL ? stride_attempt->lazy_tables : NIL)
	{
		if (((LazyTable *) lfirst(cell))->root == root)
			return true;
	}
	return false;
}

void
stride_refuse_table(const LazyTable *table)
{
	stride_attempt->refused = lappend_oid(stride_attempt->refused, table->large->oid);
}

bool
stride_is_wide(double visited, double live)
{
	return visited > Max(live / 2, FEW_PARTITIONS);
}

/* Whether a LIMIT, rather than the conditions, ends a scan in this order. */
bool
stride_is_cut_short(const PlannerInfo *root, List *pathkeys)
{
	const Query *query = root->parse;
	int presorted;

	if (root->tuple_fraction <= 0 || query->hasAggs || query->hasWindowFuncs ||
		query->groupClause != NIL || query->groupingSets != NIL || query->distinctClause != NIL ||
		(pathkeys == NIL && is_join_query(root)))
		return false;
	return pathkeys_count_contained_in(root->query_pathkeys, pathkeys, &presorted) ||
		   (presorted > 0 && enable_incremental_sort);
}

/* Rechecking a changed or locked row needs a row mark for each partition at executor start. */
static bool
can_be_lazy(const LargeTable *large)
{
	const Query *statement = stride_attempt->untouched;

	return statement->commandType == CMD_SELECT && !statement->hasModifyingCTE &&
		   statement->rowMarks == NIL && large->root->rowMarks == NIL &&
		   planner_rt_fetch(large->rel->relid, large->root)->tablesample == NULL &&
		   !list_member_oid(stride_attempt->refused, large->oid);
}

/*
 * Parameters are left to custom plans wherever those can be had. Stable values are left to early
 * pruning, unless the point is to spare their locks.
 */
static int
useful_kinds(bool locks_late)
{
	if (stride_attempt->call.params != NULL)
		return VALUE_LATE;
	return VALUE_LATE | (stride_attempt->is_trial ? 0 : VALUE_PARAMETER) |
		   (locks_late ? VALUE_STABLE : 0);
}

/* That gives stock's own plan and estimates for the few partitions that it leaves. */
static bool
early_pruning_suffices(const LazyTable *table)
{
	const EarlyPruning *pruning;

	if (table->locks_late &&
		((table->useful_kinds & VALUE_STABLE) || table->large->has_lower_levels))
		return false;
	pruning = stride_try_early_pruning(table->large);
	return pruning->is_worthwhile && pruning->kept_leaves < stride_lazy_partition_threshold;
}

/* Beside the scans for min() and max(), the planner prices reading the table whole. */
static bool
is_alternative_to_lazy_scan(const LargeTable *large)
{
	ListCell *cell;

	/* This early, only their path can have made that relation. */
	if (large->root->upper_rels[UPPERREL_GROUP_AGG] == NIL)
		return false;
	foreach(cell, stride_attempt->lazy_tables)
	{
		const LazyTable *other = lfirst(cell);

		if (other->root->parent_root == large->root && other->large->oid == large->oid)
			return true;
	}
	return false;
}

/* A look at the first level alone, before anything is locked or measured. */
static bool
may_gain(const LazyTable *table, const ScanRequest *request)
{
	KeyConditions conditions = stride_key_conditions(request);
	Relation top;
	KeyTests *key;

	if (table->large->has_lower_levels)
		return request->sorts != NIL || request->param_ids != NIL ||
			   (table->useful_kinds & VALUE_STABLE);
	top = table_open(table->large->oid, NoLock);
	key = stride_find_key_tests(&conditions, top, top);
	table_close(top, NoLock);
	return (key->value_kinds & table->useful_kinds) || key->direction != NoMovementScanDirection;
}

static bool
gains(const LazyTable *table, const ScanRequest *request, const TreeEstimate *estimate)
{
	if (estimate->live < stride_lazy_partition_threshold)
		return false;
	if (request->sorts != NIL && estimate->opened_first < estimate->kept &&
		!stride_is_wide(estimate->opened_first, estimate->live))
		return true;
	return (estimate->value_kinds & table->useful_kinds) &&
		   (!stride_is_wide(estimate->kept, estimate->live) || table->root->tuple_fraction > 0);
}

/* The most that any path could ask: all conditions and joins, and the order that a LIMIT wants. */
static ScanRequest
best_request(const LargeTable *large)
{
	PlannerInfo *root = large->root;
	List *clauses = list_concat_copy(large->rel->baserestrictinfo, large->join_clauses);
	List *order =
		stride_is_cut_short(root, root->query_pathkeys) ? list_copy(root->query_pathkeys) : NIL;
	RequestDraft draft;

	while (!stride_draft_request(&draft, root, large->rel, NIL, clauses, order))
		order = list_delete_last(order);
	return draft.request;
}

/* Its cheap estimate would displace custom plans, though the values may matter to the leaves. */
static bool
would_win_trial_unfairly(const LargeTable *large)
{
	List *clauses;

	if (!stride_attempt->is_trial)
		return false;
	clauses = list_concat_copy(large->rel->baserestrictinfo, large->join_clauses);
	return stride_depends_on_parameter((Node *) extract_actual_clauses(clauses, false),
									   stride_attempt);
}

/* Called at a table's first partition. */
bool
stride_choose_lazy_scan(LargeTable *large)
{
	bool locks_late = stride_partition_locking == PARTITION_LOCKING_LATE;
	LazyTable table = {large, large->root, large->rel, locks_late, useful_kinds(locks_late)};
	bool is_alternative = is_alternative_to_lazy_scan(large);
	ScanRequest request;
	TreeEstimate estimate;

	if (!can_be_lazy(large) || would_win_trial_unfairly(large))
		return false;
	request = best_request(large);
	if (!(is_alternative || may_gain(&table, &request)) || early_pruning_suffices(&table))
		return false;
	if (!locks_late)
		stride_lock_all_partitions(large);
	estimate = stride_estimate_tree(large, &request, NIL);
	if (!is_alternative && !gains(&table, &request, &estimate))
		return false;

	/* The partitions' own plans are made later, and kept with this one. */
	stride_consult_switch(large->root, SWITCH_SKIP_SCAN);
	stride_consult_switch(large->root, SWITCH_ORDERED_SCAN);
	if (large->root->parse->distinctClause != NIL)
		stride_consult_switch(large->root, SWITCH_DISTINCT_SCAN);

	/* A custom plan is run once, under the planner's locks. */
	if (!locks_late && stride_attempt->call.params == NULL)
		stride_add_locks_to_plan(large);
	stride_expand_only(large, list_concat_copy(estimate.typical, estimate.unusual));
	table.typical = estimate.typical;
	table.mean_size = estimate.mean_size;
	stride_attempt->lazy_tables =
		lappend(stride_attempt->lazy_tables, memcpy(palloc(sizeof(table)), &table, sizeof(table)));
	return true;
}

/* Called as the planner opens each relation, before others can hide indexes that it has locked. */
void
stride_note_sample(const RelOptInfo *rel)
{
	LazyTable *table =
		stride_attempt->lazy_tables != NIL ? llast(stride_attempt->lazy_tables) : NULL;
	ListCell *cell;

	if (table == NULL || !table->locks_late || llast(table->large->members) != rel)
		return;
	table->sample_locks =
		lappend_oid(table->sample_locks, planner_rt_fetch(rel->relid, table->root)->relid);
	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (!index->hypothetical)
			table->sample_locks = lappend_oid(table->sample_locks, index->indexoid);
	}
}

/*
 * A lazy scan saves a fixed amount for each partition. It also keeps the query from running in
 * parallel, by partition, or through a loose DISTINCT scan, which matters more once that is costly.
 */
static bool
forgoes_better_plan(const PlanningAttempt *attempt, const LazyTable *table,
					const PlannedStmt *statement)
{
	const Query *query = table->root->parse;
	Cost excess = statement->planTree->total_cost + table->hidden_cost -
				  table->estimate.live * IDLE_PARTITION_COST;

	if (stride_enable_distinct_scan && query->distinctClause != NIL &&
		excess > DEFAULT_PARALLEL_SETUP_COST / 4)
		return true;
	if (table->root->glob->parallelModeOK && attempt->could_go_parallel &&
		excess > 2 * parallel_setup_cost)
		return true;
	return (enable_partitionwise_join || enable_partitionwise_aggregate) &&
		   excess > 2 * DEFAULT_PARALLEL_SETUP_COST;
}

/* How often a nested loop asks a Memoize node above the scan for rows; 0 if there is none. */
static double
memoized_loops(const Plan *node, const Plan *scan)
{
	check_stack_depth();
	if (node == NULL)
		return 0;
	if (IsA(node, SubqueryScan))
		return memoized_loops(((const SubqueryScan *) node)->subplan, scan);
	if (IsA(node, NestLoop) && IsA(innerPlan(node), Memoize) && outerPlan(innerPlan(node)) == scan)
		return outerPlan(node)->plan_rows;
	return memoized_loops(outerPlan(node), scan) + memoized_loops(innerPlan(node), scan);
}

/*
 * The planner expects values to repeat far more often than they may, and stock's costs would have
 * kept it from finding out. Without the repeats, a hash join with the whole table would be faster.
 */
static bool
wins_only_by_memoizing(const LazyTable *table, const PlannedStmt *statement)
{
	const RelOptInfo *sample = table->typical_sample;
	Cost leaf_in_hash_join = sample->pages * seq_page_cost + sample->tuples * 2 * cpu_tuple_cost;
	double loops = memoized_loops(statement->planTree, table->scan);
	ListCell *cell;

	foreach(cell, statement->subplans)
		loops += memoized_loops(lfirst(cell), table->scan);
	return table->root->tuple_fraction <= 0 &&
		   loops * table->scan->total_cost >
			   table->estimate.live * (leaf_in_hash_join + IDLE_PARTITION_COST) +
				   loops * cpu_tuple_cost;
}

/* Refuses the tables that stock would serve better, now that the whole plan is known. */
void
stride_review_lazy_scans(PlanningAttempt *attempt, const PlannedStmt *statement)
{
	ListCell *cell;
	ListCell *lock;

	foreach(cell, attempt->lazy_tables)
	{
		LazyTable *table = lfirst(cell);

		if (table->typical_sample == NULL || statement->rowMarks != NIL ||
			(table->scan != NULL && (forgoes_better_plan(attempt, table, statement) ||
									 wins_only_by_memoizing(table, statement))))
			attempt->refused = lappend_oid(attempt->refused, table->large->oid);

		/* The plan names no sample. Locks are counted, so those held for other reasons remain. */
		foreach(lock, table->sample_locks)
			UnlockRelationOid(lfirst_oid(lock), table->large->lock_mode);
	}
}
