/*
 * parents.h
 *		Fetches into the CPU's cache the parents of the rows that will be checked next.
 */
#ifndef STRIDE_WRITES_PARENTS_H
#define STRIDE_WRITES_PARENTS_H

#include "commands/trigger.h"

#include "writes/foreign_key.h"

/* Both relations are the parent's. Returns the number of checks after which to call it again. */
extern int stride_request_parents(const ForeignKey *key, Relation table, Relation index,
								  const TriggerData *trigger);

#endif
