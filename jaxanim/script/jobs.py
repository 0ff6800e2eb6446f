"""A script, unfolded into one job for each video: photos crossed with motions, and outputs named."""

import glob
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any

from jaxanim.errors import InputError
from jaxanim.formats.mocap import companions
from jaxanim.formats.validation import parsed
from jaxanim.formats.yaml_file import read_yaml
from jaxanim.scene.backdrop import is_picture
from jaxanim.scene.gestures import gestures
from jaxanim.scene.steps import Step, Steps
from jaxanim.script.schema import Outline, SceneEntry

MAX_JOBS = 20_000
OUTPUTS = ("output", "poses", "torques", "openpose")


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path = field(default_factory=Path)
    """Where its relative paths start."""
    entry: SceneEntry = field(default_factory=SceneEntry)
    photo: Path | None = None
    steps: list[Step] | None = None
    outputs: dict[str, Path] = field(default_factory=dict)
    """By the field that names each."""
    fault: str | None = None
    """Why it cannot be rendered, if that is already known."""

    @property
    def background(self) -> Path | str:
        return self.folder / self.entry.background if is_picture(self.entry.background) else self.entry.background

    @property
    def inputs(self) -> list[Path]:
        clips = [self.folder / name for step in self.steps or () for name in (step.track, step.follow) if name]
        files = [self.photo, self.background, *clips, *(file for clip in clips for file in companions(clip))]
        return [file for file in files if isinstance(file, Path)]


def _matching(folder: Path, pattern: str) -> list[Path]:
    """A name that exists is taken as it is, even if it has brackets. One that does not fails when it is opened."""
    pattern = str(Path(pattern).expanduser())
    if not glob.has_magic(pattern) or (folder / pattern).exists():
        return [folder / pattern]
    return [folder / name for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True))]


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _photos(folder: Path, entry: SceneEntry) -> Iterator[Path | None]:
    if entry.photo is None:
        yield None
    for pattern in _listed(entry.photo or []):
        if not (found := _matching(folder, pattern)):
            raise InputError(f"photo: nothing matches {pattern}. Paths start at the script's folder.")
        yield from found


def _motions(folder: Path, entry: SceneEntry, named: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each one's name, and its steps, which may be unchecked."""
    if entry.motion is None:
        yield entry.name or "motion", entry.timeline
    elif entry.timeline is not None:
        raise InputError("motion: a scene takes a motion or a timeline, not both.")
    for pattern in _listed(entry.motion or []):
        known = {name: [Step(gesture=name)] for name in gestures() if name == pattern} | dict(named)
        found = [(name, steps) for name, steps in known.items() if name == pattern or fnmatchcase(name, pattern)]
        if not found and "." in pattern:
            clips = _matching(folder, pattern.replace("\\", "/"))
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
        outputs[name] = folder / Path(filled).expanduser()
    if not outputs:
        raise InputError("output: the scene names no file to write.")
    return outputs


def _unfolded(folder: Path, script: Outline, name: str, given: Any) -> Iterator[Job]:
    if not isinstance(given, dict):
        raise InputError("a scene must be a mapping, such as {photo: me.jpg, output: me.mp4}.")
    entry = parsed(SceneEntry, script.defaults.model_dump(exclude_unset=True) | given)
    photos, motions = list(_photos(folder, entry)), list[tuple]()
    for motion, steps in _motions(folder, entry, script.motions):
        try:
            motions.append((motion, None if steps is None else parsed(Steps, {"timeline": steps}).timeline, None))
        except InputError as error:
            motions.append((motion, None, f"motions.{motion}{str(error).removeprefix('timeline')}"))
    for photo in photos:
        for motion, steps, fault in motions:
            parts = [photo.name if photo else "example", motion][: 1 + (entry.motion is not None)]
            yield Job(
                f"{name} ({', '.join(parts)})",
                folder,
                entry,
                photo,
                steps,
                _outputs(folder, entry, photo, motion),
                fault,
            )


def _check_names(jobs: list[Job], script: Path | None) -> None:
    """Case is ignored, as it is on most desktops' disks."""

    def key(path: Path) -> Path:
        return Path(unicodedata.normalize("NFC", str(path.resolve())).casefold())

    inputs = {path for job in jobs for path in job.inputs} | ({script} if script else set())
    taken = {key(path): "an input" for path in inputs}
    for job in jobs:
        for path in job.outputs.values():
            if key(path) in taken:
                raise InputError(
                    f"{job.name} would write {path}, which is also {taken[key(path)]}. "
                    "Give each output its own name, with {photo}, {folder} and {motion}."
                )
            taken[key(path)] = f"written by {job.name}"
    for job in jobs:
        for path in job.outputs.values():
            if holder := next((taken[parent] for parent in key(path).parents if parent in taken), None):
                raise InputError(f"{job.name} would write {path} inside a folder that is {holder}. Move it.")


def jobs_of(script: Path | str | Mapping | list) -> list[Job]:
    """From a file, or from the same as data, whose paths start at the working folder. A list is one of scenes."""
    path = Path(script) if isinstance(script, Path | str) else None
    values, folder, jobs = read_yaml(path) if path else script, path.parent if path else Path(), []
    try:
        outline = parsed(Outline, {"scenes": values} if isinstance(values, list) else values or {})
    except InputError as error:
        raise InputError(f"{path or 'The script'} cannot be used: {error}") from error
    for number, given in enumerate(outline.scenes, 1):
        name = f"scene {given['name']}" if isinstance(given, dict) and "name" in given else f"scene {number}"
        try:
            unfolded = list(islice(_unfolded(folder, outline, name, given), MAX_JOBS + 1))
        except InputError as error:
            unfolded = [Job(name, fault=str(error))]
        jobs += unfolded
        if len(jobs) > MAX_JOBS:
            raise InputError(f"The script unfolds into over {MAX_JOBS:,} videos. Split it.")
    _check_names(jobs, path)
    return jobs
