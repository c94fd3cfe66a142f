/*
 * recheck.c
 *		Keeps a plan that was pruned by a stable value from running with a value that needs more.
 *
 * At executor start, where stock prunes by that value, we prune again. If a partition survives that
 * the plan lacks, stock's plan takes its place for good. All of stock's locks are held by then.
 *
 * A plan has no field for extensions, so what this takes is kept in an unused field of an extra
 * range table entry. It is copied with the plan, but not sent to parallel workers.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "partition/descendants.h"
#include "planner/partitioned/early_pruning.h"
#include "planner/partitioned/recheck.h"
#include "planner/partitioned/screening.h"

#define ENTRY_NAME "*STRIDE RECHECK*"

enum
{
	RECHECK_QUERY,
	RECHECK_OPTIONS,
	RECHECK_IS_CUSTOM,
	RECHECK_TABLES,
	RECHECK_REPLACEMENT /* null until one is needed */
};

enum
{
	TABLE_OID,
	TABLE_VARNO,
	TABLE_QUALS,
	TABLE_KEPT
};

typedef struct Comparison
{
	List *kept;
	bool lacks_partition;
} Comparison;

void
stride_add_recheck(const PlanningAttempt *attempt, PlannedStmt *statement)
{
	List *tables = NIL;
	RangeTblEntry *entry;
	ListCell *cell;

	foreach(cell, attempt->tables)
	{
		const LargeTable *table = lfirst(cell);
		const EarlyPruning *pruning = table->early_pruning;

		if (pruning != NULL && pruning->is_applied && pruning->uses_stable_value)
			tables = lappend(tables,
							 list_make4(list_make1_oid(table->oid), makeInteger(table->rel->relid),
										pruning->quals, table->wanted));
	}
	if (tables == NIL)
		return;
	Assert(may_need_recheck(statement));
	entry = makeNode(RangeTblEntry);
	entry->rtekind = RTE_RESULT;
	entry->eref = makeAlias(ENTRY_NAME, NIL);
	entry->values_lists = list_make5(attempt->untouched, makeInteger(attempt->call.options),
									 makeBoolean(attempt->call.params != NULL), tables, NULL);
	statement->rtable = lappend(statement->rtable, entry);
}

/* Another extension may have added entries after ours. */
static List *
find_recheck(const PlannedStmt *statement)
{
	for (int i = list_length(statement->rtable) - 1; i >= 0; i--)
	{
		const RangeTblEntry *rte = list_nth(statement->rtable, i);

		if (rte->rtekind == RTE_RESULT && rte->values_lists != NIL)
			return rte->values_lists;
	}
	return NIL;
}

static bool
compare_partition(Oid partition, bool is_leaf, void *argument)
{
	Comparison *comparison = argument;

	comparison->lacks_partition |= !stride_oid_set_has(comparison->kept, partition);
	return !comparison->lacks_partition;
}

static bool
lacks_partition(List *tables)
{
	Comparison comparison = {NIL, false};
	ListCell *cell;

	foreach(cell, tables)
	{
		List *table = lfirst(cell);
		DescendantWalk walk = {{intVal(list_nth(table, TABLE_VARNO)), list_nth(table, TABLE_QUALS)},
							   VALUE_CONSTANT | VALUE_STABLE,
							   AccessShareLock,
							   NULL,
							   compare_partition,
							   &comparison};

		comparison.kept = list_nth(table, TABLE_KEPT);
		stride_walk_descendants(&walk, linitial_oid(list_nth(table, TABLE_OID)), NULL);
	}
	return comparison.lacks_partition;
}

/* A function's caller may keep the current memory context for any number of executions. */
static bool
is_outdated(List *recheck)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_stride recheck", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool outdated = lacks_partition(list_nth(recheck, RECHECK_TABLES));

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return outdated;
}

/* It is kept with the outdated plan, which an SQL function before 18 goes on starting. */
static PlannedStmt *
make_replacement(const QueryDesc *query, List *recheck)
{
	PlannerCall call = {copyObject(list_nth(recheck, RECHECK_QUERY)), query->sourceText,
						intVal(list_nth(recheck, RECHECK_OPTIONS)) | PLAN_AS_STOCK,
						boolVal(list_nth(recheck, RECHECK_IS_CUSTOM)) ? query->params : NULL};
	PlannedStmt *replacement = stride_plan_uncounted(NULL, planner, call);
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(recheck));

	Assert(find_recheck(replacement) == NIL);
	replacement = copyObject(replacement);
	MemoryContextSwitchTo(caller);
	return replacement;
}

void
stride_recheck_plan(QueryDesc *query)
{
	List *recheck = find_recheck(query->plannedstmt);
	ListCell *replacement;

	if (recheck == NIL)
		return;
	replacement = list_nth_cell(recheck, RECHECK_REPLACEMENT);
	if (lfirst(replacement) == NULL)
	{
		if (!is_outdated(recheck))
			return;
		stride_retire_generic_plan(query->plannedstmt);
		lfirst(replacement) = make_replacement(query, recheck);
	}
	query->plannedstmt = lfirst(replacement);
}
