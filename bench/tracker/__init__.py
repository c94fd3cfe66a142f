"""The issue tracker of app/saas.sql in Django. It runs in requirements-django.txt's environment."""
