/*
 * context.h
 *		State that hangs on a memory context, and goes with it.
 */
#ifndef STRIDE_BASE_CONTEXT_H
#define STRIDE_BASE_CONTEXT_H

#include "utils/memutils.h"

/* NULL if the context has no reset callback with this function. */
static inline MemoryContextCallback *
find_reset_callback(MemoryContext context, MemoryContextCallbackFunction function)
{
	MemoryContextCallback *callback = context->reset_cbs;

	while (callback != NULL && callback->func != function)
		callback = callback->next;
	return callback;
}

#endif
