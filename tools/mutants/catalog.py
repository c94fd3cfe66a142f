"""The mutants of scans, plans and partitions."""

from tools.mutants.mutant import Mutant

_DESCEND = "src/btree/descend.c"
_PAGE = "src/page/page.h"
_STEP = "src/btree/step.c"
_READ = "src/scan/read_leaf.c"
_MOVE = "src/scan/move.c"
_HINTS = "src/scan/hints.c"
_CALLBACKS = "src/am/callbacks.c"
_CLIMB = "src/btree/climb.c"
_FILTER = "src/bounds/filter.c"
_DEMAND = "src/executor/demand.c"
_HARMLESS = "src/executor/harmless.c"
_KEYS = "src/executor/probe_keys.c"
_PROBES = "src/scan/probes.c"
_ALIKE = "src/scan/alike.c"

_DISORDER = "test_disorder.py::test_"
_LINKS = "test_race_links.py::test_"
_STALE = "test_race_stale_cache.py::test_"
_VACUUM = "test_race_vacuum.py::test_"
_PARTITIONS = "test_partition_races.py::test_"
_REMEMBERED = "test_partition_remembered.py::test_"
_MERGE = "test_race_merge.py::test_"
_GUARD = "test_guard.py::test_"
_ORDERED = "test_ordered_scan.py::test_"
_FIRST_ROWS = "test_first_rows.py::test_"
_SERIALIZABLE = "test_race_serializable.py::"
_JOINS = "test_batched_joins.py::test_"
_AHEAD = "test_read_ahead.py::test_"
_FUSED = "test_fused_aggregates.py::test_"
_EXECUTOR = "test_race_executor.py::test_"
_PARALLEL = "test_parallel_scan.py::test_"

