"""A safety check, the edit that removes it, and the test that must then fail."""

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
            raise HarnessError(f'{self.file} has "{self.check}" {count} times, not once')
        return text
