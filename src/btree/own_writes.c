/*
 * own_writes.c
 *		The leaves whose last change was this backend's own insertion.
 */
#include "postgres.h"

#include "btree/own_writes.h"

XLogRecPtr stride_own_writes[REMEMBERED_WRITES];
