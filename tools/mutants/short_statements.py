"""The safety checks of short statements, the edits that remove them, and the tests that fail."""

from tools.mutants.mutant import Mutant

_CALLBACKS = "src/am/callbacks.c"
_EXECUTION = "src/executor/kept/execution.c"
_NODE = "src/am/scan_node.c"
_SHAPE = "src/executor/kept/shape.c"
_STORE = "src/executor/kept/store.c"

_CALLERS = "test_short_callers.py::test_"
_CHANGES = "test_short_changes.py::test_"
_MEMORY = "test_short_memory.py::test_"
_NEIGHBOURS = "test_short_neighbours.py::test_"
_RESOURCES = "test_short_resources.py::test_"
_SECURITY = "test_short_security.py::test_"
_SHAPES = "test_short_shapes.py::test_"
_STANDBY = "test_short_standby.py::test_"

_REVOKED = _SECURITY + "right_is_taken_away"
_ADDED = _NEIGHBOURS + "extension_adds_to_the_executor"
_DECLINED = _SHAPES + "declined"
_SERVED = _SHAPES + "served"

MUTANTS = {
    "short-table-rights": Mutant(
        _EXECUTION,
        "check_statement_privileges(query->plannedstmt);",
        "",
        _SECURITY + "another_role_may_not_read_the_table",
    ),
    "short-another-user": Mutant(
        _EXECUTION, "GetUserId() != kept->user ||", "", _SECURITY + "another_role_may_not_execute"
    ),
    "short-rights-after-wait": Mutant(
        _EXECUTION,
        "|| !is_current(kept) ||",
        "||",
        _SECURITY + "keys_function_is_checked_after_waiting_for_the_index",
    ),
    "short-function-hook": Mutant(
        _EXECUTION, "|| object_access_hook != NULL", "", _NEIGHBOURS + "hooks_get_stocks_calls"
    ),
    "short-hash-function": Mutant(
        _SHAPE,
        "if (OidIsValid(call->hashfuncid))",
        "if (false)",
        _SECURITY + "another_role_may_not_execute[hash]",
    ),
    "short-function-changes": Mutant(_STORE, "{PROCOID,", "{", _REVOKED + "[function]"),
    "short-role-changes": Mutant(_STORE, "AUTHOID,", "", _REVOKED + "[function-as-superuser]"),
    "short-membership": Mutant(
        _STORE, "AUTHMEMROLEMEM,", "", _REVOKED + "[function-by-membership]"
    ),
    "short-database-owner": Mutant(
        _STORE, ", DATABASEOID}", "}", _REVOKED + "[function-as-database-owner]"
    ),
    "short-index-changes": Mutant(_STORE, "|| relation == kept->index", "", _MEMORY + "freed"),
    "short-index-entry": Mutant(
        _STORE, "watch_index_entry(index);", "", _CHANGES + "drop_index_is_cancelled_at_its_end"
    ),
    "short-change-in-use": Mutant(
        _STORE,
        "kept->valid_at != stride_catalog_changes ||",
        "",
        _SECURITY + "right_is_taken_away_while_a_portal_is_open",
    ),
    "short-rebuilt-index": Mutant(
        _EXECUTION,
        "index == kept->descriptor->indexRelation && is_current(kept) && index_is_attached(index)",
        "true",
        _CHANGES + "waits_for_the_index",
    ),
    "short-index-lock": Mutant(
        _EXECUTION,
        "index_open(kept->stored.index, kept->lock_mode)",
        "RelationIdGetRelation(kept->stored.index)",
        _SERVED + "[point]",
    ),
    "short-sql-operator": Mutant(
        _EXECUTION,
        "return count == kept->ncontexts;",
        "return true;",
        _CHANGES + "operator_class_reads_a_view",
    ),
    "short-two-portals": Mutant(
        _STORE, "plan->parked != NULL ||", "", _CALLERS + "portals_of_one_plan"
    ),
    "short-scrolling": Mutant(
        _EXECUTION,
        "(eflags & ~EXEC_FLAG_SKIP_TRIGGERS) == 0 &&",
        "",
        _CALLERS + "scrolling_cursor_is_not_kept",
    ),
    "short-measured": Mutant(
        _EXECUTION,
        "&& query->instrument_options == 0",
        "",
        _SHAPES + "explain_measures_an_executor_of_its_own",
    ),
    "short-load-order": Mutant(
        _EXECUTION, "if (!is_innermost)", "if (false)", _NEIGHBOURS + "view_names_the_load_order"
    ),
    "short-added-slot": Mutant(
        _EXECUTION, "list_length(kept->estate->es_tupleTable) == kept->nslots &&", "", _ADDED
    ),
    "short-added-wrapper": Mutant(
        _EXECUTION, "ExecSetExecProcNode(kept->top, kept->top_function);", "", _ADDED
    ),
    "short-snapshot": Mutant(
        _CALLBACKS,
        "descriptor->xs_snapshot = snapshot;",
        "",
        _RESOURCES + "each_execution_has_its_own_snapshot",
    ),
    "short-promotion": Mutant(
        _CALLBACKS,
        "descriptor->xactStartedInRecovery = TransactionStartedDuringRecovery();",
        "",
        _STANDBY + "promotion",
    ),
    "short-heap-pin": Mutant(
        _CALLBACKS,
        "table_index_fetch_reset(descriptor->xs_heapfetch); if (unlikely(descriptor->opaque",
        "if (unlikely(descriptor->opaque",
        _RESOURCES + "nothing_is_held",
    ),
    "short-map-pin": Mutant(
        _EXECUTION, "ReleaseBuffer(*map_page);", ";", _RESOURCES + "nothing_is_held"
    ),
    "short-stocks-pin": Mutant(
        _CALLBACKS,
        "if (unlikely(descriptor->opaque != NULL)) btendscan(descriptor);",
        "",
        _RESOURCES + "stocks_engine_holds_nothing",
    ),
    "short-limit": Mutant(
        _EXECUTION, "->lstate = LIMIT_INITIAL;", "->lstate += 0;", _SERVED + "[limit]"
    ),
    "short-constant-keys": Mutant(
        _NODE, "if (plain->iss_NumRuntimeKeys == 0)", "if (false)", _SERVED + "[no-parameters]"
    ),
    "short-whole-row": Mutant(
        _SHAPE,
        "((Var *) node)->varattno == InvalidAttrNumber",
        "false",
        _DECLINED + "[whole-row]",
    ),
    "short-own-function": Mutant(
        _SHAPE,
        "if (oid >= FirstGenbkiObjectId)",
        "if (false)",
        _DECLINED + "[own-internal-function]",
    ),
    "short-unknown-step": Mutant(
        _SHAPE,
        "case T_TargetEntry:",
        "case T_TargetEntry: case T_CoerceToDomain:",
        _DECLINED + "[domain]",
    ),
    "short-bound": Mutant(
        _STORE,
        "while (unlikely(parked_memory > PARKED_MEMORY))",
        "while (false)",
        _MEMORY + "bounded_with_ten_thousand_statements",
    ),
    "short-thrash": Mutant(
        _EXECUTION,
        "&& stride_has_room_for(plan)",
        "",
        _MEMORY + "round_robin_keeps_those_that_fit",
    ),
    "short-execution-memory": Mutant(
        _EXECUTION, "MemoryContextDelete(execution);", "", _MEMORY + "flat_in_a_function"
    ),
    "first-row-pruning": Mutant(
        "src/scan/row_page.c",
        "heap_page_prune_opt(table, recent);",
        "",
        _RESOURCES + "first_row_through_its_recent_buffer",
    ),
}
