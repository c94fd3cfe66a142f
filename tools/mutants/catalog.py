"""Each safety check, the edit that removes it, and the test that must then fail."""

import re
from dataclasses import dataclass
from pathlib import Path

from tools.system import HarnessError


@dataclass(frozen=True)
class Mutant:
    file: str
    # Any run of white space here matches any other, so that reformatting does not matter.
    check: str
    replacement: str
    test: str

    def apply_to(self, checkout: Path) -> str:
        """Return the file's text without the check."""
        pattern = r"\s+".join(map(re.escape, self.check.split()))
        text, count = re.subn(pattern, self.replacement, (checkout / self.file).read_text())
        if count != 1:
            raise HarnessError(
                f'{self.file} has "{self.check}" {count} times, not once: update {__file__}'
            )
        return text


_DESCEND = "src/btree/descend.c"
_PAGE = "src/page/page.h"
_STEP = "src/btree/step.c"
_READ = "src/scan/read_leaf.c"
_MOVE = "src/scan/move.c"
_HINTS = "src/scan/hints.c"
_CALLBACKS = "src/am/callbacks.c"
_CLIMB = "src/btree/climb.c"
_FILTER = "src/bounds/filter.c"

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
        "!sibling_links_back(index, buffer, next_info)",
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
        "all_dead = batch->items[end].dead;",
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
        "|| !RelationNeedsWAL(index)",
        "",
        _VACUUM + "vacuum_waits_for_a_plain_cursor_only_without_wal",
    ),
    "hints-on-standby": Mutant(
        _READ,
        "&selection, descriptor->ignore_killed_tuples",
        "&selection, true",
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
}
