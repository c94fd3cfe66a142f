/*
 * check.h
 *		Checks one new row's foreign key by a probe of the parent's index.
 */
#ifndef STRIDE_WRITES_CHECK_H
#define STRIDE_WRITES_CHECK_H

#include "commands/trigger.h"

/*
 * Returns true if the row's parent exists and is now locked, as stock's trigger would have left it.
 * Otherwise that trigger must run, and will find nothing done that it would not have done itself.
 */
extern bool stride_check_foreign_key(TriggerData *trigger, FmgrInfo *function);

#endif
