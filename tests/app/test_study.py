"""The study, served on loopback and used through headless Chromium; and its files."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from jaxanim.app.answers import Answer, add_answer, read_answers
from jaxanim.app.pairs import pairs_in
from jaxanim.app.study import Study, study_application
from jaxanim.errors import InputError
from jaxanim.formats.video import write_video

from support.browser import served

BLOCK_AUTOPLAY = """
    const play = HTMLMediaElement.prototype.play;
    addEventListener("click", (event) => (window.allowed ||= event.target.id === "play"), true);
    HTMLMediaElement.prototype.play = function () {
        return window.allowed ? play.call(this) : Promise.reject(new DOMException("blocked", "NotAllowedError"));
    };
"""
GREEN_CENTRE = """(canvas) => {
    const { width, height } = canvas, { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    const green = [...Array(width * height).keys()].filter((pixel) => data[4 * pixel + 1] > 200);
    const mean = (part) => green.reduce((sum, pixel) => sum + part(pixel) + 0.5, 0) / green.length;
    return [mean((pixel) => pixel % width) / width, mean((pixel) => Math.floor(pixel / width)) / height, width, height];
}"""


def write_clip(path, size=(96, 64)):
    write_video(path, [np.full((6, *size[::-1], 3), 90, np.uint8)], size, 30)


@pytest.fixture
def folders(tmp_path):
    for name in ("reach.webm", "push_1.webm"):
        write_clip(tmp_path / "ours" / name)
    return [tmp_path / "ours", shutil.copytree(tmp_path / "ours", tmp_path / "<b>theirs")]


@pytest.fixture
def targets(tmp_path):
    (folder := tmp_path / "targets").mkdir()
    Image.new("RGB", (600, 400)).save(folder / "me.jpg")
    for name in ("reach", "push_1"):
        (folder / f"{name}.csv").write_text("time,left_wrist_x,left_wrist_y\n0,450,100\n")
    return folder


@pytest.fixture
def answers(tmp_path):
    return tmp_path / "answers.jsonl"


def application(pairs, answers, wait=0.1):
    return study_application(Study(pairs, answers, 20, wait), "127.0.0.1")


def choose_left(page):
    expect(page.locator("#hint")).to_have_text("Answer each question.")
    for choice in page.locator("input[value=left]").all():
        expect(page.locator("#next")).to_be_disabled()
        choice.check()


def test_a_visitor_carries_on_through_a_restart_a_reload_and_a_new_tab(page, folders, targets, answers):
    pairs = pairs_in(folders, targets)
    with served(application(pairs, answers)) as address:
        page.goto(address)
        expect(page.locator("#intro")).to_contain_text("2 pairs")
        page.click("#start")
        choose_left(page)
        asked = page.locator("legend").all_inner_texts()
        assert "ours" not in page.content()
        left, right = (canvas.evaluate(GREEN_CENTRE) for canvas in page.locator("canvas").all())
        assert left == right
        np.testing.assert_allclose(left[:2], (0.75, 0.25), atol=0.005)
    page.click("#next")
    expect(page.locator("#error")).to_contain_text("not saved yet")
    with served(application(pairs, answers), address):
        page.dblclick("#next")
        expect(page.locator("#left")).to_have_text("1 to go")
        page.reload()
        other = page.context.new_page()
        other.goto(address)
        for tab in (other, page):
            expect(tab.locator("#left")).to_have_text("1 to go")
        for tab in (other, page):
            choose_left(tab)
            asked += tab.locator("legend").all_inner_texts()
            tab.click("#next")
            expect(tab.locator("#done")).to_be_visible()
        page.on("dialog", lambda dialog: dialog.accept())
        page.click("#afresh")
        expect(page.locator("#intro")).to_be_visible()
    rows = [json.loads(line) for line in answers.read_text().splitlines()]
    assert [row["preferred"]["real"] for row in rows] == [row["left"] for row in rows]
    assert sorted(row["video"] for row in rows) == ["push_1", "reach"]
    assert (len({row["visitor"] for row in rows}), len(set(asked))) == (1, 3)


def test_a_video_that_cannot_play_gets_no_vote(page, folders, answers, cli):
    pairs = pairs_in(folders)[:1]
    pairs[0].left.write_bytes(b"in no form that a browser plays")
    with served(application(pairs, answers, wait=0)) as address:
        page.goto(address)
        page.click("#start")
        expect(page.locator("#hint")).to_contain_text("cannot play")
        expect(page.locator("#next")).to_be_disabled()
        page.click("#skip")
        expect(page.locator("#done")).to_be_visible()
    assert [answer.preferred for answer in read_answers(answers)] == [{}]
    assert "%" not in cli("study", "--tally")[1].partition("\n")[2]


def test_blocked_autoplay_offers_play_and_keeps_next_locked(page, folders, answers):
    page.add_init_script(BLOCK_AUTOPLAY)
    with served(application(pairs_in(folders), answers, wait=0)) as address:
        page.goto(address)
        page.click("#start")
        expect(page.locator("#play")).to_be_visible()
        for choice in page.locator("input[value=right]").all():
            choice.check()
        page.wait_for_timeout(300)
        expect(page.locator("#next")).to_be_disabled()
        page.click("#play")
        page.click("#next")
        expect(page.locator("#left")).to_have_text("1 to go")
    assert len(read_answers(answers)) == 1


def test_a_hasty_answer_is_refused(page, folders, answers):
    with served(application(pairs_in(folders), answers, wait=600)) as address:
        shown = page.request.post(f"{address}/answer", data={}).json()
        hasty = {"videos": shown["videos"], "choices": dict.fromkeys(shown["questions"], "left")}
        assert page.request.post(f"{address}/answer", data=hasty).status == 429
    assert not answers.exists()


def test_visitors_get_their_own_order_and_sides(folders, answers):
    study = Study(pairs_in(folders), answers, 1, 0)
    assert len({(pair.left, pair.right) for visitor in range(40) for pair in study.remaining(str(visitor))}) == 4


def test_a_damaged_line_costs_only_itself(cli, answers):
    votes = [json.dumps({"version": 1, "left": "a", "right": "b", "preferred": {"real": side}}) for side in "abc"]
    good, other, stray = (vote.encode() for vote in votes)
    lines = [good, b"\xff\0", good + good, good[:30] + good, stray, b"", b"[]", other, other, good, good, good]
    answers.write_bytes(b"\n".join(lines))
    add_answer(answers, Answer(left="b", right="a", preferred={"real": "a"}))
    assert json.loads(answers.read_bytes().splitlines()[-1])["left"] == "b"
    _, table, messages = cli("study", "--tally")
    assert "80% 49% to 94% 10" in " ".join(table.split())
    assert "lines 2, 4, 5, 7." in messages


@pytest.mark.parametrize(("content", "status"), [('{"version": 1, "visitor": "0a', 0), ('{"version": 1}', 2), ("a", 2)])
def test_only_a_file_of_something_else_is_refused(cli, answers, content, status):
    answers.write_text(content)
    assert cli("study", "--tally")[0] == status


def test_what_cannot_be_compared_is_named(folders, targets, tmp_path, capsys):
    for given, cause in (([], "two or more"), ([*folders, tmp_path / "thirs"], "thirs is not a folder")):
        with pytest.raises(InputError, match=cause):
            pairs_in(given)
    write_clip(tmp_path / "third" / "other.webm")
    with pytest.raises(InputError, match="third has a namesake"):
        pairs_in([*folders, tmp_path / "third"])
    write_clip(tmp_path / "third" / "reach.webm", (48, 32))
    with pytest.raises(InputError, match=r"96×64 but .* 48×32"):
        pairs_in([*folders, tmp_path / "third"])
    assert "namesake: other." in capsys.readouterr().err
    assert [pair.questions for pair in pairs_in(folders)] == [["real", "recovers"], ["real"]]
    Image.new("RGB", (400, 400)).save(targets / "me.jpg")
    with pytest.raises(InputError, match="not the shape of"):
        pairs_in(folders, targets)
    (targets / "me.jpg").unlink()
    with pytest.raises(InputError, match="Put that photo beside it"):
        pairs_in(folders, targets)


def test_targets_move_as_the_path_file_says(folders, targets):
    (targets / "reach.csv").write_text("time,right_wrist_x,right_wrist_y\n0,-0.5,199.5\n1,599.5,99.5\n")
    (path,) = pairs_in(folders, targets)[1].targets
    assert path[::15] == [[0, 0.5], [0.5, 0.375], [1, 0.25]]
