/*
 * explain.h
 *		EXPLAIN options of our own, which need 18.
 */
#ifndef STRIDE_COMPAT_EXPLAIN_H
#define STRIDE_COMPAT_EXPLAIN_H

#include "commands/explain.h"

#define EXPLAIN_IS_EXTENSIBLE (PG_VERSION_NUM >= 180000)

#if EXPLAIN_IS_EXTENSIBLE
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#endif
