"""The summary of the application's statements, and the lists that name some of them."""

from collections import Counter

from bench import demo, page, summary
from bench.report import Run
from bench.workload import Result
from bench.workloads import app, django

NAMES = [name for name in app.BLOCKS if not name.endswith("__rw")]


def results(unprepared, prepared=5.0, **ratios):
    def result(workload):
        usual = prepared if workload.prepared else unprepared
        ratio = ratios.get(workload.name.removeprefix("app-"), usual)
        return Result(workload.name, "", "ms", ratio, 1, ratio, ratio, ratio, 5, None, True, True)

    return [result(workload) for workload in app.WORKLOADS]


def test_each_protocol_has_its_row_and_misses_are_marked():
    count = len(NAMES)
    unprepared, prepared = summary.rows(results(1.0, feed_in=2.0 ** (count + 1), upsert=0.5))
    assert unprepared == [
        f"{count} unprepared",
        "2.00×, missed",
        "1.00×",
        f"1 ({1 / count:.0%}), missed",
        "0.50× (`app-upsert`), missed",
    ]
    assert prepared[:4] == [f"{count} prepared", "5.00×", "5.00×", f"{count} (100%)"]
    assert "missed" not in prepared[4]


def test_a_result_that_is_invalid_or_a_rival_does_not_count():
    for field, value in [("rows_match", False), ("kind", "rival")]:
        measured = results(2.0)
        setattr(measured[0], field, value)
        assert summary.rows(measured) == []


def test_the_page_sums_up_only_the_majors_that_have_every_result():
    whole = Run(18, "PostgreSQL 18.1", "", "1", results(2.0))
    partial = Run(15, "PostgreSQL 15.1", "", "1", results(2.0)[1:])
    text = page.render([whole, partial])
    assert f"| 18 | {len(NAMES)} unprepared | 2.00×, missed |" in text
    assert f"| 15 | {len(NAMES)}" not in text
    assert summary.CAVEAT in text
    assert summary.CAVEAT not in page.render([partial])


def test_every_statement_has_a_description_of_its_own():
    assert len({app.header(name, "about") for name in NAMES} - {None}) == len(NAMES)


def test_the_demo_names_what_exists():
    assert demo.GAINS_NOTHING in demo.STATEMENTS
    assert set(demo.STATEMENTS) <= set(NAMES)


def test_the_mix_has_every_django_statement_as_often_as_its_weights_say():
    assert set(django.STATEMENTS) == {n for n in NAMES if app.header(n, "source") == "django"}
    mix = django.WORKLOADS[0]
    values = {name: [["1"], ["2"]] for name in django.STATEMENTS}
    requests = mix.requests(values, 1)
    assert len(requests) == 1000
    assert requests == mix.requests(values, 1) != mix.requests(values, 2)
    counts = Counter(tuple(name for name, _ in request.calls) for request in requests)
    assert counts == {tuple(kind.names): kind.weight for kind in django.KINDS}
