/*
 * early_pruning.c
 *		Prunes while planning by values that stock leaves to the executor.
 *
 * They are those of stable functions, such as now(), and constants that the table is joined to.
 * The result is a stock plan, with stock's locks, for any kind of statement. recheck.c keeps it
 * from outliving a stable value. Stock's planner computes the same values, for its estimates.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"

#include "base/settings.h"
#include "compat/partition.h"
#include "partition/descendants.h"
#include "planner/partitioned/early_pruning.h"
#include "planner/partitioned/joined_constants.h"

/* Chosen: keeping more than this share saves too little to be worth a recheck. */
#define MOST_KEPT 0.75

static List *
plain_restrictions(const RelOptInfo *rel)
{
	List *quals = NIL;
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *restriction = lfirst(cell);

		if (!restriction->pseudoconstant && !contain_subplans((Node *) restriction->clause))
			quals = lappend(quals, restriction->clause);
	}
	return quals;
}

static bool
keep_partition(Oid partition, bool is_leaf, void *argument)
{
	EarlyPruning *pruning = argument;

	pruning->kept = lappend_oid(pruning->kept, partition);
	pruning->kept_leaves += is_leaf;
	return true;
}

/*
 * If the plan's first partition is pruned at executor start, core applies RETURNING and policies in
 * that one's column order to a row that moves out of the plan. Stock's plan keeps most partitions
 * of lower levels, and those that only a join rules out, so it does not meet that fault with them.
 */
static bool
exposes_fault_in_row_movement(const EarlyPruning *pruning, const LargeTable *table)
{
	const Query *query = table->root->parse;

	return EXECUTOR_PRUNES_RESULT_RELATIONS && (table->has_lower_levels || pruning->uses_join) &&
		   query->resultRelation == (int) table->relid && query->commandType != CMD_DELETE &&
		   (query->returningList != NIL || query->withCheckOptions != NIL ||
			query->commandType == CMD_MERGE);
}

static void
find_survivors(EarlyPruning *pruning, LargeTable *table)
{
	DescendantWalk walk = {{table->rel->relid, pruning->quals},
						   VALUE_CONSTANT | VALUE_STABLE,
						   table->lock_mode,
						   table->root->glob->partition_directory,
						   keep_partition,
						   pruning};

	/* The walk locks the lower levels that it enters, which must not upset stock's order. */
	if (table->has_lower_levels)
		stride_lock_all_partitions(table);
	stride_walk_descendants(&walk, table->oid, NULL);

	pruning->live_leaves = table->has_lower_levels ? table->live_leaves : table->live_children;
	pruning->uses_stable_value = (walk.value_kinds_met & VALUE_STABLE) != 0;
	pruning->is_worthwhile = pruning->live_leaves >= stride_lazy_partition_threshold &&
							 pruning->kept_leaves <= pruning->live_leaves * MOST_KEPT;

	if (pruning->uses_stable_value && exposes_fault_in_row_movement(pruning, table))
		pruning->is_worthwhile = false;

	/* It would be made to look cheap beside custom plans that their parameters have pruned. */
	if (stride_attempt->is_trial && (walk.value_kinds_met & VALUE_PARAMETER))
		pruning->is_worthwhile = false;
}

/* Finds what early pruning would leave, without deciding on it. */
const EarlyPruning *
stride_try_early_pruning(LargeTable *table)
{
	EarlyPruning *pruning = table->early_pruning;
	List *joined;

	if (pruning != NULL)
		return pruning;
	pruning = table->early_pruning = palloc0(sizeof(EarlyPruning));
	joined = stride_joined_constant_quals(table);
	pruning->uses_join = joined != NIL;
	pruning->quals = list_concat(plain_restrictions(table->rel), joined);
	if (pruning->uses_join || contain_mutable_functions((Node *) pruning->quals))
		find_survivors(pruning, table);
	return pruning;
}

void
stride_prune_early(LargeTable *table)
{
	const EarlyPruning *pruning = stride_try_early_pruning(table);

	if (!pruning->is_worthwhile)
		return;
	table->early_pruning->is_applied = true;
	stride_lock_all_partitions(table);
	stride_expand_only(table, pruning->kept);

	/*
	 * A custom plan is run once, under the planner's locks. But the plan cache charges it by the
	 * size of its range table, and for a stable value it should favour the generic plan as usual.
	 */
	if (stride_attempt->call.params == NULL || pruning->uses_stable_value)
		stride_add_locks_to_plan(table);
	else
		stride_attempt->spared_leaves += pruning->live_leaves;
}

/* The partitions that would have been kept without the joined constants. */
static List *
kept_without_join(LargeTable *table)
{
	EarlyPruning pruning = {.quals = plain_restrictions(table->rel)};

	if (!table->early_pruning->uses_stable_value)
		return table->locked;
	find_survivors(&pruning, table);
	return pruning.kept;
}

/* "guess" serves for a leaf that has never been vacuumed or analyzed. */
static double
recorded_pages(Oid partition, double guess)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(partition));
	Form_pg_class recorded;
	double pages = 0;

	if (!HeapTupleIsValid(tuple))
		return 0;
	recorded = (Form_pg_class) GETSTRUCT(tuple);
	if (recorded->relkind != RELKIND_PARTITIONED_TABLE)
		pages = recorded->reltuples < 0 ? guess : recorded->relpages;
	ReleaseSysCache(tuple);
	return pages;
}

/* The join's selectivity is taken from the whole table, so it would count the pruning again. */
static void
undo_pruning_by_join(LargeTable *table)
{
	RelOptInfo *rel = table->rel;
	double planned = 0;
	double left_out = 0;
	List *members = NIL;
	ListCell *cell;

	foreach(cell, table->members)
	{
		RelOptInfo *member = lfirst(cell);

		planned += member->pages;
		members = lappend_oid(members, planner_rt_fetch(member->relid, table->root)->relid);
	}
	if (planned == 0)
		return;
	members = stride_oid_set(members);
	foreach(cell, kept_without_join(table))
	{
		if (!stride_oid_set_has(members, lfirst_oid(cell)))
			left_out += recorded_pages(lfirst_oid(cell), planned / Max(table->leaves, 1));
	}
	rel->rows = clamp_row_est(rel->rows * (1 + left_out / planned));
	rel->tuples = clamp_row_est(rel->tuples * (1 + left_out / planned));
}

/*
 * Stock counts at least one row in each partition. That keeps it from the nested loops that are
 * ruinous when the newest partition's statistics are stale.
 */
static void
count_a_row_for_each_leaf(const LargeTable *table)
{
	int left_out = Max(table->early_pruning->live_leaves - table->leaves, 0);
	ListCell *cell;

	table->rel->rows += left_out;
	table->rel->tuples = Max(table->rel->tuples, table->rel->rows);
	foreach(cell, table->rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL)
			path->rows += left_out;
	}
}

/* Has the joins of a table that was pruned early planned for the size that stock would expect. */
void
stride_restore_join_size(RelOptInfo *rel)
{
	LargeTable *table = stride_find_large_table(rel);
	const EarlyPruning *pruning = table != NULL ? table->early_pruning : NULL;

	if (pruning == NULL || !pruning->is_applied || rel->rows == 0 || !is_join_query(table->root))
		return;
	if (pruning->uses_join)
		undo_pruning_by_join(table);
	if (pruning->uses_stable_value)
		count_a_row_for_each_leaf(table);
}
