/*
 * census.h
 *		Estimating an index's groups from the index itself.
 */
#ifndef STRIDE_BTREE_CENSUS_H
#define STRIDE_BTREE_CENSUS_H

#include "storage/block.h"
#include "utils/relcache.h"

/* Dead entries count, since a scan has to pass them too. Both numbers are at least 1. */
typedef struct Census
{
	double groups;
	double leaves; /* on which a group may end. A skip scan reads about so many */
} Census;

/*
 * Samples an index that our engine may scan, for groups of its first "ncolumns" columns. Reads no
 * block from "nblocks" on. The caller holds no page lock.
 */
extern Census stride_take_census(Relation index, int ncolumns, BlockNumber nblocks);

#endif
