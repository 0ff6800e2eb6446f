"""YAML as people write it, with limits on what it can unfold into."""

from pathlib import Path
from typing import Any, ClassVar

import yaml

from jaxanim.errors import InputError
from jaxanim.formats.files import reason

MAX_BYTES = 4_000_000
MAX_VALUES = 2_000_000
"""With every alias written out."""


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, for the schema to read. YAML 1.1 would make 448 of 0700, and 750 of the name 12:30."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _count(node: yaml.Node, counted: dict[int, int]) -> int:
    if id(node) not in counted:
        counted[id(node)] = MAX_VALUES  # which a node that holds itself then exceeds
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            children, seen = [child for pair in node.value for child in pair], set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} gives {key.value} a second time")
                seen.add(key.value)
        counted[id(node)] = 1 + sum(_count(child, counted) for child in children)
    return counted[id(node)]


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB. Move long paths into CSV files.")
        loader = _Loader(text)
        node = loader.get_single_node()
        if node and _count(node, {}) > MAX_VALUES:
            raise InputError(f"{path} unfolds into over {MAX_VALUES:,} values. Use fewer aliases.")
        return node and loader.construct_document(node)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check the path and the file.") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        problem = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        hints = {
            "escape": " Put Windows paths in single quotes.",
            r"'\t'": " Indent with spaces.",
            "utf-8": " Save it as UTF-8.",
        }
        hint = next((hint for sign, hint in hints.items() if sign in problem), "")
        raise InputError(f"{path} is not valid YAML: {problem}.{hint}") from error
