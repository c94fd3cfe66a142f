/*
 * insert.h
 *		The index access method's insert callback.
 */
#ifndef STRIDE_AM_INSERT_H
#define STRIDE_AM_INSERT_H

#include "access/amapi.h"
#include "nodes/execnodes.h"

extern void stride_install_insert_callback(IndexAmRoutine *routine);

/*
 * Starts fetching the leaves for a row that is about to be inserted, in all of a table's open
 * indexes together. The row has the table's columns.
 */
extern void stride_request_leaves_of_row(const ResultRelInfo *table, TupleTableSlot *row);

#endif
