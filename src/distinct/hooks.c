/*
 * hooks.c
 *		Registers the loose DISTINCT scan.
 */
#include "postgres.h"

#include "distinct/hooks.h"

void
stride_distinct_init(void)
{
}
