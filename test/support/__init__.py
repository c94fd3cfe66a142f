"""What the tests share, one module a job. docs/contributing.md lists them."""

import pkgutil

import pytest

# Without this, a failed assertion in these modules would not show its values.
pytest.register_assert_rewrite(*(each.name for each in pkgutil.iter_modules(__path__, "support.")))
