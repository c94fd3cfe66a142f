/*
 * generic_trial.c
 *		Spares a prepared statement the trial of a generic plan that would lock every partition.
 *
 * A generic plan is costed as if it read all the partitions that only a parameter can prune. So it
 * loses to custom plans that keep few, and making it is a waste.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "base/settings.h"
#include "planner/partitioned/generic_trial.h"
#include "planner/partitioned/large_table.h"

/* Measured: locking so many partitions takes as long as planning for one. */
#define LOCKS_PER_PLANNING 128

static bool
has_parameter_on_key(const RelOptInfo *rel, const PlanningAttempt *attempt)
{
	Bitmapset *key = stride_key_columns_of(rel);
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		Node *clause = (Node *) lfirst_node(RestrictInfo, cell)->clause;
		Bitmapset *columns = NULL;

		pull_varattnos(clause, rel->relid, &columns);
		if (bms_overlap(columns, key) && stride_depends_on_parameter(clause, attempt))
			return true;
	}
	return false;
}

static bool
is_pruned_by_parameter(const LargeTable *table, const PlanningAttempt *attempt)
{
	ListCell *cell;

	foreach(cell, table->members)
	{
		if (has_parameter_on_key(lfirst(cell), attempt))
			return true;
	}
	return has_parameter_on_key(table->rel, attempt);
}

/*
 * Under a LIMIT the generic plan may win: with no order it is costed by its first partition, and
 * with joins a custom plan is charged more for planning than a merge of all partitions costs.
 */
static bool
keeps_few_of_many(const LargeTable *table)
{
	const PlannerInfo *root = table->root;
	bool generic_may_win =
		root->tuple_fraction > 0 && (root->query_pathkeys == NIL || is_join_query(root));
	double plannings = table->leaves + list_length(root->join_rel_list);

	if (table->all_leaves < stride_lazy_partition_threshold)
		return false;
	return table->all_leaves >= plannings * LOCKS_PER_PLANNING ||
		   (table->leaves <= 1 && !generic_may_win);
}

/* Values may matter to a lazy scan, so the trial would be of stock's plan for all partitions. */
static bool
is_partial_for_its_values(const LargeTable *table, const PlanningAttempt *attempt)
{
	ListCell *cell;

	if (table->rel->part_rels != NULL)
		return false;
	foreach(cell, table->rel->baserestrictinfo)
	{
		if (stride_depends_on_parameter((Node *) lfirst_node(RestrictInfo, cell)->clause, attempt))
			return true;
	}
	return false;
}

/* Planning a join takes about as long as planning a partition. */
static void
account_for_plan(const PlanningAttempt *attempt)
{
	List *roots = NIL;
	double planned = attempt->relations_planned;
	ListCell *cell;

	foreach(cell, attempt->tables)
		roots = list_append_unique_ptr(roots, ((LargeTable *) lfirst(cell))->root);
	foreach(cell, roots)
		planned += list_length(lfirst_node(PlannerInfo, cell)->join_rel_list);
	stride_account_for_custom_plan(attempt->prepared->id, attempt->spared_leaves, planned);
}

void
stride_decide_on_generic_trial(const PlanningAttempt *attempt)
{
	bool is_next = stride_generic_trial_is_next(attempt->prepared);
	ListCell *cell;

	if (attempt->spared_leaves > 0)
		account_for_plan(attempt);
	foreach(cell, attempt->tables)
	{
		const LargeTable *table = lfirst(cell);

		if (!is_still_planned(table))
			continue;
		if (table->is_partial
				? is_partial_for_its_values(table, attempt)
				: keeps_few_of_many(table) && (!is_next || is_pruned_by_parameter(table, attempt)))
		{
			if (is_next)
				stride_skip_generic_trial(attempt->prepared, true);
			return;
		}
	}
	/* Custom plans have become costly after all. */
	stride_skip_generic_trial(attempt->prepared, false);
}
