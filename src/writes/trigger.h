/*
 * trigger.h
 *		Has a foreign key's insert trigger call our function, in this backend's memory alone.
 */
#ifndef STRIDE_WRITES_TRIGGER_H
#define STRIDE_WRITES_TRIGGER_H

#include "fmgr.h"
#include "nodes/execnodes.h"
#include "utils/fmgroids.h"
#include "utils/relcache.h"
#include "utils/reltrigger.h"

/* In SQL, so that it passes the function manager's hooks, which change nothing else for it. */
#define TRIGGER_STAND_IN F_SHOBJ_DESCRIPTION

/* Changes both the table's triggers and a copy of them, which has not fired yet and may be NULL. */
extern void stride_redirect_triggers(Relation table, TriggerDesc *copy);

/* The same for a plan's table, whose statement then need not look the stand-in up. */
extern void stride_redirect_result_triggers(ResultRelInfo *table);

/* For the function manager's hook, before each call of the stand-in. */
extern void stride_run_stand_in(FmgrInfo *function);

#endif
