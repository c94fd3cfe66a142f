/*
 * delivered.h
 *		Remembers how far a plan's sorted rows have got, so that another plan can take over.
 */
#ifndef STRIDE_NODES_COMMON_DELIVERED_H
#define STRIDE_NODES_COMMON_DELIVERED_H

#include "nodes/execnodes.h"

typedef struct DeliveredRows DeliveredRows;

/*
 * "order" holds four lists: the columns that sort the rows, their operators, their collations and
 * whether NULLs come first. If "is_unique", no two rows tie in them. Otherwise ties are told apart
 * by the columns that "telling" numbers, from 0.
 */
extern DeliveredRows *stride_delivered_create(EState *estate, TupleDesc columns, List *order,
											  bool is_unique, List *telling);
extern void stride_delivered_forget(DeliveredRows *delivered);

/*
 * Notes a row, and so many unseen ones before it. Returns false if work_mem has no room for more.
 */
extern bool stride_delivered_add(DeliveredRows *delivered, TupleTableSlot *row, int64 unseen);

/*
 * Whether a row of the other plan has been delivered, or passed over. Those must be offered in the
 * same order, unless it is unique.
 */
extern bool stride_delivered_covers(DeliveredRows *delivered, TupleTableSlot *row);

#endif
