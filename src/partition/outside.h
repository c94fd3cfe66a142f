/*
 * outside.h
 *		Hands values from the rest of the query to pruning and to leaves.
 */
#ifndef STRIDE_PARTITION_OUTSIDE_H
#define STRIDE_PARTITION_OUTSIDE_H

#include "nodes/execnodes.h"

#include "partition/key_tests.h"

typedef struct OutsideValues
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
} OutsideValues;

extern void stride_init_outside(OutsideValues *outside, CustomScanState *node,
								const ScanRequest *request);
extern void stride_reset_outside(OutsideValues *outside);
extern bool stride_key_value(void *outside, const KeyTest *test, NullableDatum *value);
extern ParamListInfo stride_likely_values(OutsideValues *outside, const Bitmapset *ids);
extern ParamListInfo stride_statement_values(OutsideValues *outside, int first_late_id);

#endif
