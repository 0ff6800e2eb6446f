import re

from support.common import ROOT

LAYERS = "errors arrays runtime formats config motion control picture rig algorithm scene video script data envs"
LAYERS += " evaluate train bench app cli __main__"


def test_imports_point_down_the_layers():
    order, package = LAYERS.split(), ROOT / "jaxanim"
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        for imported in re.findall(r"^ *from jaxanim\.(\w+)", path.read_text(), re.M):
            assert order.index(imported) <= order.index(layer), path
