/*
 * insert.h
 *		The index access method's insert callback.
 */
#ifndef STRIDE_AM_INSERT_H
#define STRIDE_AM_INSERT_H

#include "access/amapi.h"

extern void stride_install_insert_callback(IndexAmRoutine *routine);

#endif
