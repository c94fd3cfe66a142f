/*
 * hooks.h
 *		Registers the lazy partition scan.
 */
#ifndef STRIDE_PARTITION_HOOKS_H
#define STRIDE_PARTITION_HOOKS_H

extern void stride_partition_init(void);

#endif
