/*
 * attach.h
 *		Puts our engine behind the B-trees that a statement scans or writes.
 */
#ifndef STRIDE_AM_ATTACH_H
#define STRIDE_AM_ATTACH_H

#include "nodes/execnodes.h"

#include "base/fallback.h"

extern void stride_init_access_method(void);

/* For an open index. Says why not, if it must keep its callbacks. */
extern Fallback stride_attach_index(Relation index);

/*
 * For any initialised node, before its first fetch. Does nothing unless it scans an eligible index.
 */
extern void stride_attach_node(PlanState *node);

/* Tells a bitmap's one index scan which table's rows it finds. */
extern void stride_attach_bitmap(BitmapHeapScanState *node);

#endif
