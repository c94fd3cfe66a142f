/*
 * upper_paths.h
 *		Registers the loose DISTINCT scan.
 */
#ifndef STRIDE_NODES_DISTINCT_UPPER_PATHS_H
#define STRIDE_NODES_DISTINCT_UPPER_PATHS_H

extern void stride_distinct_init(void);

#endif
