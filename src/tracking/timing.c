/*
 * timing.c
 *		Times the statements that a client sends.
 *
 * Much of what we change, such as planning and locking a cached plan's partitions, happens before
 * any executor hook, and some of it in no hook at all. But core notes when each message arrives.
 * So a statement is timed from there to its last row or trigger. What it runs on the way, in
 * functions and triggers, counts as its own time and its own features.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "utils/backend_status.h"
#include "utils/timestamp.h"

#include "base/context.h"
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
	bool is_transaction_command;
} current;

/* When the one before it ended. A message may hold several. */
static TimestampTz last_end = 0;

/* A COMMIT's work comes after its hook. */
static bool awaits_commit = false;

/* The query that was bound last, and how long that took. Its client may wait before running it. */
static struct
{
	const QueryDesc *query;
	int64 microseconds;
} bound;

/* The time so far of a call whose rows are fetched in parts. It lives in the executor's memory. */
typedef struct Fetches
{
	MemoryContextCallback mark;
	int64 microseconds;
} Fetches;

static inline bool
is_within_statement(void)
{
	return current.owner != NULL && current.message == GetCurrentStatementStartTimestamp();
}

/* A portal bears the time of the message that planned it, unless other work has come between. */
static inline TimestampTz
start_of_work(bool is_new)
{
	return is_new && ActivePortal->creation_time >= last_end
			   ? ActivePortal->creation_time
			   : Max(GetCurrentStatementStartTimestamp(), last_end);
}

static inline void
begin_statement(const void *owner, uint64 query_id, bool is_new)
{
	current.owner = owner;
	current.message = GetCurrentStatementStartTimestamp();
	current.query_id = query_id;
	current.is_new = is_new;
	current.ends_with_run = false;
	current.start = start_of_work(is_new);
}

/* Where pg_stride is switched off, a call belongs to neither group. */
static inline int64
end_statement(int64 earlier)
{
	int64 microseconds;

	current.owner = NULL;
	last_end = GetCurrentTimestamp();
	microseconds = Max(last_end - current.start, 0);
	if (current.query_id != 0 && stride_is_switched_on)
		stride_record_call(&(TimedCall){.key = {current.query_id, GetUserId(), MyDatabaseId},
										.end = last_end,
										.microseconds = microseconds,
										.earlier = earlier,
										.features = stride_features_used,
										.is_new = current.is_new,
										.is_control = stride_in_control_group});
	return microseconds;
}

/* Deferred checks, and statements that failed, have left their features behind. */
pg_attribute_hot pg_noinline void
stride_time_before_start(void)
{
	if (is_within_statement())
		return;
	stride_features_used = 0;
	bound.query = NULL;
}

/*
 * Planning and committing can run functions too. Theirs is no portal, or one that feeds SPI. A
 * commit also runs the cursors that are to outlive it.
 */
static inline bool
is_from_client(const char *text, CommandDest destination)
{
	return MyBackendType == B_BACKEND && ActivePortal != NULL && ActivePortal->sourceText == text &&
		   destination != DestSPI && !(ActivePortal->cursorOptions & CURSOR_OPT_HOLD) &&
		   !is_within_statement();
}

/* A portal that is not visible runs in the message that made it. */
pg_attribute_hot pg_noinline void
stride_time_after_start(const QueryDesc *query)
{
	if (!is_from_client(query->sourceText, query->dest->mydest) || !ActivePortal->visible ||
		ActivePortal->strategy != PORTAL_ONE_SELECT)
		return;
	bound.query = query;
	bound.microseconds = Max(GetCurrentTimestamp() - start_of_work(true), 0);
}

pg_attribute_hot pg_noinline void
stride_time_before_run(const QueryDesc *query)
{
	if (!is_from_client(query->sourceText, query->dest->mydest))
		return;
	if (query->already_executed)
		stride_features_used = 0;
	begin_statement(query, query->plannedstmt->queryId, !query->already_executed);
	if (current.is_new && bound.query == query && ActivePortal->creation_time != current.message)
		current.start = start_of_work(false) - bound.microseconds;
	bound.query = NULL;

	/* Such a portal is ended only when it is closed, which may be much later. */
	current.ends_with_run = ActivePortal->strategy == PORTAL_ONE_SELECT;
}

/* Only its address matters. */
static void
mark_of_fetches(void *unused)
{
}

static pg_noinline void
end_fetch(MemoryContext memory)
{
	Fetches *fetches = (Fetches *) find_reset_callback(memory, mark_of_fetches);

	if (fetches == NULL)
	{
		fetches = MemoryContextAlloc(memory, sizeof(Fetches));
		*fetches = (Fetches){{mark_of_fetches}};
		MemoryContextRegisterResetCallback(memory, &fetches->mark);
	}
	fetches->microseconds += end_statement(fetches->microseconds);
}

pg_attribute_hot pg_noinline void
stride_time_after_run(const QueryDesc *query, uint64 count)
{
	if (current.owner != query || !current.ends_with_run || !is_within_statement())
		return;
	if (count == 0 && current.is_new)
		end_statement(0);
	else
		end_fetch(query->estate->es_query_cxt);
}

pg_attribute_hot pg_noinline void
stride_time_before_end(const QueryDesc *query)
{
	if (current.owner == query && is_within_statement())
		end_statement(0);
}

static bool
reads_or_writes_rows(const Node *utility)
{
	return IsA(utility, CallStmt) || IsA(utility, CopyStmt) || IsA(utility, CreateTableAsStmt) ||
		   IsA(utility, DeclareCursorStmt) || IsA(utility, DoStmt) || IsA(utility, FetchStmt) ||
		   IsA(utility, RefreshMatViewStmt);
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
	current.is_transaction_command = IsA(statement->utilityStmt, TransactionStmt);
}

void
stride_time_after_utility(const PlannedStmt *statement)
{
	if (current.owner != statement || !is_within_statement())
		return;
	end_statement(0);
	awaits_commit = current.is_transaction_command;
}

pg_attribute_hot pg_noinline void
stride_time_after_commit(void)
{
	if (awaits_commit)
		last_end = GetCurrentTimestamp();
	awaits_commit = false;
}
