/*
 * lazy_scan.h
 *		Registers the lazy partition scan.
 */
#ifndef STRIDE_PARTITION_LAZY_SCAN_H
#define STRIDE_PARTITION_LAZY_SCAN_H

extern void stride_partition_init(void);

#endif
