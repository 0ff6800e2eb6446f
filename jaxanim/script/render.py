"""Rendering a script's jobs: each photo rigged once, each failure kept to itself, and finished work skipped."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jax

from jaxanim import __version__
from jaxanim.algorithm import Models
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import fingerprint
from jaxanim.formats.files import check_writable, staged
from jaxanim.formats.hashes import content_hash, hash_of, status_of
from jaxanim.formats.video import check_output
from jaxanim.rig.marks import check_body
from jaxanim.rig.person import Person
from jaxanim.runtime import console
from jaxanim.runtime.cache import keep_compiled_programs
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.expressions import Point
from jaxanim.scene.follow import Follow
from jaxanim.scene.moves import Move
from jaxanim.scene.options import SceneOptions
from jaxanim.scene.scene import Routine, Scene
from jaxanim.scene.timelines import manner, placed, step_times, timeline
from jaxanim.script.jobs import Casting, Job, jobs_of
from jaxanim.script.ledger import Record
from jaxanim.script.schema import is_folder
from jaxanim.video.video import Video

_FRAME = re.compile(r"\d+(\.png|_keypoints\.json)")


@dataclass(frozen=True)
class Outcome:
    scene: str
    status: str
    """rendered, skipped, valid or failed."""
    outputs: tuple[str, ...] = ()
    error: str | None = None
    frames: int | None = None
    tracking_error: float | None = None
    doubts: tuple[str, ...] | None = None
    """Reasons to expect a fault in this photo's videos."""
    seconds: float | None = None
    steps: tuple[tuple[float, str], ...] | None = None
    """From a check: the scene's length, and when each step begins."""


