/*
 * groups.h
 *		Lets a loose DISTINCT scan leave a group of equal leading columns.
 */
#ifndef STRIDE_SCAN_GROUPS_H
#define STRIDE_SCAN_GROUPS_H

#include "scan/state.h"

/* Makes the next fetch pass over the rest of the current item's group, as far as that is safe. */
extern void stride_reader_leave_group(Reader *reader);

#endif
