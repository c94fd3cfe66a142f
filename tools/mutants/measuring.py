"""The checks of comparing and tracking, the edits that remove them, and the tests that fail."""

from tools.mutants.mutant import Mutant

_RUN = "src/sql/compare_run.c"
_TIMING = "src/tracking/timing.c"

_COMPARE = "test_compare_params.py::test_"
_CONTROL = "test_control_group.py::test_"
_TRACKING = "test_tracking.py::test_"

MUTANTS = {
    "compare-drops-its-plans": Mutant(
        "src/sql/compare.c",
        "trial->contenders[i].source != NULL",
        "false",
        _COMPARE + "prepared_leaves_no_plan_or_lock",
    ),
    "compare-rolls-back": Mutant(
        _RUN,
        "RollbackAndReleaseCurrentSubTransaction();",
        "if (error) RollbackAndReleaseCurrentSubTransaction(); "
        "else ReleaseCurrentSubTransaction();",
        _COMPARE + "callers_work_survives_and_rows_are_unlocked",
    ),
    "compare-in-control-group": Mutant(
        _RUN,
        'set_for_run("pg_stride.in_control_group", false);',
        "",
        _CONTROL + "compare_still_has_two_sides",
    ),
    "control-survives-discard": Mutant(
        "src/tracking/control_group.c",
        "PGC_S_OVERRIDE",
        "PGC_S_SESSION",
        _CONTROL + "a_member_stays",
    ),
    "tracking-hides-query-ids": Mutant(
        "src/sql/statements_view.c",
        "!listing->sees_all &&",
        "false &&",
        _TRACKING + "who_sees_which_statement_it_is",
    ),
    "tracking-after-an-error": Mutant(
        _TIMING,
        "&& current.message == GetCurrentStatementStartTimestamp()",
        "",
        _TRACKING + "failed_call_leaves_nothing",
    ),
    "tracking-neighbours-time": Mutant(
        _TIMING,
        "Max(GetCurrentStatementStartTimestamp(), last_end)",
        "GetCurrentStatementStartTimestamp()",
        _TRACKING + "neighbours_keep_their_own_times_and_features",
    ),
    "marks-under-explain": Mutant(
        "src/hooks.c",
        "invalItems != NIL && !(eflags & EXEC_FLAG_EXPLAIN_ONLY)",
        "invalItems != NIL",
        "test_features.py::test_plain_explain_counts_nothing",
    ),
}
