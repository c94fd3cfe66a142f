/*
 * outer_values.h
 *		Hands values from the rest of the query to pruning and to leaves.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_EXEC_OUTER_VALUES_H
#define STRIDE_NODES_LAZY_SCAN_EXEC_OUTER_VALUES_H

#include "nodes/execnodes.h"

#include "nodes/lazy_scan/request.h"

typedef struct OuterValues
{
	ParamListInfo params; /* the request's Params */
	ExprState **sources;  /* each Param's value in the outer query */
	bool *is_pending;
	int npending;
	List *ids;
	ExprContext *outer;	 /* its memory lasts for one scan */
	ExprContext *inner;	 /* for expressions in the request's terms; made on demand */
	List *computed_keys; /* ExprStates of key values */
	bool executor_is_starting;
	bool withheld_array; /* set when pruning had to do without one */
} OuterValues;

extern void stride_init_outer_values(OuterValues *values, CustomScanState *node,
									 const ScanRequest *request);
extern void stride_reset_outer_values(OuterValues *values);
extern bool stride_key_value(void *values, const KeyTest *test, NullableDatum *value);
extern ParamListInfo stride_likely_values(OuterValues *values, const Bitmapset *ids);

#endif
