"""The mutants of our own insertion into B-trees, and of read-ahead for COPY."""

from tools.mutants.mutant import Mutant

_CALLBACK = "src/am/insert.c"
_COPY = "src/prefetch/copy.c"
_DESCEND = "src/btree/descend.c"
_INSERT = "src/btree/insert.c"

_AHEAD = "test_copy_read_ahead.py::test_"
_HISTORIES = "test_insert_histories.py::test_"
_RACES = "test_insert_races.py::test_"
_RECOVERY = "test_insert_recovery.py::test_"
_REFUSALS = "test_insert_refusals.py::test_"

MUTANTS = {
    "insert-version-4": Mutant(
        _CALLBACK,
        "stride_index_fallback(index) == FALLBACK_NONE",
        "true",
        _REFUSALS + "a_version_3_index",
    ),
    "insert-known-disorder": Mutant(
        _CALLBACK,
        "stride_known_disorder(&inserter->btree.layout, ncolumns) == FALLBACK_NONE",
        "true",
        _REFUSALS + "an_index_whose_collation_has_changed",
    ),
    "insert-sampled-order": Mutant(
        _INSERT,
        "if (unlikely(watch != NULL))",
        "if (false)",
        _REFUSALS + "an_index_whose_collation_has_changed",
    ),
    "insert-exclusive-lock": Mutant(
        _DESCEND,
        "descent->to_write ? BT_WRITE : BT_READ",
        "BT_READ",
        _RACES + "the_position_moves_within_the_leaf",
    ),
    "insert-live-after-trade": Mutant(
        _DESCEND,
        "BT_WRITE); if (page_is_live(page, 0))",
        "BT_WRITE); if (true)",
        _RACES + "the_pinned_leaf_is_deleted",
    ),
    # Stock's comparison refuses the stale position, so only the counters show this one.
    "insert-search-after-trade": Mutant(
        _DESCEND,
        "landing->position = search_from_rank(descent, page, rank);",
        "",
        _RACES + "the_position_moves_within_the_leaf",
    ),
    "insert-live-leaf": Mutant(
        _DESCEND,
        "if (likely(page_is_live(page, 0)))",
        "if (descent->to_write || page_is_live(page, 0))",
        _RACES + "the_cached_leaf_is_deleted",
    ),
    "insert-distrusts-cached-lsn": Mutant(
        _DESCEND,
        "if (unlikely(descent->to_write))",
        "if (false)",
        _REFUSALS + "an_orphan_gets_no_entry_though_the_cache_vouches_for_it",
    ),
    "insert-linked-leaf": Mutant(
        _DESCEND,
        "|| sibling_links_back(index, buffer, descent->next_info);",
        "|| true;",
        _REFUSALS + "an_orphan_gets_no_entry_though_the_cache_vouches_for_it",
    ),
    "insert-incomplete-split": Mutant(
        _INSERT,
        "!P_INCOMPLETE_SPLIT(BTPageGetOpaque(page))",
        "true",
        _REFUSALS + "an_interrupted_split_is_finished_first",
    ),
    "insert-order-of-addresses": Mutant(
        _INSERT,
        "return _bt_compare(index, key, page, position - 1) > 0;",
        "return true;",
        _HISTORIES + "index_option[no-deduplication]",
    ),
    "insert-start-of-leaf": Mutant(
        _INSERT,
        "return P_LEFTMOST(BTPageGetOpaque(page));",
        "return true;",
        _HISTORIES + "index_option[no-deduplication]",
    ),
    "insert-high-key": Mutant(
        _INSERT,
        "_bt_compare(index, key, page, P_HIKEY) < 0",
        "_bt_compare(index, key, page, P_HIKEY) <= 0",
        _REFUSALS + "a_duplicate_is_refused_when_only_the_high_key_shows_it",
    ),
    "insert-posting-list-before": Mutant(
        _INSERT,
        "_bt_compare(index, key, page, position - 1) > 0",
        "_bt_compare(index, key, page, position - 1) >= 0",
        _HISTORIES + "index_option[posting-lists]",
    ),
    "insert-posting-list-behind": Mutant(
        _INSERT,
        "_bt_compare(index, key, page, position) < 0",
        "_bt_compare(index, key, page, position) <= 0",
        _HISTORIES + "index_option[posting-lists]",
    ),
    "insert-equal-unique-key": Mutant(
        _INSERT,
        "stock_key->scantid = NULL;",
        "(void) 0;",
        _REFUSALS + "a_duplicate_is_refused_wherever_its_row_lies",
    ),
    "insert-unique-nulls": Mutant(
        _CALLBACK,
        "|| has_null_key(index, tuple)",
        "",
        _REFUSALS + "a_unique_index_leaves_nulls_dead_keys_and_unchanged_keys_to_stock",
    ),
    # Both would meet an equal key and be refused, so only the vain attempts show these two.
    "insert-unchanged-unique-key": Mutant(
        _CALLBACK,
        "key_is_unchanged || has_null_key",
        "has_null_key",
        _REFUSALS + "what_is_bound_to_fail_is_not_attempted[unchanged-keys]",
    ),
    "insert-recheck": Mutant(
        _CALLBACK,
        "check == UNIQUE_CHECK_EXISTING ||",
        "",
        _REFUSALS + "what_is_bound_to_fail_is_not_attempted[five-rechecks]",
    ),
    "insert-known-unique": Mutant(
        _CALLBACK,
        "pfree(tuple); return is_unique;",
        "pfree(tuple); return is_unique && !inserted;",
        _REFUSALS + "a_deferred_constraint_rechecks_only_possible_duplicates",
    ),
    "insert-free-space": Mutant(
        _INSERT,
        "size <= PageGetFreeSpace(page)",
        "true",
        _RACES + "the_leaf_fills",
    ),
    "insert-largest-tuple": Mutant(
        _INSERT,
        "size <= largest_leaf_tuple(page)",
        "true",
        _REFUSALS + "the_largest_tuple_and_the_next",
    ),
    "insert-unchanged-key-hint": Mutant(
        _CALLBACK,
        "_bt_doinsert(index, tuple, check, key_is_unchanged, table)",
        "_bt_doinsert(index, tuple, check, false, table)",
        _REFUSALS + "a_full_leaf_loses_old_versions_rather_than_split",
    ),
    "insert-serializable": Mutant(
        _INSERT,
        "CheckForSerializableConflictIn(index, NULL, BufferGetBlockNumber(buffer));",
        "",
        _RACES + "serializable_inserts_into_gaps_that_were_read",
    ),
    "insert-dirty-buffer": Mutant(
        _INSERT,
        "MarkBufferDirty(buffer);",
        "",
        _RECOVERY + "an_unlogged_index_outlasts_a_shutdown",
    ),
    "insert-wal-record": Mutant(
        _INSERT,
        "if (RelationNeedsWAL(index))",
        "if (false)",
        _RECOVERY + "recovery_without_the_library_restores_the_pages",
    ),
    "insert-wal-only-if-needed": Mutant(
        _INSERT,
        "if (RelationNeedsWAL(index))",
        "if (true)",
        _HISTORIES + "an_unlogged_index_gets_no_wal",
    ),
    "insert-page-lsn": Mutant(
        _INSERT,
        "PageSetLSN(BufferGetPage(buffer), end);",
        "",
        _RECOVERY + "a_leaf_bears_the_position_of_its_last_record",
    ),
    "insert-superuser-only": Mutant(
        "src/base/settings.c",
        "&stride_enable_insert, false, PGC_SUSET",
        "&stride_enable_insert, false, PGC_USERSET",
        "test_insert_settings.py::test_only_a_superuser_switches_it_on",
    ),
    "insert-frees-key": Mutant(
        _INSERT,
        "pfree(stock_key);",
        "",
        "test_insert_memory.py::test_memory_is_flat_over_a_copy",
    ),
    "copy-reaches-without-lock": Mutant(
        "src/writes/tables.c",
        "relation_close(table, AccessShareLock);",
        "relation_close(table, NoLock);",
        "test_insert_statements.py::test_the_locks_are_stocks",
    ),
    "copy-expression": Mutant(
        _COPY,
        "index->rd_index->indkey.values[count] > 0",
        "true",
        _AHEAD + "no_expression_is_evaluated_ahead",
    ),
    "copy-predicate": Mutant(
        _COPY,
        "heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL)",
        "true",
        _AHEAD + "no_expression_is_evaluated_ahead",
    ),
    "copy-toasted-key": Mutant(
        "src/prefetch/coming_keys.c",
        "!varlena_is_plain(DatumGetPointer(datum))",
        "false",
        _AHEAD + "no_key_is_fetched_from_the_toast_table",
    ),
}
