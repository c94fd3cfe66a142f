/*
 * recall.c
 *		Answers the plan cache's call for a custom plan with one that was made before.
 *
 * We prune by the values, and if one leaf is left, lock the way to it as the planner would. That
 * happens before the execution's snapshot is taken, so the locks and their timing are stock's. The
 * plan is an ordinary one on the table, so triggers, policies and row movement stay core's.
 *
 * For each kind of leaf, one stock plan is looked at first. If that reads few rows, the next
 * execution makes a plan with unbound parameters, and later ones get copies of it.
 */
#include "postgres.h"

#include "access/table.h"
#include "common/hashfn.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/rel.h"

#include "base/settings.h"
#include "partition/prune.h"
#include "planner/few_rows.h"
#include "planner/marks.h"
#include "planner/remembered/recall.h"
#include "planner/remembered/statements.h"
#include "planner/remembered/steering.h"

typedef struct Recall
{
	planner_hook_type planner;
	PlannerCall call;
	PlanReview review;
	RememberedStatement *statement;
	PlannerInfo *folding; /* just enough of a planner to put the values in */

	Relation leaf;
	uint32 path; /* a hash of the tables between the statement's and the leaf */
	LeafDescription description;
	PlanKey key;
} Recall;

/* Planning can run functions, whose statements must not displace the one in hand. */
static bool is_recalling = false;

static Node *
with_values(const Recall *recall, void *expression)
{
	return eval_const_expressions(recall->folding, expression);
}

/*
 * Raises the errors that planning for these values would, and in the same order. A condition that
 * cannot be true, or a NULL operand, calls for a plan of its own.
 */
static bool
values_are_ordinary(const Recall *recall)
{
	const RememberedStatement *statement = recall->statement;
	ListCell *cell;

	with_values(recall, statement->shape.computed);
	if (IsA(with_values(recall, statement->query->jointree->quals), Const))
		return false;
	foreach(cell, statement->shape.operands)
	{
		Node *value = with_values(recall, lfirst(cell));

		if (IsA(value, Const) && ((Const *) value)->constisnull)
			return false;
	}
	return true;
}

/* A KeyValueSource that knows what a custom plan would fold to a constant. */
static bool
key_value(void *recall, const KeyTest *test, NullableDatum *value)
{
	const Const *folded = (Const *) with_values(recall, test->value);

	if (!IsA(folded, Const))
		return false;
	*value = (NullableDatum){folded->constvalue, folded->constisnull};
	return true;
}

/* Locks and opens the only partition of "table" that the values leave, if there is one. */
static Relation
open_sole_survivor(Recall *recall, Relation table, const KeyTests *tests, double *all_leaves)
{
	PartitionDesc partitions = RelationGetPartitionDesc(table, true);
	int position;

	/* While a detach is pending, which partitions there are depends on the snapshot. */
	if (partitions->detached_exist ||
		!bms_get_singleton_member(stride_prune(tests, partitions, key_value, recall).members,
								  &position))
		return NULL;
	*all_leaves *= partitions->nparts;
	return try_table_open(partitions->oids[position], recall->statement->lock_mode);
}

static bool
open_leaf(Recall *recall)
{
	Relation top = table_open(recall->statement->table, NoLock);
	Relation table = top;
	double all_leaves = 1;
	int value_kinds = 0;

	while (table != NULL && table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		KeyTests *tests = stride_cached_key_tests(&recall->statement->key_tests, table, top);
		Relation child = open_sole_survivor(recall, table, tests, &all_leaves);

		value_kinds |= tests->value_kinds;
		recall->path = hash_combine(recall->path, murmurhash32(RelationGetRelid(table)));
		if (table != top)
			table_close(table, NoLock);
		table = child;
	}
	table_close(top, NoLock);
	recall->leaf = table;

	/* With a constant key, the generic plan is as good as ours. */
	return table != NULL && table->rd_rel->relkind == RELKIND_RELATION &&
		   (value_kinds & VALUE_PARAMETER) && all_leaves >= stride_lazy_partition_threshold;
}

/* Stock's custom plans follow these at once, and people set them to get another plan. */
static uint64
scan_settings(void)
{
	bool settings[] = {enable_seqscan,	  enable_indexscan, enable_indexonlyscan,
					   enable_bitmapscan, enable_sort,		stride_enable_skip_scan};
	uint64 bits = 0;

	for (size_t i = 0; i < lengthof(settings); i++)
		bits = bits << 1 | settings[i];
	return bits;
}

