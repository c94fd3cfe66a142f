/*
 * index_prefetch.h
 *		Prefetches the leaves that a scan is coming to.
 */
#ifndef STRIDE_SCAN_INDEX_PREFETCH_H
#define STRIDE_SCAN_INDEX_PREFETCH_H

#include "scan/state.h"

/*
 * After the reader has come from block "from" and filled its batch. "buffer" is where that leaf
 * was, and "was_read" says whether it first had to be read into it. The caller holds no page lock.
 */
extern void stride_prefetch_index(Reader *reader, BlockNumber from, Buffer buffer,
								  ScanDirection direction, bool was_read);

#endif
