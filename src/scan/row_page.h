/*
 * row_page.h
 *		Pins the page of a scan's next row without a lookup in the buffer table.
 */
#ifndef STRIDE_SCAN_ROW_PAGE_H
#define STRIDE_SCAN_ROW_PAGE_H

#include "access/genam.h"

/* For a row that has been requested. If the cache is wrong, the fetch finds the page as usual. */
extern void stride_pin_page_of_row(IndexScanDesc descriptor);

#endif
