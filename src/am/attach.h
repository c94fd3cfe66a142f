/*
 * attach.h
 *		Puts our engine behind the B-trees that a plan scans.
 */
#ifndef STRIDE_AM_ATTACH_H
#define STRIDE_AM_ATTACH_H

#include "nodes/execnodes.h"

extern void stride_init_access_method(void);

/*
 * For any initialised node, before its first fetch. Does nothing unless it scans an eligible index.
 */
extern void stride_attach_node(PlanState *node);

#endif
