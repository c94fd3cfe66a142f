/*
 * takeover.c
 *		Decides which partitioned tables of a query are planned lazily.
 *
 * The planner has applied its own pruning by the time it opens a table's first partition. That is
 * when we act: shrinking live_parts makes it expand only that partition and a typical one. From
 * then on stock paths would lose rows, so the choice cannot be undone. If the finished plan shows
 * it to be a poor one, the table is refused and the statement is planned again from a copy.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "partitioning/partdesc.h"
#include "storage/lmgr.h"
#include "utils/syscache.h"

#include "base/settings.h"
#include "partition/takeover.h"
#include "planner/switches.h"

/* So few partitions are never too many to scan lazily. */
#define FEW_PARTITIONS 4

/* What stock spends on a partition that it plans or locks in vain, in the planner's units. */
#define IDLE_PARTITION_COST (800 * cpu_operator_cost)

LazyPlanning *stride_lazy_planning = NULL;

static bool
may_reach_threshold(PartitionDesc partitions, int nchildren)
{
	return nchildren >= stride_lazy_partition_threshold ||
		   (partitions->nparts > 0 && memchr(partitions->is_leaf, false, partitions->nparts));
}

static bool
may_have_many_partitions(const RangeTblEntry *rte)
{
	Relation table;
	PartitionDesc partitions;
	bool many;

	if (rte->rtekind != RTE_RELATION || rte->relkind != RELKIND_PARTITIONED_TABLE || !rte->inh)
		return false;
	table = table_open(rte->relid, NoLock);
	partitions = RelationGetPartitionDesc(table, true);
	many = may_reach_threshold(partitions, partitions->nparts);
	table_close(table, NoLock);
	return many;
}

/* A set-returning SQL function may be inlined, and bring in tables that cannot be seen yet. */
static bool
may_be_inlined(const RangeTblEntry *rte)
{
	FuncExpr *call;
	HeapTuple tuple;
	Form_pg_proc function;
	bool is_inlinable;

	if (rte->rtekind != RTE_FUNCTION || list_length(rte->functions) != 1)
		return false;
	call = (FuncExpr *) linitial_node(RangeTblFunction, rte->functions)->funcexpr;
	if (!IsA(call, FuncExpr) || !call->funcretset || call->funcid < FirstNormalObjectId)
		return false;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	if (!HeapTupleIsValid(tuple))
		return false;
	function = (Form_pg_proc) GETSTRUCT(tuple);
	is_inlinable =
		function->prolang == SQLlanguageId && function->provolatile != PROVOLATILE_VOLATILE;
	ReleaseSysCache(tuple);
	return is_inlinable;
}

static bool
reads_many_partitions(Node *node, void *unused)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, reads_many_partitions, NULL);

	foreach(cell, query->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (may_have_many_partitions(rte) || may_be_inlined(rte) ||
			(rte->rtekind == RTE_SUBQUERY && reads_many_partitions((Node *) rte->subquery, NULL)))
			return true;
	}
	return (query->hasSubLinks || query->cteList != NIL) &&
		   query_tree_walker(query, reads_many_partitions, NULL, QTW_IGNORE_RT_SUBQUERIES);
}

static bool
has_run_time_value(Node *quals, bool params_are_known)
{
	return (!params_are_known && stride_param_ids(quals) != NULL) ||
		   contain_mutable_functions(quals);
}

/* A quick test, made for every statement, that spares most of them the copy. */
bool
stride_query_may_be_lazy(Query *query, int cursor_options, ParamListInfo params)
{
	RangeTblEntry *first;

	if (!stride_enabled || !stride_enable_lazy_partitions || !enable_partition_pruning ||
		query->commandType != CMD_SELECT || query->hasModifyingCTE || query->rowMarks != NIL ||
		(cursor_options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL | CURSOR_OPT_HOLD)) != 0 ||
		!reads_many_partitions((Node *) query, NULL))
		return false;
	if (list_length(query->rtable) != 1 || query->hasSubLinks)
		return true;
	first = linitial(query->rtable);
	return first->rtekind != RTE_RELATION || first->securityQuals != NIL ||
		   has_run_time_value(query->jointree->quals, params != NULL);
}

LazyTable *
stride_find_lazy_table(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, stride_lazy_planning->tables)
	{
		LazyTable *table = lfirst(cell);

		if (table->rel == rel)
			return table;
	}
	return NULL;
}

void
stride_refuse_table(const LazyTable *table)
{
	stride_lazy_planning->refused = lappend_oid(stride_lazy_planning->refused, table->oid);
}

bool
stride_is_wide(const TreeEstimate *estimate)
{
	return estimate->kept > Max(estimate->live / 2, FEW_PARTITIONS);
}

static bool
is_of_class(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class, EquivalenceMember *member,
			void *wanted)
{
	return class == wanted;
}

static List *
find_join_clauses(PlannerInfo *root, RelOptInfo *rel)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, rel->joininfo)
	{
		if (join_clause_is_movable_to(lfirst(cell), rel))
			clauses = lappend(clauses, lfirst(cell));
	}
	for (int i = -1; rel->has_eclass_joins && (i = bms_next_member(rel->eclass_indexes, i)) >= 0;)
		clauses = list_concat(clauses, generate_implied_equalities_for_column(
										   root, rel, is_of_class, list_nth(root->eq_classes, i),
										   rel->lateral_referencers));
	return clauses;
}

