import json

import pytest
from playwright.sync_api import expect

import jaxanim
from jaxanim.app import live
from jaxanim.app.study import pages_of, study_application
from jaxanim.runtime.sharding import Sharding

from support.browser import served


@pytest.fixture(scope="module")
def studio(person, models):
    return live.Studio(person, models, 256, Sharding.of(1))


@pytest.fixture(scope="module")
def address(studio):
    with served(live.live_application(studio, "127.0.0.1")) as address:
        yield address


def test_the_study_saves_each_answer_and_tallies_them(page, cli, tmp_path, person):
    video = jaxanim.animate(person, seconds=0.2, size=256, skeleton=True)
    for method in ("ours", "<b>theirs"):
        for name in ("reach.webm", "push_1.webm"):
            video.save(tmp_path / method / name)
    pages, answers, asked = pages_of([tmp_path / "ours", tmp_path / "<b>theirs"]), tmp_path / "answers.jsonl", []
    with served(study_application(pages, answers, 20, 1.0, "127.0.0.1")) as address:
        page.goto(address)
        for number in (1, 2):
            expect(page.locator("#left")).to_have_text(f"{3 - number} to go")
            assert "ours" not in page.content()
            asked += page.locator("legend").all_inner_texts()
            for choice in page.locator("input[value=left]").all():
                choice.check()
            page.click("#next")
        expect(page.locator("#done")).to_be_visible()
        hasty = page.request.post(f"{address}/answer", data={}).json() | {
            "choices": dict.fromkeys(["real", "tracks", "recovers"], "left")
        }
        assert page.request.post(f"{address}/answer", data=hasty).status == 429
    rows = [json.loads(line) for line in answers.read_text().splitlines()]
    assert [row["preferred"]["real"] for row in rows] == [row["left"] for row in rows]
    assert (len(rows), len(set(asked))) == (2, 3)

    votes = [{"left": "a", "right": "b", "preferred": {"real": "ab"[number < 2]}} for number in range(10)]
    answers.write_text("".join(json.dumps(vote) + "\n" for vote in votes))
    assert "80% 49% to 94% 10" in " ".join(cli("study", "--tally")[1].split())
    assert cli("study", "ours")[0] == 2
