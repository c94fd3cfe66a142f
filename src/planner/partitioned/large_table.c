/*
 * large_table.c
 *		Follows the planner as it expands a partitioned table, and can have it expand only part.
 *
 * The planner has applied its own pruning by the time it opens a table's first partition. That is
 * when we act: it rereads live_parts after each partition, so shrinking that makes it pass over the
 * rest. From then on stock's paths lack those partitions, and the choice cannot be undone.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "base/settings.h"
#include "partition/descendants.h"
#include "planner/partitioned/large_table.h"
#include "planner/partitioned/screening.h"

LargeTable *
stride_find_large_table(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, stride_attempt->tables)
	{
		LargeTable *table = lfirst(cell);

		if (table->rel == rel && is_still_planned(table))
			return table;
	}
	return NULL;
}

static PartitionDesc
planned_partitions(PlannerInfo *root, const RelOptInfo *rel)
{
	Relation table = table_open(planner_rt_fetch(rel->relid, root)->relid, NoLock);
	PartitionDesc partitions = PartitionDirectoryLookup(root->glob->partition_directory, table);

	table_close(table, NoLock);
	return partitions;
}

/* In the form of pull_varattnos(). Empty if the relation is not partitioned. */
Bitmapset *
stride_key_columns_of(const RelOptInfo *rel)
{
	Bitmapset *key = NULL;

	for (int i = 0; rel->part_scheme != NULL && i < rel->part_scheme->partnatts; i++)
		pull_varattnos((Node *) rel->partexprs[i], rel->relid, &key);
	return key;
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

static void
add_table(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	LargeTable *table = palloc(sizeof(LargeTable));

	*table = (LargeTable){
		root, rel, rel->relid, rte->relid, rte->rellockmode, .all_leaves = rel->nparts};
	stride_attempt->tables = lappend(stride_attempt->tables, table);
}

static RelOptInfo *
parent_of(PlannerInfo *root, const RelOptInfo *member)
{
	return root->simple_rel_array[root->append_rel_array[member->relid]->parent_relid];
}

/* The table that a member of an append relation descends from, if we follow it. */
static LargeTable *
table_above(PlannerInfo *root, const RelOptInfo *member)
{
	if (member->reloptkind != RELOPT_OTHER_MEMBER_REL)
		return NULL;
	return stride_find_large_table(
		root->simple_rel_array[bms_singleton_member(member->top_parent_relids)]);
}

/*
 * Lower levels are locked by our own pruning. Stock's also knows ranges against arrays, and drops
 * the arms of an OR that an upper level's bounds refute.
 */
static bool
may_prune_lower_levels_further(const RelOptInfo *rel)
{
	Bitmapset *key = stride_key_columns_of(rel);
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		Node *clause = (Node *) lfirst_node(RestrictInfo, cell)->clause;
		Bitmapset *columns = NULL;

		pull_varattnos(clause, rel->relid, &columns);
		if (is_orclause(clause) && bms_overlap(columns, key) && !bms_is_subset(columns, key))
			return true;
		if (IsA(clause, ScalarArrayOpExpr) &&
			stride_is_range_operator(((ScalarArrayOpExpr *) clause)->opno))
			return true;
	}
	return false;
}

/*
 * Called as the planner opens each relation. At a table's first partition it returns the table, if
 * there may be enough partitions to leave some out.
 */
LargeTable *
stride_note_relation(PlannerInfo *root, RelOptInfo *rel)
{
	RelOptInfo *parent;
	LargeTable *table = table_above(root, rel);

	stride_attempt->relations_planned++;
	if (rel->reloptkind == RELOPT_BASEREL && rel->part_scheme != NULL)
		add_table(root, rel);
	if (table == NULL)
		return NULL;

	table->members = lappend(table->members, rel);
	if (rel->part_scheme == NULL)
		table->leaves++;
	else if (table->leaves == 0)
		table->all_leaves *= rel->nparts;
	if (list_length(table->members) > 1 || stride_attempt->untouched == NULL)
		return NULL;

	parent = parent_of(root, rel);
	table->live_children = bms_num_members(parent->live_parts);
	table->has_lower_levels = stride_has_lower_levels(planned_partitions(root, parent));
	if (table->live_children < stride_lazy_partition_threshold && !table->has_lower_levels)
		return NULL;
	if (table->has_lower_levels && may_prune_lower_levels_further(parent))
		return NULL;
	table->join_clauses = find_join_clauses(root, parent);
	return table;
}

/* Called for each relation too, once its table's fate is decided. */
void
stride_limit_expansion(PlannerInfo *root, RelOptInfo *rel)
{
	RelOptInfo *parent;
	LargeTable *table = table_above(root, rel);
	PartitionDesc partitions;
	Bitmapset *expanded;
	int position;

	if (table == NULL || !table->is_partial)
		return;

	/* all_partrels is empty until the first partition of the level has been added. */
	parent = parent_of(root, rel);
	if (parent->all_partrels != NULL)
		return;

	/* The first partition is already under way. */
	partitions = planned_partitions(root, parent);
	position = bms_next_member(parent->live_parts, -1);
	expanded = bms_make_singleton(position);
	while ((position = bms_next_member(parent->live_parts, position)) >= 0)
	{
		if (stride_oid_set_has(table->wanted, partitions->oids[position]))
			expanded = bms_add_member(expanded, position);
	}
	parent->live_parts = expanded;
}

void
stride_expand_only(LargeTable *table, List *oids)
{
	table->is_partial = true;
	table->wanted = stride_oid_set(oids);
}

static bool
lock_partition(Oid partition, bool is_leaf, void *argument)
{
	LargeTable *table = argument;

	LockRelationOid(partition, table->lock_mode);
	table->locked = lappend_oid(table->locked, partition);
	table->live_leaves += is_leaf;
	return true;
}

/* Locks the partitions that stock would, in its order, but none of their indexes. */
void
stride_lock_all_partitions(LargeTable *table)
{
	DescendantWalk walk = {
		{table->rel->relid, extract_actual_clauses(table->rel->baserestrictinfo, false)},
		VALUE_CONSTANT,
		table->lock_mode,
		table->root->glob->partition_directory,
		lock_partition,
		table};

	Assert(!table->is_partial || table->locked != NIL);
	if (table->locked == NIL)
		stride_walk_descendants(&walk, table->oid, table->rel->live_parts);
}

/*
 * Has each later use of the plan take the same locks before its snapshot, and has a change to any
 * of the partitions invalidate it. Core does both for every table in the range table.
 */
void
stride_add_locks_to_plan(const LargeTable *table)
{
	PlannerInfo *root = table->root;
	RangeTblEntry *entries = palloc(list_length(table->locked) * sizeof(RangeTblEntry));
	Alias *name = makeAlias("partition", NIL);
	ListCell *cell;

	expand_planner_arrays(root, list_length(table->locked));
	foreach(cell, table->locked)
	{
		RangeTblEntry *rte = &entries[foreach_current_index(cell)];

		*rte = (RangeTblEntry){.type = T_RangeTblEntry,
							   .rtekind = RTE_RELATION,
							   .relid = lfirst_oid(cell),
							   .relkind = get_rel_relkind(lfirst_oid(cell)),
							   .rellockmode = table->lock_mode,
							   .eref = name};

		/* It may have been detached concurrently and then dropped. */
		if (rte->relkind == '\0')
			continue;
		root->parse->rtable = lappend(root->parse->rtable, rte);
		root->simple_rte_array[list_length(root->parse->rtable)] = rte;
	}
}
