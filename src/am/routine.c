/*
 * routine.c
 *		The two tables of B-tree callbacks: stock's, and the one that attached indexes point to.
 */
#include "postgres.h"

#include "am/routine.h"
#include "compat/btree.h"

IndexAmRoutine stride_routine;

static IndexAmRoutine stock_routine;

void
stride_init_routine(void)
{
	copy_btree_routine(&stock_routine);
	stride_routine = stock_routine;
}

bool
stride_has_stock_routine(Relation index)
{
	Assert(stock_routine.ambeginscan == btbeginscan);

	/* Bytewise: both come from the same handler, which zeroes the padding. */
	return memcmp((const char *) index->rd_indam, (const char *) &stock_routine,
				  sizeof(IndexAmRoutine)) == 0;
}
