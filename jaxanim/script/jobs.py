"""A script, unfolded into one job for each video: photos crossed with motions, and outputs named."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from jaxanim.errors import InputError
from jaxanim.formats.mocap import companions
from jaxanim.formats.paths import Output, check_paths, real, rig_files, stored_files
from jaxanim.formats.validation import parsed
from jaxanim.formats.yaml_file import read_yaml
from jaxanim.scene.gestures import gestures
from jaxanim.scene.options import SceneOptions
from jaxanim.scene.steps import Step, Steps
from jaxanim.script.ledger import Record
from jaxanim.script.schema import Member, Outline, SceneEntry

MAX_JOBS = 20_000
OUTPUTS = ("output", "poses", "torques", "openpose", "labels")


@dataclass(frozen=True)
class Casting:
    """One person in a job."""

    photo: Path | None
    entry: SceneEntry | Member
    steps: list[Step] | None


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path = field(default_factory=Path)
    """Where its relative paths start."""
    entry: SceneEntry = field(default_factory=SceneEntry)
    cast: tuple[Casting, ...] = ()
    outputs: dict[str, Path] = field(default_factory=dict)
    """By the field that names each."""
    fault: str | None = None
    """Why it cannot be rendered, if that is already known."""
    mentions: frozenset[Path] = frozenset()
    """With a fault: the files that it may have meant, which are protected as its inputs would be."""

    @property
    def options(self) -> SceneOptions:
        return SceneOptions(**self.entry.model_dump(include={*SceneOptions.model_fields})).within(self.folder)

    @property
    def photos(self) -> tuple[Path | None, ...]:
        return tuple(member.photo for member in self.cast)

    @property
    def policy(self) -> Path | None:
        return self.folder / self.entry.policy if self.entry.policy else None

    @property
    def generator(self) -> Path | str | None:
        name = self.entry.generator
        return self.folder / name if name and name != "none" else name

    @property
    def inputs(self) -> list[Path]:
        """The files that it reads, other than weights."""
        names = dict.fromkeys(step.file for member in self.cast for step in member.steps or () if step.file)
        clips = [self.folder / name for name in names]
        photos = [
            file
            for photo in filter(None, self.photos)
            for file in (rig_files(photo) if os.path.isdir(photo) else [photo])
        ]
        return [*photos, *self.options.files, *clips, *(file for clip in clips for file in companions(clip))]

    @property
    def protected(self) -> list[Path]:
        paths = [*self.photos, self.policy, self.generator, *self.inputs, *self.mentions]
        return [path for path in paths if isinstance(path, Path)]


@dataclass(frozen=True)
class _Finder:
    folder: Path
    is_output: Callable[[Path], bool] = lambda _: False
    """Globs pass over those."""

    def matching(self, pattern: str) -> list[Path]:
        """A name that exists is taken as it is, even with brackets. One that does not fails when it is opened."""
        pattern = os.path.expanduser(pattern.replace("\\", "/"))
        if not glob.has_magic(pattern) or os.path.exists(self.folder / pattern):
            return [self.folder / pattern]
        found = (self.folder / name for name in sorted(glob.glob(pattern, root_dir=self.folder, recursive=True)))
        return [path for path in found if not self.is_output(path)]

    def mentioned(self, value: Any) -> set[Path]:
        """The files that any text in `value` names, under whatever key."""
        if isinstance(value, dict):
            value = [part for key, part in value.items() if key != "name"]
        if isinstance(value, list | tuple):
            return {file for part in value for file in self.mentioned(part)}
        paths = self.matching(str(value)) if isinstance(value, str | Path) and "\0" not in str(value) else []
        return {file for path in paths for file in (path, *stored_files(path)) if os.path.isfile(file)}


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _photos(finder: _Finder, entry: SceneEntry) -> Iterator[Path | None]:
    if entry.photo is None:
        yield None
    for pattern in _listed(entry.photo or []):
        if not (found := finder.matching(pattern)):
            raise InputError(f"photo: nothing matches {pattern}. Paths start at the script's folder.")
        yield from found


def _motions(finder: _Finder, entry: SceneEntry | Member, named: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each one's name, and its steps, which may be unchecked."""
    if entry.motion is None:
        yield getattr(entry, "name", None) or "motion", entry.timeline
    elif entry.timeline is not None:
        raise InputError("motion: a scene takes a motion or a timeline, not both.")
    if entry.point and (entry.motion or entry.timeline):
        raise InputError("point: give it as a step of the timeline, or leave out the motion.")
    for pattern in _listed(entry.motion or []):
        known = {name: [Step(gesture=name)] for name in gestures() if name == pattern} | dict(named)
        found = [(name, steps) for name, steps in known.items() if name == pattern or fnmatchcase(name, pattern)]
        if not found and "." in pattern:
            clips = finder.matching(pattern)
            found = [(Path(clip.name.removesuffix(".xz")).stem, [{"follow": str(clip.absolute())}]) for clip in clips]
        if not found:
            raise InputError(f"motion: no motion, gesture or file matches {pattern!r}.")
        yield from found


