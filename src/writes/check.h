/*
 * check.h
 *		Checks one new row's foreign key by a probe of the parent's index.
 */
#ifndef STRIDE_WRITES_CHECK_H
#define STRIDE_WRITES_CHECK_H

#include "commands/trigger.h"

/*
 * Returns true if the row has passed, and any parent is now locked as stock would have locked it.
 * Otherwise stock's trigger must run.
 */
extern bool stride_check_foreign_key(TriggerData *trigger, FmgrInfo *function);

#endif
