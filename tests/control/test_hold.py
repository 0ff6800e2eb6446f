import jax
import jax.numpy as jnp
import numpy as np

from jaxanim import Hold, Push, Reach, Timeline, animate, envs
from jaxanim.arrays import take
from jaxanim.control.advance import perform
from jaxanim.control.character import muscle_torque
from jaxanim.control.goal import LEAN, NOW, limb_lengths, within_reach
from jaxanim.motion.body import UPPER

from support.common import TARGET, joint

perform = jax.jit(perform)


def characters(policy, dynamics, video):
    portrait, start, cues = video.cast[0].actor.portrait, video.start, video.cues
    given = portrait.figure, portrait, start.replace(acting=None), cues.replace(acting=None)
    return take(perform(policy, dynamics, *given), slice(-1))


def test_the_grip_closes_at_rest_outlasts_a_push_and_opens_for_a_new_goal(person, models):
    moves = Timeline(Reach(left=TARGET), Hold(3), Reach(left=(600, 400)))
    video = animate(person, moves, [Push(2.5, "chest", (300, 0))], still=True)
    steps = characters(models.policy, models.dynamics, video)
    assert steps.hold.grip[np.array([20, 70, 85, 140])].tolist() == [0, 1, 1, 0]
    assert np.linalg.norm(video.poses[120] - video.poses[74], axis=-1).max() < 0.02 * video.torso
    assert np.linalg.norm(joint(video, "left_wrist")[-1] - (600, 400)) < 0.03 * video.torso
    # The torques that users save are the ones that moved the body.
    tensed = muscle_torque(UPPER, jax.tree.map(lambda leaf: leaf[82], steps), steps.action[83])
    np.testing.assert_allclose(video.torques[82], tensed, atol=0.01)
    assert not characters(models.policy.replace(holds=False), models.dynamics, video).hold.grip.any()


def test_a_pose_that_a_push_has_just_disturbed_is_not_held(person):
    video = animate(person, pushes=[Push(0.4, "chest", (300, 0))], seconds=4, still=True)
    assert np.linalg.norm(video.poses[-1] - video.poses[0], axis=-1).max() < 0.03 * video.torso


def test_held_targets_in_reach_stay_and_opposite_pulls_cancel_the_lean(rng):
    scales, pose = np.ones(len(UPPER.bones)), np.zeros((len(UPPER.joints), 2))
    arm, bearings = limb_lengths(UPPER, scales)[0], rng.uniform(0, 2 * np.pi, (50, 2))
    near = arm * rng.random((50, 2, 1)) * np.stack([np.cos(bearings), np.sin(bearings)], axis=-1)
    np.testing.assert_allclose(within_reach(UPPER, scales, pose, near, held=True), near)
    alone, both = within_reach(UPPER, scales, pose, np.array([[(9.0, 0), (0, 1)], [(9, 0), (-9, 0)]]), held=True)[
        :, 0, 0
    ]
    np.testing.assert_allclose(alone - both, LEAN)


def test_a_far_reach_of_one_arm_never_jumps_as_the_other_is_sent_elsewhere(person):
    moves = Timeline(
        Reach(left=(3000, 300)), Reach(right=(-3000, 300)), Reach(left=(9000, 0), right=(-9000, 0)), Hold(1)
    )
    targets = animate(person, moves).cues.goal.targets[:, NOW]
    assert np.abs(np.diff(targets, 2, axis=0)).max() < 0.03


def test_faulty_motors_do_not_keep_a_body_from_tensing():
    env = envs.make("recovery", tracks=64, posture=True, randomise={"strength": 0.3, "delay": 1}).core
    env = env.replace(tracks=env.tracks.replace(push=0 * env.tracks.push))

    def step(episode, _):
        return env.step(episode, episode.character.mean_action)[0], None

    assert jax.lax.scan(step, env.reset(jnp.int32(0)), length=30)[0].character.hold.grip == 1
