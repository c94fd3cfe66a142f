/*
 * hooks.h
 *		Registers the loose DISTINCT scan.
 */
#ifndef STRIDE_DISTINCT_HOOKS_H
#define STRIDE_DISTINCT_HOOKS_H

extern void stride_distinct_init(void);

#endif
