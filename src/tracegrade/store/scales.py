"""The names of feedback that have had a score above 1, so that their 1 may be the worst."""

from sqlite3 import Connection

_IN_DOUBT = """
UPDATE traces SET due = max(coalesce(due, 0), ?), imported_with = NULL
WHERE id IN (SELECT trace FROM feedback WHERE name = ? AND score BETWEEN 0.5 AND 1 AND label IS NULL)
"""


class WideScales:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def __contains__(self, name: object) -> bool:
        return bool(self._db.execute("SELECT 1 FROM feedback WHERE name = ? AND score > 1", (name,)).fetchone())

    def names(self) -> set[str]:
        return {name for (name,) in self._db.execute("SELECT DISTINCT name FROM feedback WHERE score > 1")}

    def expect(self, name: str, now: float) -> None:
        """Before a score above 1 is stored. With a name's first, the traces whose scores read as good are due again."""
        if name not in self:
            self._db.execute(_IN_DOUBT, (now, name))
