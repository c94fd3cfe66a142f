/*
 * timing.c
 *		Times the statements that a client sends.
 *
 * Much of what we change, such as planning and locking a cached plan's partitions, happens before
 * any executor hook, and some of it in no hook at all. But core notes when each message arrives.
 * So a statement is timed from there to its last row or trigger, with one look at the clock. What
 * it runs on the way, in functions and triggers, counts as its own time and its own features.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "utils/backend_status.h"
#include "utils/timestamp.h"

#include "tracking/table.h"
#include "tracking/timing.h"

/* The client's statement that is under way. An error leaves it behind, for its message only. */
static struct
{
	const void *owner; /* its QueryDesc or its utility's PlannedStmt; NULL if there is none */
	TimestampTz message;
	TimestampTz start;
	uint64 query_id; /* 0 if it is not to be recorded */
	bool is_new;
	bool ends_with_run;
} current;

/* When the one before it ended. A message may hold several. */
static TimestampTz last_end = 0;

static inline bool
is_within_statement(void)
{
	return current.owner != NULL && current.message == GetCurrentStatementStartTimestamp();
}

static inline void
begin_statement(const void *owner, uint64 query_id, bool is_new)
{
	current.owner = owner;
	current.message = GetCurrentStatementStartTimestamp();
	current.query_id = query_id;
	current.is_new = is_new;
	current.ends_with_run = false;

	/* A portal bears the time of the Bind that planned it, unless other work has come between. */
	current.start = is_new && ActivePortal->creation_time >= last_end
						? ActivePortal->creation_time
						: Max(current.message, last_end);
}

/* Where pg_stride is switched off, a call belongs to neither group. */
static inline void
end_statement(void)
{
	current.owner = NULL;
	last_end = GetCurrentTimestamp();
	if (current.query_id != 0 && stride_is_switched_on)
		stride_record_call(&(TimedCall){.key = {current.query_id, GetUserId(), MyDatabaseId},
										.end = last_end,
										.microseconds = Max(last_end - current.start, 0),
										.features = stride_features_used,
										.is_new = current.is_new,
										.is_control = stride_in_control_group});
}

/* Deferred checks, and statements that failed, have left their features behind. */
void
stride_time_before_start(void)
{
	if (!is_within_statement())
		stride_features_used = 0;
}

/* Planning and committing can run functions too. Theirs is no portal, or one that feeds SPI. */
static inline bool
is_from_client(const char *text, CommandDest destination)
{
	return MyBackendType == B_BACKEND && ActivePortal != NULL && ActivePortal->sourceText == text &&
		   destination != DestSPI && !is_within_statement();
}

void
stride_time_before_run(const QueryDesc *query)
{
	if (!is_from_client(query->sourceText, query->dest->mydest))
		return;
	if (query->already_executed)
		stride_features_used = 0;
	begin_statement(query, query->plannedstmt->queryId, !query->already_executed);

	/* Such a portal is finished only when it is closed, which may be much later. */
	current.ends_with_run = ActivePortal->strategy == PORTAL_ONE_SELECT;
}

void
stride_time_after_run(const QueryDesc *query)
{
	if (current.owner == query && current.ends_with_run && is_within_statement())
		end_statement();
}

void
stride_time_after_finish(const QueryDesc *query)
{
	if (current.owner == query && is_within_statement())
		end_statement();
}

static bool
reads_or_writes_rows(const Node *utility)
{
	return IsA(utility, CallStmt) || IsA(utility, CopyStmt) || IsA(utility, CreateTableAsStmt) ||
		   IsA(utility, DoStmt) || IsA(utility, FetchStmt) || IsA(utility, RefreshMatViewStmt);
}

/*
 * EXECUTE counts as the statement that it runs. pg_stat_statements clears a utility's id on the
 * way down, but the backend has reported it by then.
 */
void
stride_time_before_utility(const PlannedStmt *statement)
{
	uint64 query_id = 0;

	if (IsA(statement->utilityStmt, ExecuteStmt) || MyBackendType != B_BACKEND ||
		ActivePortal == NULL || is_within_statement())
		return;
	if (reads_or_writes_rows(statement->utilityStmt))
		query_id = statement->queryId != 0 ? statement->queryId : pgstat_get_my_query_id();
	stride_features_used = 0;
	begin_statement(statement, query_id, true);
}

void
stride_time_after_utility(const PlannedStmt *statement)
{
	if (current.owner == statement && is_within_statement())
		end_statement();
}
