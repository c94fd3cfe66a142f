/*
 * choice.h
 *		Decides which partitioned tables of a query are scanned lazily.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_PLAN_CHOICE_H
#define STRIDE_NODES_LAZY_SCAN_PLAN_CHOICE_H

#include "nodes/lazy_scan/plan/estimate.h"

/* A partitioned table of which the planner expands only a few samples. */
typedef struct LazyTable
{
	LargeTable *large;
	PlannerInfo *root;
	RelOptInfo *rel;
	bool locks_late;
	int useful_kinds; /* ValueKinds of keys that the scan handles better than other plans do */
	List *typical;	  /* as in TreeEstimate */
	double mean_size;
	List *sample_locks; /* under late locking: OIDs, once for each lock taken only to plan */

	/* Known once sizes are: the leaves that were planned, and the tree without join clauses. */
	List *samples;
	RelOptInfo *typical_sample;
	TreeEstimate estimate;

	Plan *scan;		  /* null if no path of the table is in the plan */
	Cost hidden_cost; /* that the chosen path might have beyond its estimate */
} LazyTable;

extern bool stride_choose_lazy_scan(LargeTable *large);
extern void stride_note_sample(const RelOptInfo *rel);
extern LazyTable *stride_find_lazy_table(const RelOptInfo *rel);
extern bool stride_is_cut_short(const PlannerInfo *root, List *pathkeys);
extern bool stride_is_wide(double visited, double live);
extern bool stride_has_lazy_table(const PlannerInfo *root);
extern void stride_refuse_table(const LazyTable *table);

/* A PlanReview. */
extern void stride_review_lazy_scans(PlanningAttempt *attempt, const PlannedStmt *statement);

#endif
