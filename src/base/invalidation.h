/*
 * invalidation.h
 *		Callbacks for changes to the catalogs.
 */
#ifndef STRIDE_BASE_INVALIDATION_H
#define STRIDE_BASE_INVALIDATION_H

#include "utils/inval.h"

/* As core's functions for registering one, with no argument. Each lasts as long as the process. */
extern void stride_watch_relations(RelcacheCallbackFunction callback);
extern void stride_watch_catalog(int cache, SyscacheCallbackFunction callback);

#endif
