"""A mix of requests through Django.

Django's ORM sends the application's statements, other than those on events and the inserts, as the
requests of an issue tracker. [The weights](../bench/workloads/django.py) are our assumption, not a
measurement of real traffic: 86% of requests are lookups, first pages, polls and edits, and 0.3%
are reports. A time is the mean for one request. Wall time includes the ORM's work, but no web
server, view or template.
"""

from bench.request_mix import Kind, RequestMix
from bench.workload import DEFAULT_PLANNER
from bench.workloads import app

BY_REQUEST = True

# Of 1,000 requests. They were fixed before the mix first ran; do not tune them to a result.
KINDS = [
    # An issue's page, the API, a project's list, an edit, autocomplete, polling and signing in.
    Kind(300, ["select_related", "prefetch_related"]),
    Kind(200, ["get_by_pk"]),
    Kind(150, ["list_page", "exists"]),
    Kind(70, ["get_by_pk", "update_by_pk"]),
    Kind(70, ["prefix_like"]),
    Kind(40, ["tenant_since"]),
    Kind(30, ["login_citext"]),
    # Background workers.
    Kind(40, ["job_claim"]),
    Kind(5, ["job_claim_queues"]),
    # A filtered list, a board, the home page, later pages and feeds.
    Kind(20, ["status_in_page", "count_live", "distinct_dropdown"]),
    Kind(15, ["annotate_count"]),
    Kind(15, ["tenant_newest", "subquery_latest"]),
    Kind(15, ["cursor_or"]),
    Kind(2, ["deep_offset"]),
    Kind(10, ["feed_join"]),
    Kind(5, ["feed_in"]),
    # A dashboard, the team's page and a digest.
    Kind(5, ["count_by_status", "distinct_join"]),
    Kind(3, ["exists_subquery", "group_max_in", "distinct_on_in"]),
    Kind(2, ["window_top3", "distinct_on_join"]),
    # Reports.
    Kind(1, ["report_join"]),
    Kind(1, ["count_all"]),
    Kind(1, ["group_max", "distinct_on"]),
]

STATEMENTS = {name: next(app.statements(name)) for kind in KINDS for name in kind.names}

WORKLOADS = [
    RequestMix(
        name=name,
        title=f"Django requests with {binding}, in wall time",
        dataset=app.SAAS,
        kinds=KINDS,
        statements=STATEMENTS,
        prepared=prepared,
        settings=DEFAULT_PLANNER,
    )
    for name, binding, prepared in [
        ("django-mix", "client-side binding (the default)", False),
        ("django-mix-prepared", "server-side prepared statements", True),
    ]
]
