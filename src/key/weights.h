/*
 * weights.h
 *		Cheap approximate sort keys for collated text.
 */
#ifndef STRIDE_KEY_WEIGHTS_H
#define STRIDE_KEY_WEIGHTS_H

#include "key/value.h"

/* A call may write this far beyond the length that it returns. */
#define WEIGHTS_SLACK 8

/* Writes about "capacity" bytes at most, and returns how many. */
extern int stride_text_weights(Oid collation, ByteString text, uint8 *output, int capacity);

#endif