static PlanNotes
judge(const Recall *recall, const PlannedStmt *plan)
{
	PlanNotes notes = {0};

	notes.suits_other_values =
		!plan->transientPlan &&
		stride_plan_reads_few_rows(plan, &recall->description, &notes.columns) &&
		stride_no_value_is_common(recall->leaf, recall->description.pages, notes.columns) &&
		stride_plan_is_portable(plan, &recall->description);
	return notes;
}

static void
remember(Recall *recall, const PlannedStmt *plan, PlanNotes notes)
{
	if (stride_description_holds(&recall->description))
		stride_store_plan(&recall->statement->plans, recall->key, plan, notes,
						  &recall->description);
}

static PlannedStmt *
plan_as_usual(const Recall *recall)
{
	return stride_plan_partitioned(recall->planner, recall->call, recall->review);
}

static PlannedStmt *
plan_and_judge(Recall *recall)
{
	PlannedStmt *plan = plan_as_usual(recall);

	remember(recall, NULL, judge(recall, plan));
	return plan;
}

static PlannedStmt *
plan_for_any_values(Recall *recall)
{
	const RememberedStatement *statement = recall->statement;
	PlannedStmt *plan =
		stride_plan_steered(recall->planner, recall->call, statement->table,
							(List *) with_values(recall, statement->shape.prune_quals));
	PlanNotes notes = judge(recall, plan);

	if (!notes.suits_other_values)
		plan = NULL;
	else
		plan->invalItems =
			stride_mark_plan(plan->invalItems, COUNTER_REMEMBERED_PLANS, statement->table);
	remember(recall, plan, notes);
	return plan;
}

static PlannedStmt *
copy_remembered(const Recall *recall, const StoredPlan *stored)
{
	PlannedStmt *plan;

	if (!stride_no_value_is_common(recall->leaf, recall->description.pages, stored->notes.columns))
		return NULL;
	plan = stride_copy_plan_for(stored, &recall->description);
	plan->queryId = recall->call.query->queryId;
	plan->stmt_location = recall->call.query->stmt_location;
	plan->stmt_len = recall->call.query->stmt_len;
	return plan;
}

/* NULL if the statement is still to be planned. */
static PlannedStmt *
plan_for_leaf(Recall *recall)
{
	RememberedStatement *statement = recall->statement;
	const StoredPlan *stored;
	SavedStatement *prepared;
	PlannedStmt *plan = NULL;

	recall->description = stride_describe_leaf(recall->leaf);
	if (statement->is_stale)
		return NULL;
	recall->key = plan_key(&statement->plans, &recall->description,
						   recall->description.layout != 0 && !statement->shape.names_row_type,
						   scan_settings() << 32 | recall->path);
	stored = stride_find_plan(recall->key);
	if (stored == NULL)
		return plan_and_judge(recall);
	if (stored->statement != NULL)
		plan = copy_remembered(recall, stored);
	else if (stored->notes.suits_other_values)
		plan = plan_for_any_values(recall);

	statement->was_served |= plan != NULL;
	if (plan != NULL && (prepared = stride_find_prepared(recall->call.text)) != NULL)
		stride_skip_generic_trial(prepared, true);
	return plan;
}

static PlannedStmt *
recall_or_plan(Recall *recall, int varno)
{
	PlannerGlobal values = {.type = T_PlannerGlobal, .boundParams = recall->call.params};
	PlannerInfo folding = {.type = T_PlannerInfo, .parse = recall->call.query, .glob = &values};
	PlannedStmt *plan = NULL;

	recall->folding = &folding;
	recall->statement = stride_recognize_statement(recall->call, varno);
	if (recall->statement != NULL && recall->statement->shape.can_be_remembered &&
		values_are_ordinary(recall) && open_leaf(recall))
		plan = plan_for_leaf(recall);
	if (recall->leaf != NULL)
		table_close(recall->leaf, NoLock);
	recall->folding = NULL;
	return plan != NULL ? plan : plan_as_usual(recall);
}

PlannedStmt *
stride_recall_or_plan(planner_hook_type planner, PlannerCall call, PlanReview review)
{
	Recall recall = {planner, call, review};
	int varno = call.params != NULL ? stride_sole_partitioned_table(call.query) : 0;
	PlannedStmt *plan;

	if (varno == 0 || is_recalling)
		return plan_as_usual(&recall);
	is_recalling = true;
	PG_TRY();
	{
		plan = recall_or_plan(&recall, varno);
	}
	PG_FINALLY();
	{
		is_recalling = false;
	}
	PG_END_TRY();
	return plan;
}