MUTANTS = {
    "proof-of-lower-bound": Mutant(
        _DESCEND,
        "position.offset == page_start(page) && !P_LEFTMOST(BTPageGetOpaque(page))",
        "false",
        _STALE + "leaves_are_recycled_for_other_keys",
    ),
    "proof-of-upper-bound": Mutant(
        _DESCEND,
        "return position.offset < page_end(page) ||",
        "return true ||",
        _LINKS + "cached_leaf_splits_before_it_is_pinned",
    ),
    "proof-of-level": Mutant(
        _PAGE,
        "opaque->btpo_level == level && P_ISLEAF(opaque) == (level == 0) &&",
        "",
        _STALE + "a_leaf_is_recycled_as_an_inner_page",
    ),
    "proof-of-life": Mutant(
        _PAGE,
        "&& !P_IGNORE(opaque)",
        "",
        _STALE + "a_deleted_leaf_is_not_believed",
    ),
    "proof-of-linkage": Mutant(
        _DESCEND,
        "!sibling_links_back(index, buffer, descent->next_info)",
        "false",
        _STALE + "an_orphan_left_by_a_failed_split_is_not_believed",
    ),
    "truncation-guard": Mutant(
        _DESCEND,
        "if (!stride_pin_recent_buffer(index, info->block, buffer)) return false;",
        "buffer = ReadBuffer(index, info->block); page = BufferGetPage(buffer);",
        _STALE + "truncation_shrinks_the_same_file",
    ),
    "move-right-after-split": Mutant(
        _DESCEND,
        "key_is_right_of_page(layout, descent->key, BufferGetPage(buffer), descent->direction)",
        "false",
        _LINKS + "child_splits_after_its_downlink_was_read",
    ),
    "move-right-after-deletion": Mutant(
        _DESCEND,
        "P_IGNORE(BTPageGetOpaque(BufferGetPage(buffer))) ||",
        "",
        _LINKS + "child_is_deleted_after_its_downlink_was_read",
    ),
    "backward-link-check": Mutant(
        _STEP,
        "&& opaque->btpo_next == from",
        "",
        _LINKS + "neighbours_split_before_a_step",
    ),
    "backward-from-deleted": Mutant(
        _STEP,
        "while (P_ISDELETED(opaque_of(buffer)))",
        "while (false)",
        _LINKS + "pages_are_deleted_before_a_step",
    ),
    "inherited-key-range": Mutant(
        _MOVE,
        "stride_search_leaf(reader->bounds->layout, &reader->bounds->ends[SIDE_LOW], page,"
        " page_start(page), page_end(page), page_start(page))",
        "(PagePosition){page_start(page), false, false}",
        _LINKS + "next_leaf_inherits_keys_below_the_scans_start",
    ),
    "lsn-before-hints": Mutant(
        _HINTS,
        "BufferGetLSNAtomic(buffer) == leaf->lsn",
        "true",
        _VACUUM + "address_is_reused_under_an_idle_cursor",
    ),
    "address-before-hints": Mutant(
        _HINTS,
        "if (tuple_has_tids(page_tuple(page, offset), tids, count))",
        "if (true)",
        _VACUUM + "entries_shift_under_a_pinned_cursor",
    ),
    "whole-posting-list-dead": Mutant(
        _HINTS,
        "all_dead &= items[end].dead;",
        "all_dead = items[end].dead;",
        _VACUUM + "a_posting_list_with_one_live_row_is_not_marked",
    ),
    "index-only-pin": Mutant(
        _CALLBACKS,
        "(descriptor->xs_want_itup || scan->reader.counts_rows ||",
        "(scan->reader.counts_rows ||",
        _VACUUM + "vacuum_waits_for_an_index_only_cursor",
    ),
    "unlogged-pin": Mutant(
        _CALLBACKS,
        "|| !RelationNeedsWAL(descriptor->indexRelation)",
        "",
        _VACUUM + "vacuum_waits_for_a_plain_cursor_only_without_wal",
    ),
    "hints-on-standby": Mutant(
        _READ,
        "descriptor->ignore_killed_tuples, !reader->is_scout",
        "true, !reader->is_scout",
        _STALE + "a_standby_ignores_hints_from_the_primary_even_after_promotion",
    ),
    "predicate-lock": Mutant(
        _READ,
        "PredicateLockPage(index, block, descriptor->xs_snapshot);",
        "",
        _SERIALIZABLE + "test_phantom_conflicts",
    ),
    "empty-index-lock": Mutant(
        _MOVE,
        "PredicateLockRelation(reader->descriptor->indexRelation,"
        " reader->descriptor->xs_snapshot);",
        "",
        _SERIALIZABLE + "TestEmptyIndex::test_first_row_conflicts",
    ),
    "empty-index-second-look": Mutant(
        _MOVE,
        "return stride_btree_descend(reader->btree, key, direction, landing);",
        "return false;",
        _SERIALIZABLE + "TestEmptyIndex::test_first_row_comes_before_the_index_is_locked",
    ),
    "test-of-equalities": Mutant(
        _READ,
        "if (!tuple_has_prefix(",
        "if (position.tie_after ? false : !tuple_has_prefix(",
        _DISORDER + "delete_by_primary_key_removes_no_other_row",
    ),
    "test-of-inlined-range": Mutant(
        _FILTER,
        "stride_filter_columns(bounds, bounds->nequal, bounds->nproven, page, selection, 0);",
        "(void) 0;",
        _DISORDER + "any_type_is_tested",
    ),
    "test-of-costly-range": Mutant(
        _CALLBACKS,
        "likely(!scan->reader.defers_range) ||",
        "true ||",
        _DISORDER + "no_row_fails_its_condition_or_comes_twice",
    ),
    "no-leaf-twice": Mutant(
        "src/scan/visited.c",
        "return word != NULL &&",
        "return false &&",
        _DISORDER + "a_descent_that_lands_behind_the_scan",
    ),
    "way-is-clear": Mutant(
        "src/page/order.c",
        "page, from, to) == to)",
        "page, from, to) >= 0)",
        _DISORDER + "a_group_that_was_continued_elsewhere",
    ),
    "climb-lands-on-the-key": Mutant(
        _CLIMB,
        "key_is_right_of_page(layout, climb->key, page, climb->direction)",
        "false",
        "test_race_climb.py::test_the_leaf_just_read_splits_and_so_does_the_root",
    ),
    "group-begins-twice": Mutant(
        _CLIMB,
        "!group_begins_between(climb, page, offset, wanted)",
        "true",
        "test_disorder.py::test_group_that_is_continued_beyond_another",
    ),
    "jump-past-a-beginning": Mutant(
        _CLIMB,
        "to < from && group_begins_at(climb, page, to + 1)",
        "false",
        "test_disorder.py::test_group_whose_second_beginning_is_two_levels_above_the_leaves",
    ),
    "suspended-plan-went-stale": Mutant(
        "src/planner/switches.c",
        "suspension->hashValue != 0 && is_affected(",
        "false && is_affected(",
        "test_switches.py::test_a_plan_that_went_stale_while_suspended_is_redone",
    ),
    "partition-truncated": Mutant(
        "src/partition/late_lock.c",
        "if (updater != UPDATED_BY_US && table != NULL)",
        "if (false)",
        "test_partition_late_locks.py::test_a_reload_fails_with_the_cause",
    ),
    "partition-rows-moved": Mutant(
        "src/partition/late_lock.c",
        "if (!is_ours && has_new_bounds(",
        "if (false && has_new_bounds(",
        "test_partition_late_locks.py::test_a_table_attached_with_its_rows_is_a_conflict",
    ),
    "partition-attached-since": Mutant(
        "src/nodes/lazy_scan/exec/tree.c",
        "if (!stride_oid_set_has(planned, level->oids[i]))",
        "if (planned == NIL)",
        _PARTITIONS + "a_partition_attached_while_the_executor_starts",
    ),
    "partition-index-too-new": Mutant(
        "src/partition/late_index.c",
        "|| !snapshot->takenDuringRecovery",
        "|| true",
        _PARTITIONS + "a_standby_does_not_read_an_index_that_is_newer_than_its_snapshot",
    ),
    "pruned-by-an-old-value": Mutant(
        "src/planner/partitioned/recheck.c",
        "if (!is_outdated(recheck))",
        "if (!is_outdated(recheck) || true)",
        "test_partition_early_pruning.py::test_a_plan_does_not_outlive_its_value",
    ),
    "value-of-excluded-leaves": Mutant(
        "src/planner/partitioned/exclusion.c",
        "!is_excluded(table, leaf, quals);",
        "!is_excluded(table, leaf, quals) || true;",
        "test_partition_early_pruning.py"
        "::test_a_value_is_not_computed_where_stock_rules_out_every_leaf",
    ),
    "map-names-a-detached-partition": Mutant(
        "src/planner/partitioned/pruning_maps.c",
        "!partitions->detached_exist && ",
        "",
        "test_partition_races.py::test_a_partition_moves_before_the_workers_of_a_pruned_plan_start",
    ),
    "map-completed-on-a-standby": Mutant(
        "src/planner/partitioned/pruning_maps.c",
        "if (RecoveryInProgress())",
        "if (false)",
        "test_partition_races.py::test_a_partition_moves_before_a_standbys_workers_start",
    ),
    "remembered-function-replaced": Mutant(
        "src/planner/remembered/statements.c",
        "statement->is_stale |= statement->shape.uses_own_object;",
        "(void) statement;",
        _REMEMBERED + "a_redefined_function_is_followed",
    ),
    "remembered-table-changed": Mutant(
        "src/planner/remembered/statements.c",
        "statement->is_stale |= !OidIsValid(relation) || statement->table == relation;",
        "(void) statement;",
        _REMEMBERED + "a_virtual_column_is_followed",
    ),
    "run-ends-between-keys": Mutant(
        "src/scan/run.c",
        "if (common < ncolumns)",
        "if (common < ncolumns || is_full)",
        _ORDERED + "ties_that_span_leaves",
    ),
    "cut-between-keys": Mutant(
        "src/scan/read_leaf.c",
        "page_tuple(page, cut)) == layout->ncolumns)",
        "page_tuple(page, cut)) < 0)",
        _FIRST_ROWS + "reading_stops_only_between_two_keys",
    ),
    "merged-row-in-doubt": Mutant(
        "src/am/callbacks.c",
        "|| entry.all_visible ||",
        "|| true ||",
        _MERGE + "vacuum_removes_a_row_that_an_index_only_merge_has_saved",
    ),
    "merged-groups-in-order": Mutant(
        "src/scan/merge.c",
        "if (runs != NIL && !follows_group_of(merge, llast(runs)))",
        "if (runs != NIL && !follows_group_of(merge, llast(runs)) && false)",
        _DISORDER + "a_merge_takes_no_group_twice",
    ),
    "merge-within-work-mem": Mutant(
        "src/scan/merge.c",
        "if (space > merge->room)",
        "if (false)",
        _GUARD + "a_hundred_thousand_groups",
    ),
    "offset-counts-visible-rows": Mutant(
        "src/nodes/ordered/node.c",
        "return index_fetch_heap(scan, scratch);",
        "return true;",
        _ORDERED + "counts_only_visible_rows",
    ),
    "offset-predicate-lock": Mutant(
        "src/nodes/ordered/node.c",
        "PredicateLockPage(scan->heapRelation,",
        "if (false) PredicateLockPage(scan->heapRelation,",
        _MERGE + "serializable",
    ),
    "nulls-in-a-pass-of-their-own": Mutant(
        "src/nodes/ordered/shape.c",
        "bool is_nullable = stride_column_may_be_null(root, index, next);",
        "bool is_nullable = false;",
        _ORDERED + "moves_nulls",
    ),
    "ties-of-a-rank": Mutant(
        "src/nodes/distinct/shape.c",
        "if (!is_whole && shape.counting == COUNT_ROWS)",
        "if (false)",
        _FIRST_ROWS + "reads_the_first_rows_of_each_group",
    ),
    "nulls-before-a-maximum": Mutant(
        "src/nodes/distinct/node.c",
        "bool is_null = nulls_apart &&",
        "bool is_null = false && nulls_apart &&",
        _FIRST_ROWS + "reads_the_first_rows_of_each_group",
    ),
    "joined-columns-in-the-prefix": Mutant(
        "src/nodes/distinct/keys.c",
        "keys->group = list_concat(keys->group, joined);",
        "",
        _FIRST_ROWS + "leaves_no_group_early",
    ),
    "keyset-values-may-differ": Mutant(
        "src/planner/keyset.c",
        "if (equal(limit->value, other->value))",
        "if (true)",
        "test_keyset.py::test_parameters_that_may_differ",
    ),
    "ties-already-delivered": Mutant(
        "src/nodes/common/delivered.c",
        "return strike_off_tie(delivered, row) ||",
        "return (strike_off_tie(delivered, row) && false) ||",
        _GUARD + "takes_over_among_ties",
    ),
    "stale-hashed-sub-select": Mutant(
        "src/nodes/common/repeatable.c",
        "if (may_keep_stale_hash(root))",
        "if (may_keep_stale_hash(root) && false)",
        _GUARD + "partitions_do_not_take_turns_at_a_correlated_hashed_sub_select",
    ),
    "bound-in-another-time-zone": Mutant(
        "src/planner/comparison.h",
        "op_volatile(opno) == PROVOLATILE_IMMUTABLE",
        "op_volatile(opno) != PROVOLATILE_VOLATILE",
        "test_keyset.py::test_local_times_that_the_zone_skips",
    ),
    "aggregate-of-some-rows": Mutant(
        "src/nodes/common/index_parent.c",
        "if (guard->aggregate != NULL)",
        "if (false)",
        _GUARD + "stock_takes_over",
    ),
    "values-have-changed": Mutant(
        "src/nodes/common/guard.c",
        "if (state->nmarked > nmarked)",
        "if (state->nmarked > nmarked && false)",
        _FIRST_ROWS + "values_change_between_rescans",
    ),
    "rows-wanted-by-limit": Mutant(
        _DEMAND,
        "if (!limit->noCount)",
        "if (false)",
        _AHEAD + "no_node_reads_a_row_more_than_in_stock",
    ),
    "rows-wanted-by-cursor": Mutant(
        _DEMAND,
        "call->count == 0 ||",
        "true ||",
        _AHEAD + "a_cursor_reads_only_what_is_fetched",
    ),
    "rows-wanted-with-many-matches": Mutant(
        _DEMAND,
        "|| !stops_at_first_match(join))",
        ")",
        _AHEAD + "a_join_that_may_be_left_at_any_row_reads_none_ahead",
    ),
    "rows-wanted-by-a-join-above": Mutant(
        _DEMAND,
        "demand != NULL ? demand->rows_held : 0",
        "demand != NULL ? 0 : 0",
        _AHEAD + "no_node_reads_a_row_more_than_in_stock",
    ),
    "rows-wanted-by-hash-join": Mutant(
        _DEMAND,
        "((HashJoinState *) parent)->hj_HashTable == NULL",
        "false",
        _AHEAD + "a_hash_join_looks_at_one_row_before_it_finds_its_table_empty",
    ),
    "rows-wanted-by-window": Mutant(
        _DEMAND,
        "((WindowAggState *) parent)->runcondition != NULL",
        "false",
        _AHEAD + "a_join_that_may_be_left_at_any_row_reads_none_ahead",
    ),
    "function-that-can-fail": Mutant(
        _HARMLESS,
        "return !get_func_leakproof(function);",
        "return false;",
        _AHEAD + "the_first_error_is_stocks",
    ),
    "function-of-a-user": Mutant(
        _HARMLESS,
        "function >= FirstGenbkiObjectId ||",
        "",
        _AHEAD + "effects_come_in_stocks_order",
    ),
    "operand-not-yet-computed": Mutant(
        "src/executor/harmless_plan.c",
        "node_may_harm(children[i], false, review)",
        "node_may_harm(children[i], true, review)",
        _AHEAD + "the_first_error_is_stocks",
    ),
    "sub-select-not-yet-run": Mutant(
        _HARMLESS,
        "review->estate->es_param_exec_vals[id].execPlan != NULL",
        "false",
        _AHEAD + "the_first_error_is_stocks",
    ),
    "conflicting-collations": Mutant(
        _HARMLESS,
        "!OidIsValid(collation) &&",
        "false &&",
        _AHEAD + "the_first_error_is_stocks",
    ),
    "setting-between-rows": Mutant(
        "src/executor/call.c",
        "may_have_effect(node->plan->targetlist) ||",
        "",
        _AHEAD + "a_setting_that_changes_between_rows",
    ),
    "system-column-read-ahead": Mutant(
        _HARMLESS,
        "((Var *) node)->varattno < 0 &&",
        "false &&",
        _AHEAD + "a_system_column_that_the_statement_changes",
    ),
    "key-from-inner-sub-select": Mutant(
        _KEYS,
        "inner->initPlan != NIL",
        "false",
        _JOINS + "a_key_from_a_sub_select_of_the_inner_side",
    ),
    "key-of-an-earlier-rescan": Mutant(
        _KEYS,
        "!bms_is_subset(inner->chgParam, keys->join_params)",
        "false",
        _JOINS + "a_key_that_was_computed_from_a_row_above",
    ),
    "answer-with-other-conditions": Mutant(
        _KEYS,
        "shape->is_exact &= shape->ncolumns == scan->nkeys;",
        "",
        _JOINS + "join",
    ),
    "answer-for-stocks-function": Mutant(
        _KEYS,
        "node->ExecProcNodeReal != stride_next_index_only_row",
        "false",
        _EXECUTOR + "an_index_of_names_is_not_read_ahead",
    ),
    "answer-under-serializable": Mutant(
        _PROBES,
        "descriptor->xs_want_itup && IsolationIsSerializable()",
        "false",
        _EXECUTOR + "a_row_is_deleted_between_a_round_and_its_join_under_serializable",
    ),
    "answer-without-wal": Mutant(
        _PROBES,
        "RelationNeedsWAL(descriptor->indexRelation) &&",
        "",
        _EXECUTOR + "a_row_address_is_reused_before_the_hints",
    ),
    "answer-on-several-leaves": Mutant(
        _PROBES,
        "if (answer->batch.leaf.more[far_side(answer->batch.leaf.direction)])",
        "if (false)",
        _EXECUTOR + "an_answer_goes_on_to_leaves_that_have_split",
    ),
    "toasted-key": Mutant(
        _PROBES,
        "return NO_PROBE;",
        "value = PointerGetDatum(PG_DETOAST_DATUM(value));",
        _JOINS + "a_toasted_key_is_not_held",
    ),
    "predicate-lock-of-an-answer": Mutant(
        _READ,
        "PredicateLockPage(descriptor->indexRelation, block, descriptor->xs_snapshot);",
        "",
        _AHEAD + "predicate_locks_are_stocks",
    ),
    "map-without-a-pin": Mutant(
        "src/scan/reader.h",
        "if (!BufferIsValid(batch->leaf.buffer))",
        "if (false)",
        _EXECUTOR + "vacuum_passes_a_round_that_is_yet_to_be_joined",
    ),
    "call-that-has-failed": Mutant(
        "src/hooks.c",
        "PG_FINALLY(); { stride_executor_call = outer_call; } PG_END_TRY();",
        "PG_FINALLY(); {} PG_END_TRY(); stride_executor_call = outer_call;",
        _JOINS + "a_join_that_runs_after_its_statement_and_after_an_error",
    ),
    "pruning-of-a-pinned-page": Mutant(
        "src/scan/row_page.c",
        "heap_page_prune_opt(table, recent);",
        "",
        "test_scan_effects.py::test_batched_probes_prune_the_heap",
    ),
    "fused-row-is-all-visible": Mutant(
        _ALIKE,
        "if (!block_is_all_visible(&reader->map, descriptor->heapRelation, block))",
        "if (false)",
        _FUSED + "rows_on_changed_pages_are_checked_one_by_one",
    ),
    "fused-row-is-in-the-group": Mutant(
        _ALIKE,
        "prefix->tuple != NULL &&",
        "false &&",
        _FUSED + "groups",
    ),
    "predicate-lock-of-fused-rows": Mutant(
        _ALIKE,
        "&& !IsolationIsSerializable()",
        "",
        _FUSED + "predicate_locks_are_stocks",
    ),
    "fused-group-has-spilled": Mutant(
        "src/executor/fused_scan.c",
        "if (states == NULL)",
        "if (false)",
        _FUSED + "hashed_groups_that_spill",
    ),
    "fused-scan-has-no-filter": Mutant(
        "src/executor/fused_scan.c",
        "|| input->qual != NULL",
        "",
        _FUSED + "other_aggregates_take_each_row",
    ),
    "sum-of-a-leaf-overflows": Mutant(
        "src/executor/fold.c",
        "!pg_mul_s64_overflow(totals.high_halves, INT64CONST(1) << HALF_BITS, &sum)",
        "(sum = totals.high_halves << HALF_BITS, true)",
        _FUSED + "aggregates",
    ),
    "parallel-layout": Mutant(
        "src/am/parallel.c",
        "area->layout == OUR_LAYOUT ? area : NULL",
        "area",
        _PARALLEL + "only_the_workers_have_the_library",
    ),
    "parallel-rescan": Mutant(
        "src/am/parallel.c",
        "if (area != NULL) restart_area(area);",
        "(void) area;",
        _PARALLEL + "rescans",
    ),
    "parallel-descent-lands-behind": Mutant(
        _MOVE,
        "reader->tracks_visits && reader->shared != NULL",
        "false",
        _PARALLEL + "an_order_that_can_change",
    ),
    "parallel-target-within-the-ends": Mutant(
        _READ,
        "last_tuple(page, direction)) == ScanDirectionIsForward(direction)",
        "last_tuple(page, direction)) == 2 * direction",
        _EXECUTOR + "new_keys_before_the_scans_start_do_not_end_it",
    ),
    "local-time-between-rows": Mutant(
        _HARMLESS,
        "IsA(node, SQLValueFunction) &&",
        "false &&",
        _AHEAD + "a_time_zone_that_changes_between_rows",
    ),
    "rows-wanted-by-two-readers": Mutant(
        _DEMAND,
        "if (reader != NULL) return NULL;",
        "",
        _AHEAD + "a_join_that_may_be_left_at_any_row_reads_none_ahead",
    ),
    "users-code-between-rows": Mutant(
        "src/executor/call.c",
        "function >= FirstGenbkiObjectId ||",
        "",
        _AHEAD + "a_setting_that_a_users_code_changes",
    ),
    "users-domain-in-a-key": Mutant(
        "src/executor/call.c",
        "exprType(node) >= FirstGenbkiObjectId ||",
        "",
        _AHEAD + "a_key_that_runs_a_users_code_is_computed_once",
    ),
    "row-lock-between-rows": Mutant(
        "src/executor/call.c",
        "case T_LockRows:",
        "",
        _AHEAD + "locking_a_row_changes_what_a_stable_function_gives",
    ),
    "recheck-of-another-index": Mutant(
        "src/executor/harmless_plan.c",
        "((IndexScanState *) node)->iss_RelationDesc->rd_rel->relam != BTREE_AM_OID ||",
        "",
        _AHEAD + "an_index_whose_rows_are_checked_again",
    ),
    "order-of-hashed-groups": Mutant(
        "src/executor/fused_scan.c",
        "is_new_group ? NULL :",
        "is_new_group && false ? NULL :",
        _FUSED + "hashed_groups_come_in_stocks_order",
    ),
}
