/*
 * fallback.c
 *		Why a scan was left to stock code, or may not skip.
 */
#include "postgres.h"

#include "base/fallback.h"

const char *
stride_fallback_reason(Fallback fallback)
{
	switch (fallback)
	{
		case FALLBACK_NONE:
			break;
		case FALLBACK_NOT_BTREE:
			return "not a B-tree with storage of its own";
		case FALLBACK_SYSTEM_INDEX:
			return "system catalog or TOAST index";
		case FALLBACK_OTHER_EXTENSION:
			return "another extension has replaced the index's callbacks";
		case FALLBACK_OLD_FORMAT:
			return "built before PostgreSQL 12; REINDEX brings it up to date";
		case FALLBACK_OLD_SNAPSHOT_THRESHOLD:
			return "old_snapshot_threshold is enabled";
		case FALLBACK_PARALLEL:
			return "parallel scan that another process began with stock code";
		case FALLBACK_SNAPSHOT:
			return "non-MVCC snapshot";
		case FALLBACK_CROSS_TYPE:
			return "operator family lacks a cross-type comparison";
		case FALLBACK_COLLATION:
			return "condition's collation differs from the index's";
		case FALLBACK_TIME_ZONE:
			return "timestamp compared with timestamptz where the time zone may change";
		case FALLBACK_STOCK_SKIPS:
			return "pg_stride.enable_skip_scan is off, and stock code can skip";
		case FALLBACK_COLLATION_VERSION:
			return "collation version mismatch, so REINDEX and refresh the version";
		case FALLBACK_MISSING_LOCALE:
			return "a collation's locale is not installed";
		case FALLBACK_OUT_OF_ORDER:
			return "a scan found entries out of order, so REINDEX";
	}
	return NULL;
}