static PartitionDesc
planned_partitions(PlannerInfo *root, const RelOptInfo *rel)
{
	Relation table = table_open(planner_rt_fetch(rel->relid, root)->relid, NoLock);
	PartitionDesc partitions = PartitionDirectoryLookup(root->glob->partition_directory, table);

	table_close(table, NoLock);
	return partitions;
}

/* Returns the table's state if it is to be planned lazily. */
static LazyTable *
consider_table(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	int live_children = bms_num_members(rel->live_parts);
	List *join_clauses;
	RequestDraft draft;
	TreeEstimate estimate;
	LazyTable *table;

	if (rel->reloptkind != RELOPT_BASEREL || rte->tablesample != NULL || root->rowMarks != NIL ||
		list_member_oid(stride_lazy_planning->refused, rte->relid) ||
		!may_reach_threshold(planned_partitions(root, rel), live_children))
		return NULL;

	join_clauses = find_join_clauses(root, rel);
	stride_draft_request(&draft, root, rel, NIL,
						 list_concat_copy(rel->baserestrictinfo, join_clauses), NIL);
	if (!has_run_time_value((Node *) draft.request.prune_quals, false))
		return NULL;
	estimate = stride_estimate_tree(root, rte->relid, &draft.request, live_children, NIL);
	if (!estimate.has_run_time_key || estimate.live < stride_lazy_partition_threshold ||
		(stride_is_wide(&estimate) && root->tuple_fraction <= 0))
		return NULL;

	/* The partitions' own plans are made later, and kept with this one. */
	stride_consult_switch(root, SWITCH_SKIP_SCAN);
	if (root->parse->distinctClause != NIL)
		stride_consult_switch(root, SWITCH_DISTINCT_SCAN);

	table = palloc(sizeof(LazyTable));
	*table = (LazyTable){
		root, rel, rte->relid, live_children, estimate.typical, estimate.mean_size, join_clauses};
	stride_lazy_planning->tables = lappend(stride_lazy_planning->tables, table);
	return table;
}

/* The planner rereads live_parts after each partition; the first is already under way. */
static void
expand_only_samples(const LazyTable *table, RelOptInfo *parent)
{
	PartitionDesc partitions = planned_partitions(table->root, parent);
	Bitmapset *samples = bms_make_singleton(bms_next_member(parent->live_parts, -1));
	ListCell *cell;

	foreach(cell, table->typical)
	{
		for (int i = 0; i < partitions->nparts; i++)
		{
			if (partitions->oids[i] == lfirst_oid(cell) && bms_is_member(i, parent->live_parts))
				samples = bms_add_member(samples, i);
		}
	}
	parent->live_parts = samples;
}

static void
remember_sample(LazyTable *table, RelOptInfo *sample)
{
	List **locks = &stride_lazy_planning->locks;
	ListCell *cell;

	table->samples = lappend(table->samples, sample);
	*locks = lappend_oid(*locks, planner_rt_fetch(sample->relid, table->root)->relid);
	foreach(cell, sample->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (!index->hypothetical)
			*locks = lappend_oid(*locks, index->indexoid);
	}
}

/* Called as the planner opens each member of an append relation. */
void
stride_note_partition(PlannerInfo *root, RelOptInfo *child)
{
	RelOptInfo *parent = root->simple_rel_array[root->append_rel_array[child->relid]->parent_relid];
	RelOptInfo *top = root->simple_rel_array[bms_singleton_member(child->top_parent_relids)];
	bool is_first = parent->all_partrels == NULL;
	LazyTable *table;

	if (parent->part_scheme == NULL)
		return;
	table = parent == top && is_first ? consider_table(root, top) : stride_find_lazy_table(top);
	if (table == NULL)
		return;
	if (is_first)
		expand_only_samples(table, parent);
	remember_sample(table, child);
}

/*
 * A lazy scan saves a fixed amount for each partition. It also keeps the query from running in
 * parallel, by partition, or through a loose DISTINCT scan, which matters more once that is costly.
 */
static bool
forgoes_better_plan(const LazyPlanning *planning, const LazyTable *table,
					const PlannedStmt *statement)
{
	const Query *query = table->root->parse;
	Cost excess = statement->planTree->total_cost + table->hidden_cost -
				  table->estimate.live * IDLE_PARTITION_COST;

	if (stride_enable_distinct_scan && query->distinctClause != NIL &&
		excess > DEFAULT_PARALLEL_SETUP_COST / 4)
		return true;
	if (table->root->glob->parallelModeOK && planning->could_go_parallel &&
		excess > 2 * parallel_setup_cost)
		return true;
	return (enable_partitionwise_join || enable_partitionwise_aggregate) &&
		   excess > 2 * DEFAULT_PARALLEL_SETUP_COST;
}

/* Refuses the tables that stock would serve better, now that the whole plan is known. */
void
stride_review_plan(LazyPlanning *planning, const PlannedStmt *statement)
{
	ListCell *cell;

	foreach(cell, planning->tables)
	{
		LazyTable *table = lfirst(cell);

		/* Rechecks of locked rows need a row mark for each partition, fixed at executor start. */
		if (table->sample == NULL || statement->rowMarks != NIL ||
			forgoes_better_plan(planning, table, statement))
			planning->refused = lappend_oid(planning->refused, table->oid);
	}
}

/* The plan names no sample. Locks are counted, so those held for other reasons remain. */
void
stride_release_samples(const LazyPlanning *planning)
{
	ListCell *cell;

	foreach(cell, planning->locks)
		UnlockRelationOid(lfirst_oid(cell), AccessShareLock);
}
