/*
 * repeatable.h
 *		Decides whether a level of a query may be planned twice, and begun twice, as a guard does.
 */
#ifndef STRIDE_NODES_COMMON_REPEATABLE_H
#define STRIDE_NODES_COMMON_REPEATABLE_H

#include "nodes/pathnodes.h"

/*
 * Whether it would give the same rows, and have no more effect. "outputs" are those that the
 * guard's plans will compute; NULL means all of the query's.
 */
extern bool stride_can_guard(PlannerInfo *root, PathTarget *outputs);

/* Of expressions or RestrictInfos. Each scan that has one runs it whole. */
extern bool stride_has_hashed_sub_select(List *exprs);

#endif
