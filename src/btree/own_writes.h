/*
 * own_writes.h
 *		The leaves whose last change was this backend's own insertion.
 *
 * Such a leaf was part of the tree then. Only that record's one page ever gets its LSN, and
 * deleting or recycling the page would have replaced it. So while the whole LSN is there, the leaf
 * is still part of the tree. Unlike the key cache, this memory is private and exact.
 */
#ifndef STRIDE_BTREE_OWN_WRITES_H
#define STRIDE_BTREE_OWN_WRITES_H

#include "storage/bufmgr.h"

/* Chosen: a place for each buffer in 512 MB. Untouched, and so free, until we insert. */
#define REMEMBERED_WRITES 65536

extern XLogRecPtr stride_own_writes[REMEMBERED_WRITES];

static inline void
note_own_write(Buffer buffer, XLogRecPtr lsn)
{
	stride_own_writes[(uint32) buffer % REMEMBERED_WRITES] = lsn;
}

static inline bool
is_own_write(Buffer buffer, XLogRecPtr lsn)
{
	return lsn != InvalidXLogRecPtr &&
		   stride_own_writes[(uint32) buffer % REMEMBERED_WRITES] == lsn;
}

#endif
