/*
 * request.h
 *		What a lazy scan asks of each partition, in a form that outlives the planner.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_REQUEST_H
#define STRIDE_NODES_LAZY_SCAN_REQUEST_H

#include "nodes/pathnodes.h"

#include "partition/key_tests.h"

/* The range table index of the scanned table, in a request and in a leaf's query. */
#define REQUEST_VARNO 1

/* A leaf is planned as if for one scan, which hides what a nested loop gains from an index. */
typedef enum LeafAccess
{
	ACCESS_ANY,
	ACCESS_INDEX_OR_BITMAP,
	ACCESS_INDEX
} LeafAccess;

/*
 * Expressions here refer to the columns of the table that the query names. Every value that comes
 * from outside the scan is an external Param.
 */
typedef struct ScanRequest
{
	List *targets;	   /* the columns of each row returned */
	List *sorts;	   /* SortGroupClauses; tleSortGroupRef counts targets from 1 */
	List *leaf_quals;  /* conditions that each leaf's scan applies */
	List *prune_quals; /* those, and others that are safe to apply only to partition bounds */
	List *param_ids;   /* the Param that stands for each outer value */
	int first_late_id; /* Params from this one on have no value at executor start */
	double fraction;   /* share of a leaf's rows likely to be fetched, or 0 for all */
	bool stops_early;  /* a LIMIT probably ends the scan before its last partition */
	LeafAccess access;
	Oid role; /* whose user mappings apply; invalid for the current user's */

	bool locks_late;
	List *partitions;	/* otherwise, the set that the plan has locked */
	uint32 prepared_id; /* of the statement whose custom plan this is, or 0 */
} ScanRequest;

/* A request, with the parts that stay in the outer query's terms. */
typedef struct RequestDraft
{
	ScanRequest request;
	List *targets;
	List *outer_values;
	Bitmapset *statement_params; /* among those */
	int late_params;
	List *node_quals; /* conditions that the lazy scan applies itself */
} RequestDraft;

extern bool stride_draft_request(RequestDraft *draft, PlannerInfo *root, RelOptInfo *rel,
								 List *outputs, List *restrictions, List *pathkeys);
extern bool stride_upsets_order_of_conditions(const RequestDraft *draft, RelOptInfo *rel,
											  List *restrictions);
extern KeyConditions stride_key_conditions(const ScanRequest *request);
extern List *stride_pack_request(const ScanRequest *request);
extern void stride_unpack_request(ScanRequest *request, List *packed);

#endif
