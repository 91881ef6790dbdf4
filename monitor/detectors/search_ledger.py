"""Each engine's streak of equal answers: the bookkeeping of the live guard and of the audit."""

from collections.abc import Iterable

from monitor.model.records import Value

DUPE_BLOCK_AFTER = 3
MAX_ENGINES = 60


class Streak(Value, frozen=True):
    engine: str
    signature: str = ""
    asked: tuple[str, ...] = ()  # the last query, in each of the forms that are compared
    repeats: int = 1
    stalls: int = 0

    @property
    def blocked(self) -> bool:
        return self.stalls >= DUPE_BLOCK_AFTER


class Ledger:
    def __init__(self, streaks: Iterable[Streak] = (), limit: int = MAX_ENGINES) -> None:
        self.streaks = {streak.engine: streak for streak in streaks}
        self._limit = limit

    def streak(self, engine: str) -> Streak:
        return self.streaks.get(engine) or Streak(engine)

    def enter(
        self, engine: str, signature: str, asked: tuple[str, ...], *, may_stall: bool = True
    ) -> tuple[int, bool]:
        """The answer's repeats, and whether it is a collapse: every form of `asked` changed."""
        if not signature:
            return 1, False
        last = self.streak(engine)
        if signature == last.signature:
            collapse = may_stall and all(a != b for a, b in zip(asked, last.asked, strict=True))
            repeats, stalls = last.repeats + 1, last.stalls + collapse
        else:
            collapse, repeats, stalls = False, 1, 0
        self.streaks[engine] = Streak(engine, signature, asked, repeats, stalls)
        if len(self.streaks) > self._limit:
            del self.streaks[next(iter(self.streaks))]
        return repeats, collapse
