// The connection and the buttons. Points are in the picture's pixels.
import { Surface } from "./surface.js";

const $ = (id) => document.getElementById(id);
const RETRY_MS = 1000, DOUBLE_CLICK_MS = 500, SIDES = ["left", "right"];
const state = { online: false, recording: false, replaying: false, hands: {}, take: null, busy: "", progress: null };
const shown = []; // when recent frames were painted, and how long after their command
let socket, lastMark = 0;

function send(command) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(command));
}

const surface = new Surface($("picture"), $("selected"), $("pushed"), (command) => {
  if (!command.do.startsWith("look")) complain("");
  send(command);
});
window.jaxanim = { surface, state, shown };

function complain(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}

function update(changes) {
  Object.assign(state, changes);
  if ("error" in changes) complain(changes.error);
  if ("key" in changes) sessionStorage.setItem("key", changes.key);
  if ("settled" in changes) {
    surface.settle(changes.settled);
    $("person").value = surface.person?.number ?? "";
  }
  const busy = Boolean(state.busy);
  surface.setLocked(!state.online || state.replaying);
  document.querySelector("main").classList.toggle("offline", !state.online);
  for (const group of document.querySelectorAll("fieldset")) group.disabled = !state.online;
  [$("busy").hidden, $("cancel").hidden] = [!busy, state.progress === null];
  if ($("doing").textContent !== state.busy) $("doing").textContent = state.busy;
  if (state.progress) $("progress").value = state.progress;
  else $("progress").removeAttribute("value");
  $("record").textContent = state.recording ? "Stop" : "Record";
  $("record").setAttribute("aria-pressed", state.recording);
  const replay = state.take && !state.recording ? `Replay ${state.take.toFixed(1)} s` : "Replay";
  $("replay").textContent = state.replaying ? "Stop replay" : replay;
  $("replay").setAttribute("aria-pressed", state.replaying);
  for (const id of ["choose", "example", "person", "correct", "reset", "record"]) $(id).disabled = busy;
  for (const side of SIDES) Object.assign($(side), { value: state.hands[side] ?? "", disabled: state.replaying });
  for (const id of ["replay", "video", "scene"]) $(id).disabled = busy || !state.take || state.recording;
}

function meet(person) {
  surface.meet(person);
  const numbered = Array.from({ length: person.people }, (_, index) => new Option(`${index + 1} from the left`, index + 1));
  $("person").replaceChildren(new Option(`Most prominent of ${person.people}`, ""), ...numbered);
  $("people").hidden = person.people < 2;
  for (const side of SIDES) {
    const unset = Object.assign(new Option("at ease", "", true, true), { disabled: true });
    $(side).replaceChildren(unset, ...person.shapes.map((name) => new Option(name.replace("_", " "), name)));
  }
}

async function paint(header, content) {
  const { person } = surface, picture = await createImageBitmap(new Blob([content], { type: "image/jpeg" }));
  if (person === surface.person) surface.show(picture, header.pose); // unless replaced while it was decoded
  requestAnimationFrame(() => { // a hidden tab never gets here, so it is sent no more frames
    const now = performance.now();
    shown.push({ time: now, delay: header.mark > lastMark ? now - header.mark : null });
    lastMark = header.mark;
    if (shown.length > 300) shown.shift();
    send({ do: "shown" });
  });
}

function download(name, content) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob([content])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function connect() { // the key brings back this tab's photo and take
  socket = new WebSocket(`ws://${location.host}/live?key=${sessionStorage.getItem("key") ?? ""}`);
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => {
    const end = 4 + new DataView(data).getUint32(0);
    const header = JSON.parse(new TextDecoder().decode(data.slice(4, end)));
    if (header.is === "frame") paint(header, data.slice(end));
    else if (header.is === "person") meet(header);
    else if (header.is === "file") download(header.name, data.slice(end));
    else update({ ...header, online: true });
  };
  socket.onclose = ({ reason }) => {
    const error = reason || "The server has stopped. This page will connect again once it is back.";
    update({ online: false, recording: false, replaying: false, busy: "", progress: null, settled: Infinity, error });
    setTimeout(connect, RETRY_MS);
  };
}

function upload(file) {
  if (!file || !state.online) return;
  const tooLarge = file.size > state.largest;
  complain(tooLarge ? `That file is over ${state.largest / 1e6} MB. Choose a smaller photo.` : "");
  if (!tooLarge) socket.send(file);
}

// The second click of a double-click would undo the first. Not every touch screen counts taps in `detail`.
function onClick(id, action) {
  let last = -Infinity;
  $(id).onclick = ({ detail, timeStamp }) => {
    if (detail > 1 || timeStamp - last < DOUBLE_CLICK_MS) return;
    last = timeStamp;
    complain("");
    action();
  };
}

function setCorrecting(on) {
  $("correct").setAttribute("aria-pressed", on);
  surface.setCorrecting(on);
}

onClick("choose", () => $("file").click());
$("file").onchange = () => { upload($("file").files[0]); $("file").value = ""; };
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => { event.preventDefault(); upload(event.dataTransfer.files[0]); };
for (const id of ["example", "reset", "video", "scene", "cancel"]) onClick(id, () => send({ do: id }));
onClick("record", () => { setCorrecting(false); send({ do: state.recording ? "stop" : "record" }); });
onClick("replay", () => { setCorrecting(false); send({ do: state.replaying ? "stop" : "replay" }); });
onClick("correct", () => { setCorrecting(!surface.correcting); send({ do: "reset" }); });
for (const side of SIDES) $(side).onchange = () => send({ do: "hand", side, shape: $(side).value });
$("error").onclick = () => state.online && complain("");
$("person").onchange = () => { complain(""); send({ do: "choose", person: Number($("person").value) || null }); };
connect();

setInterval(() => {
  const recent = shown.filter(({ time }) => performance.now() - time < 1000);
  const delays = recent.map(({ delay }) => delay).filter(Boolean).sort((a, b) => a - b);
  const delay = delays.length ? `, ${Math.round(delays[delays.length >> 1])} ms from pointer to picture` : "";
  $("rate").textContent = recent.length > 5 && delay ? `${recent.length} frames/s${delay}` : "";
}, 1000);
