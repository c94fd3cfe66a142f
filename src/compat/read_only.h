/*
 * read_only.h
 *		Differences between majors in keeping a transaction read-only.
 */
#ifndef STRIDE_COMPAT_READ_ONLY_H
#define STRIDE_COMPAT_READ_ONLY_H

#include "access/xact.h"
#include "utils/guc_tables.h"

/*
 * Before 16, RESET transaction_read_only escapes the check that keeps a transaction read-only.
 * This sets what RESET gives, and returns what it gave.
 */
static inline bool
swap_read_only_reset_value(bool value)
{
#if PG_VERSION_NUM < 160000
	for (int i = 0; i < GetNumConfigOptions(); i++)
	{
		struct config_bool *setting = (struct config_bool *) get_guc_variables()[i];

		if (setting->gen.vartype == PGC_BOOL && setting->variable == &XactReadOnly)
		{
			bool old = setting->reset_val;

			setting->reset_val = value;
			return old;
		}
	}
#endif
	return false;
}

#endif
