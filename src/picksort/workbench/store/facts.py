"""All that the user has said, as small facts, with a history that undoes and redoes any action."""

import json
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any, Literal

from picksort.core.errors import PicksortError
from picksort.workbench.store.database import Database

Kind = Literal["setting", "mark", "stroke", "complete", "taught", "label", "excluded", "verdict"]
Key = tuple[Kind, int, str]
"""A fact's kind, the number of its image (0 for the whole project), and its name or place there."""
Changes = Mapping[Key, Any]
"""New values, which must be JSON. None removes a fact."""

MOST_STEPS = 1000


def setting(name: str) -> Key:
    """The key of a fact about the whole project."""
    return "setting", 0, name


@dataclass(frozen=True)
class Action:
    """One step of the history."""

    title: str
    keys: list[Key]
    """The facts that it changes."""


class Facts:
    """Facts change only through ``act``, ``undo`` and ``redo``, each of which is on disk when it returns."""

    def __init__(self, database: Database) -> None:
        self._database, self.lock = database, database.lock
        self.revisions: Counter[str] = Counter()
        """How often each kind has changed since opening."""
        self.image_revisions: Counter[int] = Counter()
        """The same for the facts of each image."""
        self._holds: list[tuple[int, set[str], str]] = []

    def of_kind(self, kind: Kind) -> dict[tuple[int, str], Any]:
        """Values by image and key."""
        rows = self._database.read("SELECT image, key, value FROM facts WHERE kind = ?", kind)
        values = json.loads(f"[{','.join(row[2] for row in rows)}]")
        return {row[:2]: value for row, value in zip(rows, values, strict=True)}

    def on_image(self, kind: Kind, image: int) -> dict[str, Any]:
        """Values by key, in the order of their keys."""
        query = "SELECT key, value FROM facts WHERE kind = ? AND image = ? ORDER BY key"
        return {key: json.loads(value) for key, value in self._database.read(query, kind, image)}

    def images(self, kind: Kind) -> set[int]:
        """The images that have facts of a kind."""
        return {
            image for (image,) in self._database.read("SELECT DISTINCT image FROM facts WHERE kind = ?", kind)
        }

    def setting(self, name: str, otherwise: Any = None) -> Any:
        """A fact about the whole project."""
        value = self._stored(setting(name))
        return otherwise if value is None else json.loads(value)

    def act(self, title: str, changes: Changes) -> None:
        """Make the changes as one step of the history. If nothing changes, there is no step."""
        with self.lock:
            wanted = {
                key: None if new is None else json.dumps(new, allow_nan=False) for key, new in changes.items()
            }
            steps = [(key, old, new) for key, new in wanted.items() if (old := self._stored(key)) != new]
            if not steps:
                return
            self._database.require_writable()
            with self._database.writing() as connection:
                self._write(connection, {key: new for key, _, new in steps})
                connection.execute("DELETE FROM history WHERE undone")
                added = connection.execute(
                    "INSERT INTO history VALUES (NULL, 0, ?, ?)", (title, json.dumps(steps))
                )
                connection.execute("DELETE FROM history WHERE id <= ? - ?", (added.lastrowid, MOST_STEPS))
            self._database.failure = ""

    @contextmanager
    def holding(self, names: set[str], reason: str) -> Iterator[None]:
        """Keep some settings and kinds of fact for a job that builds on them and will replace them.

        Meanwhile, any other thread's action, undo or redo that would change one is refused with ``reason``.
        """
        hold = threading.get_ident(), names, reason
        with self.lock:
            self._holds.append(hold)
        try:
            yield
        finally:
            with self.lock:
                self._holds.remove(hold)

    def next_steps(self) -> dict[str, str | None]:
        """The titles of the actions that ``undo`` and ``redo`` would take back and repeat."""
        undo, redo = self._next("title", undone=False), self._next("title", undone=True)
        return {"undo": undo[0] if undo else None, "redo": redo[0] if redo else None}

    def undo(self) -> Action:
        """Take back the last action."""
        return self._travel(forward=False)

    def redo(self) -> Action:
        """Repeat the action last taken back."""
        return self._travel(forward=True)

    def reachable_settings(self) -> list[Any]:
        """The values that any setting has now, or can get by undo or redo."""
        changes = [
            change for _, steps in self._setting_steps() for change in steps if change[0][0] == "setting"
        ]
        earlier = [json.loads(value) for _, *values in changes for value in values if value]
        return [*self.on_image("setting", 0).values(), *earlier]

    def setting_changes(self) -> list[tuple[str, Any]]:
        """The name and the new value of each setting that an action has changed, oldest first."""
        changes = (change for _, steps in self._setting_steps("AND NOT undone") for change in steps)
        return [(key[2], new and json.loads(new)) for key, _, new in changes if key[0] == "setting"]

    def shorten_history(self, name: str, count: int) -> None:
        """Let undo reach only the last ``count`` values of a setting, and then none. Other facts keep theirs."""
        key = list(setting(name))
        with self._database.writing() as connection:
            done = self._setting_steps("AND NOT undone")
            changing = [(number, steps) for number, steps in done if any(step[0] == key for step in steps)]
            for number, steps in changing[:-count]:
                _rewrite(connection, number, [step for step in steps if step[0] != key])
            if len(changing) > count:
                number, steps = changing[-count]
                _rewrite(
                    connection, number, [[own, None if own == key else old, new] for own, old, new in steps]
                )

    def amend(self, name: str, value: Any) -> None:
        """Replace a setting's present value, in the history too, as if it had been this one all along."""
        key, text = setting(name), json.dumps(value, allow_nan=False)
        with self._database.writing() as connection:
            before = self._stored(key)
            self._write(connection, {key: text})
            for number, steps in self._setting_steps():
                for step in steps:
                    if tuple(step[0]) == key:
                        step[1:] = [text if own == before else own for own in step[1:]]
                        _rewrite(connection, number, steps)

    def _setting_steps(self, condition: str = "") -> list[tuple[int, list[Any]]]:
        """The number and the ``[key, old, new]`` changes of each step that changes a setting, oldest first."""
        query = f"SELECT id, changes FROM history WHERE instr(changes, ?) {condition} ORDER BY id"
        return [(number, json.loads(steps)) for number, steps in self._database.read(query, '[["setting", ')]

    def _travel(self, forward: bool) -> Action:
        self._database.require_writable()
        with self._database.writing() as connection:
            if not (found := self._next("id, title, changes", undone=forward)):
                raise PicksortError(f"There is nothing to {'redo' if forward else 'undo'}.")
            number, title, steps = found
            values = {tuple(key): new if forward else old for key, old, new in json.loads(steps)}
            self._write(connection, values)
            connection.execute("UPDATE history SET undone = ? WHERE id = ?", (not forward, number))
        return Action(title, list(values))

    def _next(self, columns: str, undone: bool) -> tuple[Any, ...] | None:
        query = (
            f"SELECT {columns} FROM history WHERE undone = ? ORDER BY id {'' if undone else 'DESC'} LIMIT 1"
        )
        return next(iter(self._database.read(query, undone)), None)

    def _stored(self, key: Key) -> str | None:
        rows = self._database.read("SELECT value FROM facts WHERE kind = ? AND image = ? AND key = ?", *key)
        return rows[0][0] if rows else None

    def _write(self, connection: Connection, values: Mapping[Any, str | None]) -> None:
        changing = {name if kind == "setting" else kind for kind, _, name in values}
        for thread, names, reason in self._holds:
            if thread != threading.get_ident() and names & changing:
                raise PicksortError(reason)
        gone = [key for key, value in values.items() if value is None]
        connection.executemany("DELETE FROM facts WHERE kind = ? AND image = ? AND key = ?", gone)
        given = [(*key, value) for key, value in values.items() if value is not None]
        connection.executemany("REPLACE INTO facts VALUES (?, ?, ?, ?)", given)
        self.revisions.update({key[0] for key in values})
        self.image_revisions.update({key[1] for key in values})


def _rewrite(connection: Connection, number: int, steps: list[Any]) -> None:
    if steps:
        connection.execute("UPDATE history SET changes = ? WHERE id = ?", (json.dumps(steps), number))
    else:
        connection.execute("DELETE FROM history WHERE id = ?", (number,))
