/*
 * screening.c
 *		Quick tests of a query, which spare most statements all work on partitions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "base/settings.h"
#include "partition/key_tests.h"
#include "planner/partitioned/screening.h"

bool
stride_has_lower_levels(PartitionDesc partitions)
{
	return partitions->nparts > 0 && memchr(partitions->is_leaf, false, partitions->nparts) != NULL;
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
	many = partitions->nparts >= stride_lazy_partition_threshold ||
		   stride_has_lower_levels(partitions);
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

/* pg_hint_plan steers the planning of a whole statement, so it must see all of it, each time. */
static bool
may_have_hints(const char *text)
{
	const char *uses_table = GetConfigOption("pg_hint_plan.enable_hint_table", true, false);

	return (text != NULL && strstr(text, "/*+") != NULL) ||
		   (uses_table != NULL && strcmp(uses_table, "on") == 0);
}

/* Cursors are left alone: WHERE CURRENT OF looks for every partition in the cursor's plan. */
bool
stride_names_large_table(PlannerCall call)
{
	return stride_enabled && stride_enable_lazy_partitions && enable_partition_pruning &&
		   (call.options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL | CURSOR_OPT_HOLD)) == 0 &&
		   reads_many_partitions((Node *) call.query, NULL) && !may_have_hints(call.text);
}

/* False if stock's own pruning is sure to leave only the partitions that will be read. */
bool
stride_may_leave_partitions_out(PlannerCall call)
{
	const Query *query = call.query;
	RangeTblEntry *first;

	if (list_length(query->rtable) != 1 || query->hasSubLinks)
		return true;
	first = linitial(query->rtable);
	return first->rtekind != RTE_RELATION || first->securityQuals != NIL ||
		   (query->limitCount != NULL && query->sortClause != NIL) ||
		   (query->hasAggs && query->groupClause == NIL) ||
		   (call.params == NULL && stride_param_kinds(query->jointree->quals, 0) != 0) ||
		   contain_mutable_functions(query->jointree->quals);
}
