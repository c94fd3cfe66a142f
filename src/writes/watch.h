/*
 * watch.h
 *		Reaches the tables that an INSERT, UPDATE or MERGE writes, as it comes to them.
 */
#ifndef STRIDE_WRITES_WATCH_H
#define STRIDE_WRITES_WATCH_H

#include "nodes/execnodes.h"

/* For an initialised node, before its first call. */
extern void stride_watch_writes(ModifyTableState *node);

#endif
