/*
 * harmless.h
 *		Whether an expression can be computed sooner than stock does, unobserved.
 */
#ifndef STRIDE_EXECUTOR_HARMLESS_H
#define STRIDE_EXECUTOR_HARMLESS_H

#include "nodes/execnodes.h"

/* One look at some work of a running statement. */
typedef struct Review
{
	EState *estate;
	Bitmapset *params; /* that the work reads. It is harmless only once sub-selects have set them */
} Review;

/* Each is false if the work has no effect, cannot fail, and gives the same at any time. */
extern bool stride_may_harm(Node *expression, Review *review);
extern bool stride_operators_may_harm(const Oid *operators, int count, Review *review);

/* The same for an expression that has been computed without an error, whatever the row. */
extern bool stride_may_harm_again(Node *expression, Review *review);

/* And for the conditions of a scan that has returned a row. */
extern bool stride_passed_conditions_may_harm(List *conditions, Review *review);

extern bool stride_params_are_computed(const Review *review);

#endif