@contextmanager
def _field(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _may_be_ours(folder: Path) -> bool:
    """Frames whose record is lost. They are ours if they come out the same again."""
    names = [file.name for file in folder.iterdir()] if folder.is_dir() else []
    return bool(names) and all(map(_FRAME.fullmatch, names)) and not Record(folder).read()


def _check_replaceable(field: str, path: Path) -> None:
    if is_folder(field, path) and path.is_dir() and any(path.iterdir()):
        if not (Record(path).is_ours() or _may_be_ours(path)):
            raise _not_ours(path)
    else:
        check_writable(path, is_folder(field, path))


def _not_ours(folder: Path) -> InputError:
    return InputError(
        f"{folder} already exists, and is not known to be as a render left it. Delete it, or name another."
    )


@dataclass(frozen=True)
class _Reading:
    """A job's inputs, as they were before any job's were read."""

    stamps: dict[str, str]
    """For each output's field: a hash of all that the output depends on."""
    statuses: list[tuple[int, ...] | None]


class _Renderer:
    def __init__(self, sharding: Sharding, check: bool) -> None:
        self.sharding, self.check = sharding, check
        self.follow, self._load = lru_cache(64)(Follow), cache(self._load_models)
        self.readings: dict[int, _Reading] = {}

    @staticmethod
    def _load_models(policy: Path | None, generator: Path | str | None, body: str | None) -> tuple[Models, str]:
        models = Models.load(policy, generator, body=body)
        return models, fingerprint({"weights": models})

    def models(self, job: Job) -> tuple[Models, str]:
        with _field("policy or generator"):
            return self._load(job.policy, job.generator, job.entry.body)

    def reading(self, job: Job) -> _Reading:
        asked = job.entry.model_dump(include={*SceneOptions.model_fields, "person", "hand", "look", "point", "cast"})
        steps, inputs = [[step.model_dump() for step in member.steps or ()] for member in job.cast], job.inputs
        statuses = list(map(status_of, inputs))
        stamp = hash_of([__version__, asked, steps, self.models(job)[1], *map(content_hash, inputs)])
        return _Reading({field: f"{field} {stamp}" for field in job.outputs}, statuses)

    def finished(self, job: Job) -> Outcome | None:
        if job.fault:
            raise InputError(job.fault)
        reading = self.readings[id(job)] = self.reading(job)
        notes = [note for field, path in job.outputs.items() if (note := Record(path).current(reading.stamps[field]))]
        if self.check or len(notes) < len(job.outputs):
            return None
        return Outcome(
            job.name, "skipped", frames=notes[0].frames, tracking_error=notes[0].tracking_error, doubts=notes[0].doubts
        )

    def goals(self, job: Job, member: Casting) -> list[Move]:
        body, entry = self.models(job)[0].dynamics.body, member.entry
        goals = manner(entry) + ([placed(Point, entry.point)] if entry.point else [])
        return goals + ([] if member.steps is None else [timeline(member.steps, job.folder, body, self.follow)])

    def scene(self, job: Job) -> Scene:
        if job.entry.cast:
            routines = [Routine(self.goals(job, member), place=member.entry.place) for member in job.cast]
            scene = Scene.of_cast(routines, **dict(job.options))
        else:
            scene = Scene(self.goals(job, job.cast[0]), **dict(job.options))
        scene.duration(self.models(job)[0].dynamics.body)
        for field, path in job.outputs.items():
            with _field(field):
                if field == "output":
                    check_output(path, scene.options.fps, scene.options.is_transparent, bool(scene.options.audio))
                _check_replaceable(field, path)
        return scene

    def checked(self, job: Job, scene: Scene, people: list[Person]) -> Outcome:
        body, steps = self.models(job)[0].dynamics.body, list[tuple[float, str]]()
        for number, member in enumerate(job.cast, 1):
            who = f"person {number}: " * (len(job.cast) > 1)
            steps += [
                (round(time, 2), who + name)
                for time, name in step_times(member.steps or [], job.folder, body, self.follow)
            ]
        return Outcome(
            job.name,
            "valid",
            doubts=_doubts(people),
            seconds=round(scene.duration(body), 2),
            steps=tuple(sorted(steps, key=lambda step: step[0])),
        )

    def write(self, job: Job, video: Video) -> Outcome:
        reading = self.readings[id(job)]
        with ExitStack() as held:
            drafts = {
                field: held.enter_context(staged(path, is_folder(field, path), replace=True))
                for field, path in job.outputs.items()
            }
            video.save_all(drafts)
            for field, path in job.outputs.items():
                _check_replaceable(field, path)  # again, as it may have changed meanwhile
                if _may_be_ours(path) and content_hash(path) != content_hash(drafts[field]):
                    raise _not_ours(path)
            if edited := list(map(status_of, job.inputs)) != reading.statuses:
                console.say(f"{job.name}: an input changed during the render. Run it again to bring it up to date.")
            error, doubts = video.tracking_error, _doubts([member.person for member in video.cast])
            for field, path in job.outputs.items():
                Record(path).write(drafts[field], None if edited else reading.stamps[field], len(video), error, doubts)
        return Outcome(job.name, "rendered", frames=len(video), tracking_error=error, doubts=doubts)

    def people(self, group: list[Job]) -> list[Person]:
        """Of jobs with the same cast, cut up for the smallest body that any of them has."""
        body, people = min((self.models(job)[0].dynamics.body for job in group), key=lambda body: body.dof), []
        with _field("photo"):
            for member in group[0].cast:
                people.append(
                    Person.from_photo(member.photo, member.entry.person) if member.photo else Person.example(body.name)
                )
                people[-1].cutout(body)
        return people

    def run(self, jobs: list[Job]) -> Iterator[tuple[Job, Outcome]]:
        groups: dict[tuple, list[Job]] = {}
        for job in jobs:
            if done := _attempt(job, self.finished):
                yield job, done
            else:
                cast = ((member.photo or self.models(job)[0].dynamics.body, member.entry.person) for member in job.cast)
                groups.setdefault((bool(job.entry.cast), *cast), []).append(job)
        with ThreadPoolExecutor(1) as rigger:  # the next photo is rigged while this one's videos are drawn
            casts = (rigger.submit(self.people, group) for group in groups.values())
            for group, (ready, _) in zip(
                groups.values(), itertools.pairwise(itertools.chain(casts, [None])), strict=True
            ):
                assert ready
                yield from self.of_one_cast(group, ready.result)

    def of_one_cast(self, group: list[Job], people: Callable[[], list[Person]]) -> Iterator[tuple[Job, Outcome]]:
        firsts: dict[int, Video] = {}

        def make(job: Job) -> Outcome:
            scene, models, found = self.scene(job), self.models(job)[0], people()
            with _field("photo"):
                for person in found:
                    check_body(person.marks, models.dynamics.body)
            if self.check:
                return self.checked(job, scene, found)
            if id(models) in firsts:
                return self.write(job, firsts[id(models)].again(scene))
            video = firsts[id(models)] = Video(found if job.entry.cast else found[0], scene, models, self.sharding)
            return self.write(job, video)

        return ((job, _attempt(job, make)) for job in group)


def _doubts(people: list[Person]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(doubt for person in people for doubt in person.doubts()))


def _attempt(job: Job, work: Callable) -> Any:
    try:
        return work(job)
    except Exception as error:  # whatever one scene does, the rest go on
        known = isinstance(error, InputError | OSError)
        return Outcome(job.name, "failed", error=str(error) if known else f"{type(error).__name__}: {error}")


def render(scenes: Path | str | Mapping | list, check: bool = False, sharding: Sharding | None = None) -> list[Outcome]:
    """Render a script, given as a file or as data, or only `check` it. Several hosts each take some of its photos."""
    return render_jobs(jobs_of(scenes), check, sharding)


def render_jobs(jobs: list[Job], check: bool, sharding: Sharding | None) -> list[Outcome]:
    keep_compiled_programs()
    hosts = dict(zip(dict.fromkeys(job.photos for job in jobs), itertools.cycle(range(jax.process_count()))))
    jobs, outcomes = [job for job in jobs if hosts[job.photos] == jax.process_index()], {}
    for job, outcome in console.track(_Renderer(sharding or Sharding.of(), check).run(jobs), "Rendering", len(jobs)):
        outcomes[id(job)] = replace(outcome, outputs=tuple(map(str, job.outputs.values())))
        if outcome.error:
            console.say(f"{outcome.scene}: {outcome.error}")
    return [outcomes[id(job)] for job in jobs]
