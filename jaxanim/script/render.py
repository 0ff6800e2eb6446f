"""Rendering a script's jobs: each photo rigged once, each failure kept to itself, and finished work skipped."""

import itertools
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
from jaxanim.formats.video import check_output
from jaxanim.rig.marks import check_body
from jaxanim.rig.person import Person
from jaxanim.runtime import console
from jaxanim.runtime.cache import keep_compiled_programs
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.follow import Follow
from jaxanim.scene.gestures import timeline
from jaxanim.scene.options import TRANSPARENT, SceneOptions
from jaxanim.scene.scene import Scene
from jaxanim.script.jobs import Job, jobs_of
from jaxanim.script.ledger import Record, content_hash, hash_of
from jaxanim.video.video import Video

_WRITERS = {
    "output": Video.save,
    "poses": Video.save_poses,
    "torques": Video.save_torques,
    "openpose": Video.save_openpose,
}


@dataclass(frozen=True)
class Outcome:
    scene: str
    status: str
    """rendered, skipped, valid or failed."""
    outputs: tuple[str, ...] = ()
    error: str | None = None
    frames: int | None = None
    tracking_error: float | None = None


@contextmanager
def _field(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _is_folder(field: str, path: Path) -> bool:
    return field in ("output", "openpose") and not path.suffix


class _Renderer:
    def __init__(self, sharding: Sharding, check: bool) -> None:
        self.sharding, self.check = sharding, check
        self.follow, self._load = lru_cache(64)(Follow), cache(self._load_models)

    @staticmethod
    def _load_models(policy: Path | None, generator: Path | str | None, body: str | None) -> tuple[Models, str]:
        models = Models.load(policy, generator, body=body)
        return models, fingerprint({"weights": models})

    def models(self, job: Job) -> tuple[Models, str]:
        entry = job.entry
        generator = job.folder / entry.generator if entry.generator not in (None, "none") else entry.generator  # type: ignore[operator]
        with _field("policy or generator"):
            return self._load(job.folder / entry.policy if entry.policy else None, generator, entry.body)

    def stamp(self, job: Job) -> str:
        """Changes with anything that the outputs depend on."""
        asked = job.entry.model_dump(include={*SceneOptions.model_fields, "person"})
        steps = [step.model_dump() for step in job.steps or ()]
        return hash_of([__version__, asked, steps, self.models(job)[1], *map(content_hash, job.inputs)])

    def finished(self, job: Job) -> Outcome | None:
        if job.fault:
            raise InputError(job.fault)
        notes, stamp = [Record(path).read() for path in job.outputs.values()], self.stamp(job)
        if self.check or any(note.get("stamp") != stamp for note in notes):
            return None
        return Outcome(job.name, "skipped", frames=notes[0]["frames"], tracking_error=notes[0]["tracking_error"])

    def scene(self, job: Job) -> Scene:
        body = self.models(job)[0].dynamics.body
        goal = None if job.steps is None else timeline(job.steps, job.folder, body, self.follow)
        scene = Scene(
            goal,
            background=job.background,
            **job.entry.model_dump(include={*SceneOptions.model_fields} - {"background"}),
        )
        scene.duration(body)
        for field, path in job.outputs.items():
            with _field(field):
                if field == "output":
                    check_output(path, scene.options.fps, scene.options.background == TRANSPARENT)
                if not Record(path).read():  # a folder of our own frames may be replaced
                    check_writable(path, _is_folder(field, path))
        return scene

    def write(self, job: Job, video: Video) -> Outcome:
        facts = {"stamp": self.stamp(job), "frames": len(video), "tracking_error": video.tracking_error}
        with ExitStack() as drafts:
            for field, path in job.outputs.items():
                ours = bool(Record(path).read())
                draft = drafts.enter_context(staged(path, _is_folder(field, path), replace=ours))
                _WRITERS[field](video, draft)
                Record(path).write(draft, **facts)
        return Outcome(job.name, "rendered", frames=len(video), tracking_error=video.tracking_error)

    def person(self, job: Job) -> Person:
        body = self.models(job)[0].dynamics.body
        with _field("photo"):
            person = Person.from_photo(job.photo, job.entry.person) if job.photo else Person.example()
            check_body(person.marks, body)
        if not self.check:
            person.cutout(body)
        return person

    def run(self, jobs: list[Job]) -> Iterator[tuple[Job, Outcome]]:
        groups: dict[tuple, list[Job]] = {}
        for job in jobs:
            if done := _attempt(job, self.finished):
                yield job, done
            else:
                groups.setdefault((job.photo, job.entry.person), []).append(job)
        with ThreadPoolExecutor(1) as rigger:  # the next photo is rigged while this one's videos are drawn
            people = (rigger.submit(self.first_person, group) for group in groups.values())
            for group, (ready, _) in zip(
                groups.values(), itertools.pairwise(itertools.chain(people, [None])), strict=True
            ):
                assert ready
                yield from self.photo(group, ready.result)

    def first_person(self, group: list[Job]) -> Person:
        return self.person(min(group, key=lambda job: len(self.models(job)[0].dynamics.body.joints)))

    def photo(self, group: list[Job], person: Callable[[], Person]) -> Iterator[tuple[Job, Outcome]]:
        firsts: dict[int, Video] = {}

        def make(job: Job) -> Outcome:
            scene, models, found = self.scene(job), self.models(job)[0], person()
            with _field("photo"):
                check_body(found.marks, models.dynamics.body)
            if self.check:
                return Outcome(job.name, "valid")
            if id(models) in firsts:
                return self.write(job, firsts[id(models)].again(scene))
            return self.write(job, firsts.setdefault(id(models), Video(found, scene, models, self.sharding)))

        return ((job, _attempt(job, make)) for job in group)


def _attempt(job: Job, work: Callable) -> Any:
    try:
        return work(job)
    except Exception as error:  # whatever one scene does, the rest go on
        known = isinstance(error, InputError | OSError)
        return Outcome(job.name, "failed", error=str(error) if known else f"{type(error).__name__}: {error}")


def render(scenes: Path | str | Mapping | list, check: bool = False, sharding: Sharding | None = None) -> list[Outcome]:
    """Render a script, given as a file or as data, or only `check` it. Several hosts each take some of its photos."""
    keep_compiled_programs()
    jobs = jobs_of(scenes)
    hosts = dict(zip(dict.fromkeys(job.photo for job in jobs), itertools.cycle(range(jax.process_count()))))
    jobs, outcomes = [job for job in jobs if hosts[job.photo] == jax.process_index()], {}
    for job, outcome in console.track(_Renderer(sharding or Sharding.of(), check).run(jobs), "Rendering", len(jobs)):
        outcomes[id(job)] = replace(outcome, outputs=tuple(map(str, job.outputs.values())))
        if outcome.error:
            console.say(f"{outcome.scene}: {outcome.error}")
    return [outcomes[id(job)] for job in jobs]
