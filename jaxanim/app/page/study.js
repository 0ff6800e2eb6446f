// The study's pages: instructions, then a pair at a time.
import { Players } from "./players.js";

const $ = (id) => document.getElementById(id);
const players = new Players([...document.querySelectorAll("figure")], refresh);
const choices = () => Object.fromEntries(new FormData($("page")));
let page = {}, waiting = false, retry;

function show(part) {
  for (const id of ["intro", "page", "done"]) $(id).hidden = id !== part;
  scrollTo(0, 0);
  $("afresh").hidden = !page.done;
  $("left").textContent = part === "page" ? `${page.left} to go` : "";
}

function refresh() {
  const loaded = players.page === page, broken = loaded && players.broken;
  const watched = loaded && players.watched > page.wait;
  const answered = loaded && Object.keys(choices()).length === Object.keys(page.questions).length;
  $("next").disabled = waiting || broken || !watched || !answered;
  $("play").hidden = !loaded || broken || !players.paused;
  [$("skip").hidden, $("skip").disabled, $("questions").hidden] = [!broken, waiting, broken];
  let hint = answered ? "" : "Answer each question.";
  if (!watched) hint = !loaded ? "Loading the videos." : players.paused ? "Press Play to watch." : "Watch both videos.";
  if (broken) hint = "This browser cannot play one of these videos. Skip them; that counts as no vote.";
  if ($("hint").textContent !== hint) $("hint").textContent = hint;
}

function question([name, text]) {
  const box = $("question").content.cloneNode(true);
  box.querySelector("legend").textContent = text;
  for (const input of box.querySelectorAll("input")) input.name = name;
  return box;
}

// Nothing is lost if it fails: the choices stay, and the step can be tried again.
async function attempt(step, failure) {
  if (waiting) return;
  [waiting, $("error").hidden] = [true, true];
  const next = await step().catch((error) => {
    $("cause").textContent = `${failure} ${error instanceof TypeError ? "The server does not answer." : error.message}`;
    [$("error").hidden, retry] = [false, () => attempt(step, failure)];
  });
  waiting = false;
  next?.();
}

function present() {
  show("page");
  $("questions").replaceChildren(...Object.entries(page.questions).map(question));
  attempt(() => players.load(page), "The videos did not load.");
}

function introduce() {
  $("count").textContent = page.left === 1 ? "one pair" : `${page.left} pairs`;
  show("intro");
}

function turn(fields, failure) {
  attempt(async () => {
    const body = JSON.stringify({ visitor: page.visitor, ...fields() });
    const response = await fetch("answer", { method: "POST", body });
    if (!response.ok) throw new Error(await response.text());
    page = await response.json();
    return !page.left ? () => show("done") : page.done ? present : introduce;
  }, failure);
}

$("page").onsubmit = (event) => {
  event.preventDefault();
  turn(() => ({ videos: page.videos, choices: choices() }), "Your answer is not saved yet.");
};
$("skip").onclick = () => turn(() => ({ videos: page.videos }), "The pair is not skipped yet.");
$("afresh").onclick = () => {
  if (confirm("Start again as a new visitor? Do so only if you are not the person who has answered so far.")) {
    turn(() => ({ afresh: true }), "The study did not start.");
  }
};
$("start").onclick = present;
$("play").onclick = () => players.play();
$("retry").onclick = () => retry();
turn(() => ({}), "The study did not start.");
