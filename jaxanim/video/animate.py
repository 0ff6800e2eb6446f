"""`animate` and `animate_together`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from jaxanim.algorithm import Models
from jaxanim.errors import InputError
from jaxanim.rig.person import Person
from jaxanim.runtime.cache import keep_compiled_programs
from jaxanim.scene.moves import Move, Push, Torque
from jaxanim.scene.scene import Routine, Scene
from jaxanim.video.video import Video


@dataclass(frozen=True)
class Role:
    """One of a cast."""

    person: Person
    goal: Move | Sequence[Move] | None = None
    pushes: Sequence[Push | Torque] = ()
    place: Sequence[float] | None = None


@cache
def _shipped_models(body: str | None) -> Models:
    return Models.load(body=body)


def _models(body: str | None, models: Models | None) -> Models:
    keep_compiled_programs()
    if models and body not in (None, models.dynamics.body.name):
        raise InputError(f"The models are for the {models.dynamics.body.name} body. Leave out `body`.")
    return models or _shipped_models(body)


def animate(
    person: Person,
    goal: Move | Sequence[Move] | None = None,
    pushes: Sequence[Push | Torque] = (),
    *,
    body: str | None = None,
    models: Models | None = None,
    **options: Any,
) -> Video:
    """`options` are the fields of `SceneOptions`. `models` defaults to the shipped weights for the `body`."""
    return Video(person, Scene(goal, pushes, **options), _models(body, models))


def _role(given: Role | Person | Sequence | Mapping) -> Role:
    try:
        role = (
            Role(**given) if isinstance(given, Mapping) else Role(*given) if isinstance(given, list | tuple) else given
        )
    except TypeError as error:
        raise InputError(f"A role has a person, a goal, pushes and a place: {error}.") from error
    role = Role(role) if isinstance(role, Person) else role
    if not (isinstance(role, Role) and isinstance(role.person, Person)):
        raise InputError("Each of a cast is a Role, a dict or tuple of its fields, or a Person.")
    return role


def animate_together(
    cast: Sequence[Role | Person | Sequence | Mapping],
    *,
    body: str | None = None,
    models: Models | None = None,
    **options: Any,
) -> Video:
    """Several people in one video, the last in front. It takes the options of `animate`, but `place` is each role's."""
    roles = list(map(_role, cast))
    scene = Scene.of_cast([Routine(role.goal, role.pushes, role.place) for role in roles], **options)
    return Video([role.person for role in roles], scene, _models(body, models))
