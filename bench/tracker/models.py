"""The tables of app/saas.sql."""

from django.db import models


class Unmanaged(models.Model):
    class Meta:
        abstract = True
        managed = False


class Tenant(Unmanaged):
    id = models.UUIDField(primary_key=True)
    slug = models.CharField(max_length=50)
    plan = models.CharField(max_length=20)

    class Meta(Unmanaged.Meta):
        db_table = "tenant"


class User(Unmanaged):
    id = models.UUIDField(primary_key=True)
    tenant = models.ForeignKey(Tenant, models.DO_NOTHING)
    email = models.TextField()
    username = models.CharField(max_length=150)
    is_active = models.BooleanField()
    date_joined = models.DateTimeField()

    class Meta(Unmanaged.Meta):
        db_table = "app_user"


class Project(Unmanaged):
    id = models.UUIDField(primary_key=True)
    tenant = models.ForeignKey(Tenant, models.DO_NOTHING)
    name = models.CharField(max_length=100)

    class Meta(Unmanaged.Meta):
        db_table = "project"


class Issue(Unmanaged):
    id = models.UUIDField(primary_key=True)
    tenant = models.ForeignKey(Tenant, models.DO_NOTHING)
    project = models.ForeignKey(Project, models.DO_NOTHING)
    author = models.ForeignKey(User, models.DO_NOTHING)
    status = models.CharField(max_length=20)
    priority = models.SmallIntegerField()
    title = models.CharField(max_length=200)
    created_at = models.DateTimeField()
    deleted_at = models.DateTimeField(null=True)

    class Meta(Unmanaged.Meta):
        db_table = "issue"


class Comment(Unmanaged):
    id = models.BigAutoField(primary_key=True)
    issue = models.ForeignKey(Issue, models.DO_NOTHING)
    author = models.ForeignKey(User, models.DO_NOTHING)
    created_at = models.DateTimeField()
    body = models.TextField()

    class Meta(Unmanaged.Meta):
        db_table = "comment"


class Follow(Unmanaged):
    id = models.BigAutoField(primary_key=True)
    follower = models.ForeignKey(User, models.DO_NOTHING, related_name="+")
    followee = models.ForeignKey(User, models.DO_NOTHING, related_name="+")

    class Meta(Unmanaged.Meta):
        db_table = "follow"


class Job(Unmanaged):
    id = models.BigAutoField(primary_key=True)
    queue = models.CharField(max_length=30)
    state = models.CharField(max_length=10)
    priority = models.SmallIntegerField()
    run_at = models.DateTimeField()
    args = models.JSONField()

    class Meta(Unmanaged.Meta):
        db_table = "job"
