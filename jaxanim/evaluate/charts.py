"""What `evaluate motion` shows: error over time, and the methods side by side as stick figures."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure as Chart
from matplotlib.ticker import PercentFormatter

from jaxanim.evaluate.motion import MotionReport
from jaxanim.evaluate.tracking import Trials
from jaxanim.evaluate.trials import distance
from jaxanim.formats.video import Frame, write_video
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.video.sticks import stick_figure

METHODS = {
    "": "learned model",
    "_true": "true simulator",
    "_3d_baseline": "3D baseline",
    "_still": "standing still",
}
_PANEL = 320


def plot_errors(path: Path, body: Body, report: MotionReport) -> None:
    trials, chart = report.trials, Chart((14, 3.6), layout="constrained")
    parts = {
        "Effectors": body.effector_index,
        "Elbows and knees" if body.grounded.any() else "Elbows": body.limb_joints[:, 1],
    }
    *panels, replay = chart.subplots(1, 3)
    replay.plot(np.arange(1, len(report.replay_errors) + 1) / CONTROL_HZ, report.replay_errors)
    replay.set(title="Wrists, replaying torques open loop", xlabel="seconds")
    replay.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    for axes, (title, joints) in zip(panels, parts.items(), strict=True):
        for suffix, name in METHODS.items():
            errors = distance(report.poses[suffix], trials.pose)[..., joints].mean(axis=-1)
            means = np.ma.array(errors, mask=~trials.real).mean(axis=0)
            axes.plot(np.arange(1, len(means)) / CONTROL_HZ, means[1:], label=name)
        axes.set(title=title, xlabel="seconds", ylabel="error, share of torso length", yscale="log")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
        axes.legend(fontsize="small")
    chart.savefig(path, dpi=110)


def _panel(body: Body, title: str, pose: np.ndarray, targets: np.ndarray) -> Frame:
    panel = stick_figure(body, pose, targets, (_PANEL, _PANEL))
    cv2.putText(panel, title, (10, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (30, 30, 30), 1, cv2.LINE_AA)
    return panel


def write_comparison(path: Path, body: Body, trials: Trials, poses: dict[str, np.ndarray], chosen: list[int]) -> None:
    """Those trials in turn: the recording, then each of `poses`, which are by their figures' suffixes."""
    shown = {"recording": trials.pose} | {METHODS[suffix]: pose for suffix, pose in poses.items()}

    def frames(trial: int) -> Iterator[Frame]:
        for frame in np.flatnonzero(trials.real[trial]):
            targets = trials.pose[trial, frame, body.effector_index]
            yield np.hstack([_panel(body, title, poses[trial, frame], targets) for title, poses in shown.items()])

    write_video(path, map(frames, chosen), (len(shown) * _PANEL, _PANEL), CONTROL_HZ)


def write_comparisons(folder: Path, body: Body, report: MotionReport) -> None:
    """One video for each clip: its frontal trials."""
    trials, poses = report.trials, {suffix: pose for suffix, pose in report.poses.items() if suffix != "_still"}
    for number, name in enumerate(dict.fromkeys(trials.names)):
        frontal = np.flatnonzero((np.array(trials.names) == name) & (trials.subjects.figure.camera.yaw == 0))
        path = folder / f"{number:02d}_{Path(name).name.partition('.')[0]}.mp4"
        write_comparison(path, body, trials, poses, frontal.tolist())
