/*
 * query_id.h
 *		Where each major declares EnableQueryId.
 */
#ifndef STRIDE_COMPAT_QUERY_ID_H
#define STRIDE_COMPAT_QUERY_ID_H

#if PG_VERSION_NUM >= 160000
#include "nodes/queryjumble.h"
#else
#include "utils/queryjumble.h"
#endif

#endif