def _outputs(folder: Path, entry: SceneEntry, photo: Path | None, motion: str) -> dict[str, Path]:
    source = (photo or Path("example")).absolute()
    words = {"photo": source.name if source.is_dir() else source.stem, "folder": source.parent.name, "motion": motion}
    outputs = {}
    for name, template in ((name, getattr(entry, name)) for name in OUTPUTS if getattr(entry, name)):
        if unknown := set(re.findall(r"{(\w*)}", template)) - words.keys():
            raise InputError(f"{name}: {{{unknown.pop()}}} is not one of {{photo}}, {{folder}} and {{motion}}.")
        # A dot in a photo's name must not give a folder of frames a suffix.
        unsafe = r"[/\\]|^\.+$" if Path(template).suffix else r"[/\\.]"
        filled = re.sub(r"{(\w*)}", lambda found, unsafe=unsafe: re.sub(unsafe, "_", words[found[1]]), template)  # type: ignore[misc]
        outputs[name] = folder / os.path.expanduser(filled)
    if not outputs:
        raise InputError("output: the scene names no file to write.")
    return outputs


def _checked_motions(
    finder: _Finder, script: Outline, entry: SceneEntry | Member
) -> Iterator[tuple[str, Any, str | None]]:
    """Each one's name, and its steps or its fault."""
    for motion, steps in _motions(finder, entry, script.motions):
        try:
            yield motion, None if steps is None else parsed(Steps, {"timeline": steps}).timeline, None
        except InputError as error:
            yield motion, None, f"motions.{motion}{str(error).removeprefix('timeline')}"


def _casting(finder: _Finder, script: Outline, photo: Path | None, member: Member) -> Casting:
    """Any photo that is not its own is the scene's."""
    photos, motions = (
        finder.matching(member.photo) if member.photo else [photo],
        [*_checked_motions(finder, script, member)],
    )
    if (len(photos), len(motions)) != (1, 1):
        raise InputError("cast: each member takes one photo and one motion. Narrow the glob.")
    if fault := motions[0][2]:
        raise InputError(fault)
    return Casting(photos[0], member, motions[0][1])


def _unfolded(finder: _Finder, script: Outline, name: str, given: Any) -> Iterator[Job]:
    if not isinstance(given, dict):
        raise InputError("a scene must be a mapping, such as {photo: me.jpg, output: me.mp4}.")
    entry = parsed(SceneEntry, script.defaults.model_dump(exclude_unset=True) | given)
    if entry.cast and (own := given.keys() & (Member.model_fields.keys() - {"photo"})):
        raise InputError(f"{min(own)}: with a cast, give it to each member.")
    photos, motions = list(_photos(finder, entry)), list(_checked_motions(finder, script, entry))
    for photo in photos:
        for motion, steps, fault in motions:
            cast = tuple(_casting(finder, script, photo, member) for member in entry.cast or ())
            cast = cast or (Casting(photo, entry, steps),)
            parts = [cast[0].photo.name if cast[0].photo else "example", motion][: 1 + (entry.motion is not None)]
            outputs = _outputs(finder.folder, entry, cast[0].photo, motion)
            yield Job(f"{name} ({', '.join(parts)})", finder.folder, entry, cast, outputs, fault)


def _jobs(finder: _Finder, script: Outline) -> Iterator[Job]:
    defaults = script.defaults.model_dump(exclude_unset=True, exclude={*OUTPUTS})
    shared = cache(lambda: finder.mentioned([defaults, list(script.motions.values())]))
    for number, given in enumerate(script.scenes, 1):
        name = f"scene {given['name']}" if isinstance(given, dict) and "name" in given else f"scene {number}"
        try:
            jobs = list(islice(_unfolded(finder, script, name, given), MAX_JOBS + 1))
            mentions = frozenset(shared() if any(job.fault for job in jobs) else ())
        except InputError as error:
            jobs, mentions = [Job(name, fault=str(error))], frozenset(shared() | finder.mentioned(given))
        yield from (replace(job, mentions=mentions) if job.fault else job for job in jobs)


def _earlier_outputs(jobs: list[Job], report: Path | None) -> Callable[[Path], bool]:
    """Tells what an earlier run of these jobs wrote: an output, a frame in one, or a folder that was made for one."""
    located = cache(real)
    outputs = {path for job in jobs for path in {*map(real, job.outputs.values())} - {*map(located, job.protected)}}
    holders = {parent for path in outputs for parent in path.parents}
    is_ours = cache(lambda path: path in outputs and Record(path).is_ours())

    def is_output(path: Path) -> bool:
        path = real(path)
        if path in holders:
            return not rig_files(path)
        return path == (report and real(report)) or is_ours(path) or is_ours(path.parent)

    return is_output


def jobs_of(script: Path | str | Mapping | list, report: Path | None = None) -> list[Job]:
    """From a file, or from the same as data, whose paths start at the working folder. A list is one of scenes.

    Their outputs, and the `report` that the caller will write, are checked to overwrite nothing.
    """
    path = Path(script) if isinstance(script, Path | str) else None
    values, folder = read_yaml(path) if path else script, path.parent if path else Path()
    try:
        outline = parsed(Outline, {"scenes": values} if isinstance(values, list) else values or {})
    except InputError as error:
        raise InputError(f"{path or 'The script'} cannot be used: {error}") from error
    # Which matches of a glob are the script's own outputs is known only once it has been unfolded.
    finder = _Finder(folder, _earlier_outputs(list(islice(_jobs(_Finder(folder), outline), 2 * MAX_JOBS)), report))
    jobs = list(islice(_jobs(finder, outline), MAX_JOBS + 1))
    if len(jobs) > MAX_JOBS:
        raise InputError(f"The script unfolds into over {MAX_JOBS:,} videos. Split it.")
    inputs = {file for job in jobs for file in job.protected} | ({path} if path else set())
    outputs = [Output(file, job.name, "scene") for job in jobs for file in job.outputs.values()]
    check_paths(inputs, outputs + ([Output(report, "--report")] if report else []))
    return jobs
