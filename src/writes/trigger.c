/*
 * trigger.c
 *		Has a foreign key's insert trigger call our function, in this backend's memory alone.
 *
 * No hook sees a call of a built-in function such as RI_FKey_check_ins, and COPY and deferred
 * checks look theirs up where we cannot reach. They take its OID from the relcache entry, so we
 * change it there. Whenever the entry is rebuilt, the trigger is stock's again.
 *
 * The OID must name some row of pg_proc. One of our own could be dropped between a statement's
 * start and its checks, and would be missing wherever the extension has not been created. So we
 * borrow a function that cannot be dropped, and the function manager's hook hands us its calls.
 * Those that are not a trigger's go on to its own code.
 *
 * Update triggers stay stock's, since core recognises them by their function.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "pgstat.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "writes/check.h"
#include "writes/foreign_key.h"
#include "writes/trigger.h"

static PGFunction stand_ins_own_code = NULL;

static inline bool
is_insert_check(const Trigger *trigger)
{
	return trigger->tgfoid == F_RI_FKEY_CHECK_INS && trigger->tgisinternal &&
		   trigger->tgtype == (TRIGGER_TYPE_ROW | TRIGGER_TYPE_AFTER | TRIGGER_TYPE_INSERT);
}

static void
redirect_trigger(TriggerDesc *triggers, Oid oid)
{
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		if (triggers->triggers[i].tgoid == oid && is_insert_check(&triggers->triggers[i]))
			triggers->triggers[i].tgfoid = TRIGGER_STAND_IN;
	}
}

/* Reading the catalogs may rebuild the relcache entry, which frees its triggers. */
void
stride_redirect_triggers(Relation table, TriggerDesc *copy)
{
	if (copy == NULL || !copy->trig_insert_after_row || stride_why_no_probes() != NULL)
		return;
	for (int i = 0; i < copy->numtriggers; i++)
	{
		Trigger *trigger = &copy->triggers[i];

		if (is_insert_check(trigger) && FmgrHookIsNeeded(TRIGGER_STAND_IN) &&
			stride_describe_foreign_key(trigger->tgconstraint, NULL) == NULL)
		{
			trigger->tgfoid = TRIGGER_STAND_IN;
			redirect_trigger(table->trigdesc, trigger->tgoid);
		}
	}
}

static void
restore_triggers(TriggerDesc *triggers)
{
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		if (triggers->triggers[i].tgfoid == TRIGGER_STAND_IN)
			triggers->triggers[i].tgfoid = F_RI_FKEY_CHECK_INS;
	}
}

/* No real trigger can name the stand-in, which returns text. Stock's does not use fn_extra. */
static Datum
call_stand_in(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo))
		return stand_ins_own_code(fcinfo);
	if (unlikely(stride_why_no_probes() != NULL))
		restore_triggers(trigger->tg_relation->trigdesc);
	else if (stride_check_foreign_key(trigger, fcinfo->flinfo))
		return PointerGetDatum(NULL);
	return RI_FKey_check_ins(fcinfo);
}

void
stride_redirect_result_triggers(ResultRelInfo *table)
{
	const TriggerDesc *triggers = table->ri_TrigDesc;

	stride_redirect_triggers(table->ri_RelationDesc, table->ri_TrigDesc);
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		if (triggers->triggers[i].tgfoid == TRIGGER_STAND_IN)
			table->ri_TrigFunctions[i] =
				(FmgrInfo){.fn_addr = call_stand_in,
						   .fn_oid = TRIGGER_STAND_IN,
						   .fn_stats = TRACK_FUNC_ALL,
						   .fn_mcxt = GetMemoryChunkContext(table->ri_TrigFunctions)};
	}
}

void
stride_run_stand_in(FmgrInfo *function)
{
	if (function->fn_addr == call_stand_in)
		return;
	stand_ins_own_code = function->fn_addr;
	function->fn_addr = call_stand_in;

	/* This means never, as for any built-in function. An expression's call is a real one. */
	if (function->fn_expr == NULL)
		function->fn_stats = TRACK_FUNC_ALL;
}
