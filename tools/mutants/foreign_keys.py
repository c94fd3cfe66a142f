"""The safety checks of foreign-key probes, the edits that remove them, and the tests that fail."""

from tools.mutants.mutant import Mutant

_CHECK = "src/writes/check.c"
_KEY = "src/writes/foreign_key.c"
_LOCKED = "src/writes/locked_keys.c"
_TRIGGER = "src/writes/trigger.c"

_NEIGHBOURS = "test_foreign_key_neighbours.py::test_"
_RACES = "test_foreign_key_races.py::test_"
_REASONS = "test_foreign_key_reasons.py::test_"
_SECURITY = "test_foreign_key_security.py::test_"
_STATEMENTS = "test_foreign_key_statements.py::test_"
_TIMING = "test_foreign_key_timing.py::test_"
_TRACES = "test_foreign_key_traces.py::test_"
_TYPES = "test_foreign_key_types.py::test_"

MUTANTS = {
    "fk-dead-child": Mutant(
        _CHECK,
        "!is_alive(trigger)",
        "false",
        _TIMING + "dead_row_is_not_checked",
    ),
    "fk-time-zone": Mutant(
        _LOCKED, "&& key->is_immutable", "", _TIMING + "time_zone_changes_between_checks"
    ),
    "fk-null": Mutant(_CHECK, "return !isnull;", "return true;", _TYPES + "nulls_are_stocks"),
    "fk-match-full": Mutant(
        _CHECK, "!checks->key.null_is_enough", "false", _TYPES + "nulls_are_stocks"
    ),
    "fk-null-waits": Mutant(
        _CHECK,
        "is_alive(trigger) && !is_prepared(checks)",
        "false",
        _RACES + "null_waits_for_the_table_and_keeps_no_lock",
    ),
    "fk-dead-null": Mutant(
        _CHECK,
        "is_alive(trigger) && !is_prepared(checks)",
        "true",
        _RACES + "dead_rows_wait_for_nothing",
    ),
    "fk-command-counter": Mutant(
        _CHECK,
        "CommandCounterIncrement();",
        "",
        _TIMING + "statements_own_changes_to_the_parent_count",
    ),
    "fk-new-snapshot": Mutant(
        _CHECK,
        "PushActiveSnapshot(GetTransactionSnapshot());",
        "PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetLatestSnapshot());",
        _RACES + "each_check_takes_a_new_snapshot",
    ),
    "fk-transaction-snapshot": Mutant(
        _CHECK,
        "PushActiveSnapshot(GetTransactionSnapshot());",
        "PushActiveSnapshot(GetLatestSnapshot());",
        _RACES + "parent_changed_since_the_snapshot",
    ),
    "fk-row-lock": Mutant(
        _CHECK, "&& lock_row(parent, slot)", "", _RACES + "parents_are_locked_for_key_share"
    ),
    "fk-lock-mode": Mutant(
        _CHECK, "LockTupleKeyShare,", "LockTupleShare,", _RACES + "parents_are_locked_for_key_share"
    ),
    "fk-lock-result": Mutant(
        _CHECK,
        "&failure) == TM_Ok",
        "&failure) != TM_WouldBlock",
        _RACES + "parent_goes_between_the_search_and_the_lock",
    ),
    "fk-lock-successor": Mutant(
        _CHECK,
        "TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS",
        "0",
        _RACES + "parent_is_updated_between_the_search_and_the_lock",
    ),
    "fk-no-wait": Mutant(
        _CHECK, "LockWaitSkip", "LockWaitBlock", _RACES + "wait_for_a_row_is_in_stocks_query[lock]"
    ),
    "fk-updated-parent": Mutant(
        _CHECK,
        "!(flags & HEAP_XMAX_INVALID) && !HEAP_XMAX_IS_LOCKED_ONLY(flags)",
        "false",
        _RACES + "wait_for_a_row_is_in_stocks_query[update-and-delete]",
    ),
    "fk-small-parent": Mutant(
        _CHECK,
        "!stock_would_scan(parent)",
        "true",
        _RACES + "small_parents_index_does_not_stay_locked",
    ),
    "fk-truncated-version": Mutant(
        _CHECK,
        "RelationGetNumberOfBlocks(parent)",
        "MaxBlockNumber",
        _RACES + "aborted_version_was_in_a_block_that_is_gone",
    ),
    "fk-table-lock": Mutant(
        _CHECK,
        "RowShareLock); if (!describe_key",
        "AccessShareLock); if (!describe_key",
        _RACES + "parents_are_locked_for_key_share",
    ),
    "fk-index-wait": Mutant(
        _CHECK,
        "!ConditionalLockRelationOid(key->index, RowShareLock)",
        "(LockRelationOid(key->index, RowShareLock), false)",
        _RACES + "locked_index_is_not_waited_for_if_stocks_plan_has_no_use_for_it",
    ),
    "fk-invalid-index": Mutant(
        _CHECK, "index->rd_index->indisvalid &&", "", _RACES + "invalid_index"
    ),
    "fk-rebuilt-index": Mutant(
        _CHECK,
        "!ReindexIsProcessingIndex(RelationGetRelid(index))",
        "true",
        _TIMING + "insert_while_the_parent_is_rewritten",
    ),
    "fk-new-index": Mutant(
        _CHECK, "!index->rd_index->indcheckxmin", "true", _RACES + "index_newer_than_the_snapshot"
    ),
    "fk-read-only": Mutant(
        _CHECK, "!XactReadOnly &&", "", _TIMING + "transaction_becomes_read_only_between_checks"
    ),
    "fk-owner": Mutant(
        _CHECK,
        "SetUserIdAndSecContext(parent->rd_rel->relowner,",
        "SetUserIdAndSecContext(user,",
        _SECURITY + "operator_class_runs_as_the_owner",
    ),
    "fk-forced-row-security": Mutant(
        _CHECK, "| SECURITY_NOFORCE_RLS", "", _SECURITY + "operator_class_runs_as_the_owner"
    ),
    "fk-identity-returns": Mutant(
        _CHECK,
        "SetUserIdAndSecContext(user, security);",
        "",
        _SECURITY + "writer_needs_no_privilege_on_the_parent",
    ),
    "fk-forget-keys": Mutant(
        _CHECK,
        "stride_forget_locked_keys(&checks->locked);",
        "",
        _TIMING + "remembered_parent_goes",
    ),
    "fk-prepare-again": Mutant(
        _CHECK,
        "checks->command == GetCurrentCommandId(false)",
        "checks->command != InvalidCommandId",
        _SECURITY + "privilege_is_revoked_between_checks",
    ),
    "fk-remembered-bytes": Mutant(
        _LOCKED,
        "memcmp(entry->key.bytes, key->bytes, key->length) == 0",
        "true",
        _TYPES + "missing_key_among_remembered_ones",
    ),
    "fk-remembered-size": Mutant(
        _LOCKED, "packed->length = 0; return;", "return;", _TYPES + "long_second_column"
    ),
    "fk-select": Mutant(
        _KEY,
        "ACL_SELECT, &is_dropped",
        "ACL_INSERT, &is_dropped",
        _SECURITY + "owner_loses_a_privilege[select]",
    ),
    "fk-update": Mutant(
        _KEY, "ACL_SELECT_FOR_UPDATE", "ACL_SELECT", _SECURITY + "owner_loses_a_privilege[update]"
    ),
    "fk-schema": Mutant(
        _KEY,
        "may_use_schema(parent.relowner, parent.relnamespace)",
        "true",
        _SECURITY + "owner_loses_a_privilege[schema]",
    ),
    "fk-operator-schema": Mutant(
        _KEY,
        "may_name(role, OPEROID, Anum_pg_operator_oprnamespace, column->operator_oid)",
        "true",
        _SECURITY + "owner_loses_a_privilege[operator-schema]",
    ),
    "fk-execute": Mutant(
        _KEY,
        "may_execute(role, column->equality)",
        "true",
        _SECURITY + "owner_loses_a_privilege[function]",
    ),
    "fk-type-schema": Mutant(
        _KEY,
        "!may_name(role, TYPEOID, Anum_pg_type_typnamespace, column->cast_types[side])",
        "false",
        _SECURITY + "owner_may_not_name_the_type_of_a_cast",
    ),
    "fk-cast": Mutant(
        _KEY,
        "!IsBinaryCoercible(child_type, column->argument_type)",
        "false",
        _TYPES + "other_types[text-char]",
    ),
    "fk-index-collation": Mutant(
        _KEY, "parent_collation == collation &&", "", _TYPES + "index_in_another_collation"
    ),
    "fk-type-collation": Mutant(
        _KEY,
        "own == DEFAULT_COLLATION_OID",
        "true",
        _TYPES + "collations_that_stocks_query_cannot_choose_between",
    ),
    "fk-column-order": Mutant(
        _KEY, "child_columns[listed]", "child_columns[n]", _TYPES + "composite_key"
    ),
    "fk-partitioned-parent": Mutant(
        _KEY, "parent.relkind != RELKIND_RELATION", "false", _REASONS + "partitioned_parent"
    ),
    "fk-other-storage": Mutant(
        _KEY, "parent.relam != HEAP_TABLE_AM_OID", "false", _REASONS + "other_table_access_method"
    ),
    "fk-changed-constraint": Mutant(
        _KEY, "catalogs_have_changed = true;", "", _RACES + "index_is_replaced_concurrently"
    ),
    "fk-audit": Mutant(_KEY, "is_audited() ?", "false ?", _NEIGHBOURS + "checks_are_stocks"),
    "fk-switched-off": Mutant(
        _TRIGGER,
        "unlikely(stride_why_no_probes() != NULL)",
        "false",
        _TIMING + "switched_off_between_checks",
    ),
    "fk-stocks-verdict": Mutant(
        _TRIGGER,
        "return RI_FKey_check_ins(fcinfo);",
        "return PointerGetDatum(NULL);",
        _STATEMENTS + "statement[copy-deferred]",
    ),
    "fk-borrowed-function": Mutant(
        _TRIGGER,
        "return stand_ins_own_code(fcinfo);",
        "PG_RETURN_NULL();",
        _TRACES + "borrowed_function_still_works",
    ),
    "fk-untracked": Mutant(
        _TRIGGER,
        "function->fn_stats = TRACK_FUNC_ALL;",
        "function->fn_stats = TRACK_FUNC_PL;",
        _TRACES + "no_function_call_is_tracked",
    ),
    "fk-untracked-at-start": Mutant(
        _TRIGGER,
        ".fn_stats = TRACK_FUNC_ALL,",
        ".fn_stats = TRACK_FUNC_PL,",
        _TRACES + "no_function_call_is_tracked",
    ),
}
