// The connection and the buttons. Points are in the picture's pixels.
import { Surface } from "./surface.js";

const $ = (id) => document.getElementById(id);
const socket = new WebSocket(`ws://${location.host}/live`);
socket.binaryType = "arraybuffer";
const state = { recording: false, replaying: false, take: null, busy: "" };
const shown = []; // when recent frames were painted, and how long after their command
let lastMark = 0;

function send(command) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(command));
}

const surface = new Surface($("picture"), $("selected"), send);
window.jaxanim = { surface, state, shown };

function complain(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}

function update(changes) {
  Object.assign(state, changes);
  if (changes.error || changes.busy) complain(changes.error ?? "");
  $("busy").hidden = !state.busy;
  $("doing").textContent = state.busy;
  $("record").textContent = state.recording ? "Stop" : "Record";
  $("record").setAttribute("aria-pressed", state.recording);
  $("replay").textContent = state.take ? `Replay ${state.take.toFixed(1)} s` : "Replay";
  $("replay").setAttribute("aria-pressed", state.replaying);
  for (const id of ["choose", "example", "correct", "reset", "record"]) $(id).disabled = Boolean(state.busy);
  for (const id of ["replay", "video", "scene"]) $(id).disabled = Boolean(state.busy) || !state.take || state.recording;
}

async function paint(header, content) {
  const { person } = surface, picture = await createImageBitmap(new Blob([content], { type: "image/jpeg" }));
  if (person === surface.person) surface.show(picture, header.pose, header.targets); // unless replaced while it was decoded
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

socket.onmessage = ({ data }) => {
  const end = 4 + new DataView(data).getUint32(0);
  const header = JSON.parse(new TextDecoder().decode(data.slice(4, end)));
  if (header.is === "frame") paint(header, data.slice(end));
  else if (header.is === "person") surface.meet(header);
  else if (header.is === "file") download(header.name, data.slice(end));
  else update(header);
};
socket.onclose = ({ reason }) => update({ busy: "", error: reason || "The server has stopped. Start it again, and reload." });

function upload(file) {
  if (!file) return;
  const largest = surface.person?.largest ?? Infinity;
  if (file.size > largest) complain(`That file is over ${largest / 1e6} MB. Choose a smaller photo.`);
  else socket.send(file);
}

function setCorrecting(on) {
  $("correct").setAttribute("aria-pressed", on);
  surface.setCorrecting(on);
}

$("choose").onclick = () => $("file").click();
$("file").onchange = () => { upload($("file").files[0]); $("file").value = ""; };
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => { event.preventDefault(); upload(event.dataTransfer.files[0]); };
for (const id of ["example", "reset", "video", "scene"]) $(id).onclick = () => send({ do: id });
$("record").onclick = () => { setCorrecting(false); send({ do: state.recording ? "stop" : "record" }); };
$("replay").onclick = () => { setCorrecting(false); send({ do: state.replaying ? "stop" : "replay" }); };
$("correct").onclick = () => { setCorrecting(!surface.correcting); send({ do: "reset" }); };

setInterval(() => {
  const recent = shown.filter(({ time }) => performance.now() - time < 1000);
  const delays = recent.map(({ delay }) => delay).filter(Boolean).sort((a, b) => a - b);
  const delay = delays.length ? `, ${Math.round(delays[delays.length >> 1])} ms from pointer to picture` : "";
  $("rate").textContent = recent.length > 5 && delay ? `${recent.length} frames/s${delay}` : "";
}, 1000);
