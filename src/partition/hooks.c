/*
 * hooks.c
 *		Registers the lazy partition scan.
 */
#include "postgres.h"

#include "partition/hooks.h"

void
stride_partition_init(void)
{
}
