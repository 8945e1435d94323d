"""The names of feedback that have had a score above 1, so that their 1 may be the worst. They outlive the scores."""

from sqlite3 import Connection

_IN_DOUBT = """
UPDATE traces SET due = iif(deadline IS NULL, ?1, max(due, ?1)), imported_with = NULL
WHERE id IN (SELECT trace FROM feedback WHERE name = ?2 AND score BETWEEN 0.5 AND 1 AND label IS NULL)
"""


def wide_scales(db: Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM wide_scales")}


def add_wide_scales(db: Connection, names: set[str], now: float) -> None:
    """The traces whose scores of a new one were read as good are due again."""
    for name in names:
        if db.execute("INSERT OR IGNORE INTO wide_scales VALUES (?)", (name,)).rowcount:
            db.execute(_IN_DOUBT, (now, name))
