/*
 * callbacks.h
 *		The index access method's scan callbacks, each choosing between our engine and stock's.
 */
#ifndef STRIDE_AM_CALLBACKS_H
#define STRIDE_AM_CALLBACKS_H

#include "access/amapi.h"

extern void stride_install_callbacks(IndexAmRoutine *routine);

/* Adds our engine's state to a scan that has read nothing yet. */
extern void stride_scan_adopt(IndexScanDesc descriptor);

#endif
