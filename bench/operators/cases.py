"""The sweep's cases, by group."""

import re
from collections.abc import Sequence

from bench.operators import elementwise, movement, products, tables, windows
from bench.operators.terms import Case

GROUPS = {
    group.__name__: group
    for family in (elementwise, windows, products, movement, tables)
    for group in family.GROUPS
}


def select(patterns: Sequence[str]) -> list[Case]:
    """The cases of each group that a pattern names, and those whose own names it matches."""
    return [
        form
        for name, group in GROUPS.items()
        for case in group()
        for form in case.forms()
        if any(
            pattern in (name, "all") or (pattern not in GROUPS and re.search(pattern, form.name))
            for pattern in patterns
        )
    ]
