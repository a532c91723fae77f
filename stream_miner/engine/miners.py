"""The mine stage: closed slides in, events out."""

from stream_miner.engine.jobs import Job
from stream_miner.engine.lanes import Lanes, end_miner
from stream_miner.engine.threads import side_by_side
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json
from stream_miner.model.points import Fixes
from stream_miner.model.window import Window
from stream_miner.plan import Plan


class Miners:
    """The lanes of one partition. They are a pure function of its jobs, and of the fixes of those jobs' slides.

    To rebuild it, make it from the `carry` that it had at or before the window's start, `catch_up` on every job
    since, and `recall` its latest `memory`.
    """

    def __init__(self, plan: Plan, carry: Json | None = None) -> None:
        self._plan = plan
        self._lanes = {name: Lanes(plan, name, (carry or {}).get(name)) for name in plan.miners}
        self._removed: Json = {}
        """The count of each removed miner's events, for one that takes its name later."""

    def do(self, job: Job, fixes: Fixes) -> list[Event]:
        def do_one(name: str) -> list[Event]:
            self._take(name, job, fixes)
            if job.task == "mine":
                return self._lanes[name].events(job.end_ms, job.news)
            return self._lanes[name].repeat(job.end_ms, job.news) if job.task == "repeat" else []

        found = side_by_side(do_one, self._names_in(job), len(fixes))
        return [event for events in found for event in events]

    def catch_up(self, job: Job, fixes: Fixes) -> None:
        """Bring the windows to where `do` would, without mining."""
        for name in self._names_in(job):
            self._take(name, job, fixes)

    def carry(self) -> Json:
        return {name: lanes.carry() for name, lanes in self._lanes.items()}

    def memory(self) -> Json:
        return self._removed | {name: lanes.memory() for name, lanes in self._lanes.items()}

    def recall(self, memory: Json, end_ms: int) -> list[Event]:
        """Take up a `memory`, as read back. Returns the endings of any miner that is gone or is now of another kind."""
        window = Window(max(end_ms, 0) - self._plan.window.size_ms, max(end_ms, 0))
        events = []
        for name, remembered in memory.items():
            settings = self._plan.miners.get(name)
            if settings is None or settings.kind != remembered["kind"]:
                endings, ledgers = end_miner(name, remembered, window)
                events += endings
                remembered = {**remembered, "kind": settings and settings.kind, "ledgers": ledgers, "miners": {}}
            if settings:
                self._lanes[name].recall(remembered)
            else:
                self._removed[name] = remembered
        return events

    def _take(self, name: str, job: Job, fixes: Fixes) -> None:
        if job.task == "empty":
            self._lanes[name].empty_window()
        elif job.needs_fixes:
            self._lanes[name].slide(fixes, job.end_ms, job.admissions[name])

    def _names_in(self, job: Job) -> list[str]:
        """While workers are being restarted with new settings, a job may name a miner that this one lacks."""
        return [name for name in self._lanes if name in job.admissions]
