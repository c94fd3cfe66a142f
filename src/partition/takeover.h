/*
 * takeover.h
 *		Decides which partitioned tables of a query are planned lazily.
 */
#ifndef STRIDE_PARTITION_TAKEOVER_H
#define STRIDE_PARTITION_TAKEOVER_H

#include "partition/estimate.h"

/* A partitioned table of which the planner expands only a sample. */
typedef struct LazyTable
{
	PlannerInfo *root;
	RelOptInfo *rel;
	Oid oid;
	int live_children;
	List *typical; /* as in TreeEstimate */
	double mean_size;
	List *join_clauses; /* RestrictInfos that a nested loop could hand down */
	List *samples;		/* RelOptInfos of the descendants that were expanded */

	/* Known once sizes are: the leaf that stands for all, and the tree without join clauses. */
	RelOptInfo *sample;
	TreeEstimate estimate;

	/* Cost that the chosen path might have beyond its estimate. */
	Cost hidden_cost;
} LazyTable;

/* One attempt at planning a statement. */
typedef struct LazyPlanning
{
	List *tables;
	List *refused; /* OIDs of tables that are left to stock */
	List *locks;   /* OIDs, once for each lock taken only to plan */
	bool could_go_parallel;
} LazyPlanning;

/* Null unless the statement being planned may use lazy scans. */
extern LazyPlanning *stride_lazy_planning;

extern bool stride_query_may_be_lazy(Query *query, int cursor_options, ParamListInfo params);
extern void stride_note_partition(PlannerInfo *root, RelOptInfo *child);
extern LazyTable *stride_find_lazy_table(const RelOptInfo *rel);
extern bool stride_is_wide(const TreeEstimate *estimate);
extern void stride_refuse_table(const LazyTable *table);
extern void stride_review_plan(LazyPlanning *planning, const PlannedStmt *statement);
extern void stride_release_samples(const LazyPlanning *planning);

#endif
