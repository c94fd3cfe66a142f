/*
 * routine.h
 *		The two tables of B-tree callbacks: stock's, and the one that attached indexes point to.
 */
#ifndef STRIDE_AM_ROUTINE_H
#define STRIDE_AM_ROUTINE_H

#include "access/amapi.h"
#include "utils/rel.h"

extern IndexAmRoutine stride_routine;

/* Makes stride_routine a copy of stock's, for the caller to alter. Can run in the postmaster. */
extern void stride_init_routine(void);

/* Whether no extension, this one included, has replaced any of the index's callbacks. */
extern bool stride_has_stock_routine(Relation index);

static inline bool
index_is_attached(Relation index)
{
	return index->rd_indam == &stride_routine;
}

#endif
