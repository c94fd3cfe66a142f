/*
 * execution.h
 *		Starting and ending a short statement with the executor that it had before.
 */
#ifndef STRIDE_EXECUTOR_KEPT_EXECUTION_H
#define STRIDE_EXECUTOR_KEPT_EXECUTION_H

#include "executor/executor.h"

/*
 * We stand in for standard_ExecutorStart and standard_ExecutorEnd, which is possible only if no
 * other extension's hook lies between ours and them.
 */
extern void stride_init_short_statements(bool hooks_are_innermost);

/* NULL if they are served. */
extern const char *stride_why_no_short_statements(void);

/* Resumes a kept executor, or else calls "start", whose executor may then be kept. */
extern void stride_start_executor(QueryDesc *query, int eflags, ExecutorStart_hook_type start);

/* False if the executor is still to be ended in the usual way, for which it is then ready. */
extern bool stride_keep_executor(QueryDesc *query);

#endif
