import numpy as np

from jaxanim.rig.cut.fill import shift_fill
from jaxanim.rig.raster import stroke

from support.people import MAGENTA


def test_a_horizon_goes_on_behind_a_leg():
    view = np.repeat(np.uint8([[[200, 220, 255]], [[40, 90, 30]]]), 30, axis=0).repeat(80, axis=1)
    leg = stroke(view.shape, np.array([[40.0, 0], [40, 60]]), 12)
    assert np.abs(shift_fill(np.where(leg[..., None], MAGENTA, view), ~leg, leg, 4) - view).max() < 12


def test_a_thing_on_a_plain_wall_leaves_no_echo_behind_an_arm():
    wall = np.full((120, 160, 3), 180, np.uint8)
    wall[:, 30:42] = 20
    wall[::4, :30] = 60
    arm = stroke(wall.shape, np.array([[95.0, 0], [95, 120]]), 32)
    assert np.abs(shift_fill(wall, ~arm, arm, 4) - 180)[:, 75:125].max() < 25


def test_railings_go_on_in_step():
    railings = np.broadcast_to(np.uint8(np.arange(200) // 8 % 3 == 0)[None, :, None] * np.uint8(200), (100, 200, 3))
    arm = stroke(railings.shape, np.array([[80.0, 0], [110, 100]]), 14)
    assert np.abs(shift_fill(railings * ~arm[..., None], ~arm, arm, 4) - railings)[arm].mean() < 10
