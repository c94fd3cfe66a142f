/*
 * visited.h
 *		The leaves that a scan has read.
 *
 * In an index that is out of order, a descent can land behind the scan. Reading no leaf twice is
 * what keeps it from repeating rows, and from running forever.
 */
#ifndef STRIDE_SCAN_VISITED_H
#define STRIDE_SCAN_VISITED_H

#include "storage/block.h"

typedef struct VisitedLeaves
{
	struct block_set_hash *blocks; /* NULL until the first visit */
} VisitedLeaves;

extern bool stride_was_visited(const VisitedLeaves *visited, BlockNumber leaf);
extern void stride_visit(VisitedLeaves *visited, BlockNumber leaf, MemoryContext context);
extern void stride_forget_visits(VisitedLeaves *visited);

#endif
