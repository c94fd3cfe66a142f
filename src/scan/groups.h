/*
 * groups.h
 *		Lets a scan leave a group of equal leading columns.
 */
#ifndef STRIDE_SCAN_GROUPS_H
#define STRIDE_SCAN_GROUPS_H

#include "scan/state.h"

/*
 * Makes the next fetch pass over the items that equal the current one in the first "ncolumns"
 * columns, as far as that is safe. Returns how many, or as many as a leaf can hold if the group
 * goes on beyond the batch.
 */
extern int stride_reader_leave_group(Reader *reader, int ncolumns);

#endif
