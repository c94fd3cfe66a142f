/*
 * harmless.h
 *		Whether work can be done sooner than stock does it, without anyone being able to tell.
 */
#ifndef STRIDE_EXECUTOR_HARMLESS_H
#define STRIDE_EXECUTOR_HARMLESS_H

#include "nodes/execnodes.h"

/*
 * Both add to "*params" the executor's parameters that the work reads. It is harmless only while
 * none of those is still to be computed by a sub-select.
 */

/* Whether an expression has no effect, cannot fail, and gives the same at any time. */
extern bool stride_expression_is_harmless(Node *expression, Bitmapset **params);

/* The same for fetching more rows from a node that has returned one since its last rescan. */
extern bool stride_more_rows_are_harmless(PlanState *node, Bitmapset **params);

extern bool stride_params_are_computed(const EState *estate, const Bitmapset *params);

#endif
