"""A function for each statement of app/queries.sql whose source is Django, by the same name.

It takes the values of $1 to $n, and returns a queryset or a list.
"""

from typing import Any

from django.db.models import Count, Exists, F, Max, OuterRef, Q, Subquery, Window
from django.db.models.functions import RowNumber

from bench.tracker.models import Comment, Follow, Issue, Job, Project, User

_LIVE = Issue.objects.filter(deleted_at=None)
_NEWEST = ("-created_at", "-id")
_PAGE = 25


def get_by_pk(issue: str) -> Any:
    return [Issue.objects.get(pk=issue)]


def select_related(issue: str) -> Any:
    return [Issue.objects.select_related("tenant", "project", "author").get(pk=issue)]


def login_citext(email: str) -> Any:
    return [User.objects.get(email=email)]


def prefix_like(pattern: str) -> Any:
    return User.objects.filter(username__startswith=pattern.rstrip("%")).order_by("username")[:10]


def list_page(project: str) -> Any:
    return _LIVE.filter(project=project).select_related("author").order_by(*_NEWEST)[:_PAGE]


def prefetch_related(*issues: str) -> Any:
    return Comment.objects.filter(issue__in=issues)


def cursor_or(project: str, time: str, issue: str) -> Any:
    after = Q(created_at__lt=time) | Q(created_at=time, id__lt=issue)
    return _LIVE.filter(after, project=project).order_by(*_NEWEST)[:_PAGE]


def deep_offset(project: str) -> Any:
    return _LIVE.filter(project=project).order_by(*_NEWEST)[20_000 : 20_000 + _PAGE]


def feed_in(*authors: str) -> Any:
    return Comment.objects.filter(author__in=authors).order_by("-created_at")[:20]


def feed_join(user: str) -> Any:
    followed = Follow.objects.filter(follower=user).values("followee")
    return Comment.objects.filter(author__in=followed).order_by("-created_at")[:20]


def status_in_page(tenant: str) -> Any:
    issues = _LIVE.filter(tenant=tenant, status__in=["open", "review", "done"])
    return issues.order_by("-created_at")[:_PAGE]


def tenant_newest(tenant: str) -> Any:
    return _LIVE.filter(tenant=tenant).order_by("-created_at")[:_PAGE]


def tenant_since(tenant: str, time: str) -> Any:
    return Issue.objects.filter(tenant=tenant, created_at__gte=time)


def group_max() -> Any:
    return Comment.objects.values("author").annotate(last=Max("created_at"))


def group_max_in(*authors: str) -> Any:
    return group_max().filter(author__in=authors)


def distinct_on() -> Any:
    return Comment.objects.order_by("author_id", "-created_at").distinct("author_id")


def distinct_on_in(*authors: str) -> Any:
    return distinct_on().filter(author__in=authors)


def distinct_on_join(tenant: str) -> Any:
    return distinct_on().filter(author__tenant=tenant).select_related("author")


def window_top3(*authors: str) -> Any:
    number = Window(RowNumber(), partition_by=F("author"), order_by="-created_at")
    return Comment.objects.filter(author__in=authors).annotate(rn=number).filter(rn__lte=3)


def subquery_latest(tenant: str) -> Any:
    newest = _LIVE.filter(project=OuterRef("pk")).order_by("-created_at").values("title")[:1]
    return Project.objects.filter(tenant=tenant).annotate(last=Subquery(newest))


def count_live(tenant: str) -> Any:
    return [_LIVE.filter(tenant=tenant).count()]


def count_by_status(tenant: str) -> Any:
    return Issue.objects.filter(tenant=tenant).values("status").annotate(n=Count("*"))


def count_all() -> Any:
    return [Issue.objects.count()]


def exists(project: str) -> Any:
    return [1] if _LIVE.filter(project=project, status="open").exists() else []


def exists_subquery(tenant: str) -> Any:
    return User.objects.filter(Exists(Comment.objects.filter(author=OuterRef("pk"))), tenant=tenant)


def distinct_dropdown(tenant: str) -> Any:
    return Issue.objects.filter(tenant=tenant).values("status").distinct()


def distinct_join(tenant: str) -> Any:
    return Project.objects.filter(
        tenant=tenant, issue__deleted_at=None, issue__isnull=False
    ).distinct()


def annotate_count(project: str) -> Any:
    issues = _LIVE.filter(project=project).annotate(n=Count("comment"))
    return issues.order_by("-created_at")[:_PAGE]


def report_join(tenant: str) -> Any:
    comments = Comment.objects.filter(issue__tenant=tenant)
    return comments.values("issue__status").annotate(n=Count("id"))


def job_claim(queue: str) -> Any:
    return _claim(queue=queue)


def job_claim_queues() -> Any:
    return _claim(queue__in=["mail", "default"])


def update_by_pk(issue: str) -> Any:
    return [Issue.objects.filter(pk=issue).update(priority=1, title="x")]


def _claim(**queues: object) -> Any:
    ready = Job.objects.select_for_update(skip_locked=True).filter(state="ready", **queues)
    return ready.order_by("priority", "run_at")[:1]
