"""What all the live page's tabs share, and what is kept of each for when it connects again."""

import copy
import itertools
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import jax
import numpy as np

from jaxanim.algorithm import Models
from jaxanim.app.steering import Take
from jaxanim.app.subject import Edit, Subject
from jaxanim.runtime.sharding import AXIS, Sharding

MAX_TABS = 8
KEPT_SECONDS = 3600


@dataclass
class Session:
    """A tab's work. It outlives the connection, which a reload ends."""

    subject: Subject
    edits: list[Edit] = field(default_factory=list)
    """Still to be made. The first is under way."""
    previous: Take | None = None
    latest: Take | None = None
    """It grows while it is recorded."""
    key: str = field(default_factory=secrets.token_urlsafe)
    left_at: float | None = None
    """None while it is connected."""

    @property
    def take(self) -> Take | None:
        """A recording in which nothing was done does not replace the one before."""
        return self.previous if self.previous and self.latest and self.latest.is_idle else self.latest


@dataclass
class Studio:
    first: Subject
    models: Models
    size: int
    sharding: Sharding
    weights: dict[str, str] = field(default_factory=dict)
    """The fields of a script that name `models`, where those are not the shipped ones."""
    sessions: dict[str, Session] = field(default_factory=dict)
    riggers: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(2))
    exporters: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(2))
    painters: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(4))
    """Apart, so that a video holds up nobody's photo, and a photo nobody's frames."""

    def __post_init__(self) -> None:
        self.lanes = itertools.cycle(
            Sharding(jax.sharding.Mesh(np.array([device]), AXIS)) for device in self.sharding.mesh.devices[::-1]
        )

    @property
    def tabs(self) -> int:
        return sum(session.left_at is None for session in self.sessions.values())

    def has_work(self, session: Session) -> bool:
        return bool(session.subject is not self.first or session.edits or session.latest)

    def enter(self, key: str) -> Session:
        """The session with this key; a copy if that one is still connected, as for a duplicated tab; or a new one."""
        session = self.sessions.get(key) or Session(self.first)
        if key in self.sessions and session.left_at is None:
            session = Session(session.subject, session.edits.copy(), latest=copy.deepcopy(session.take))
        self.sessions[session.key], session.left_at = session, None
        return session

    def leave(self, session: Session) -> None:
        session.left_at = time.monotonic()
        if not self.has_work(session):
            del self.sessions[session.key]
        self.forget()

    def forget(self) -> None:
        """All but the latest few that have left."""
        left = sorted((session.left_at, key) for key, session in self.sessions.items() if session.left_at is not None)
        for age, (when, key) in enumerate(reversed(left)):
            if age >= MAX_TABS or time.monotonic() - when >= KEPT_SECONDS:
                del self.sessions[key]
