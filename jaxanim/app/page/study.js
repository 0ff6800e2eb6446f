const $ = (id) => document.getElementById(id);
let page = { visitor: sessionStorage.visitor };

function question([name, text]) {
  const box = $("question").content.cloneNode(true);
  box.querySelector("legend").textContent = text;
  for (const input of box.querySelectorAll("input")) input.name = name;
  return box;
}

async function turn(choices) {
  $("next").disabled = true;
  const body = JSON.stringify({ visitor: page.visitor, left: page.left, choices });
  const response = await fetch("answer", { method: "POST", body }).catch(() => null);
  $("error").hidden = Boolean(response?.ok);
  if (!response?.ok) {
    $("error").textContent = `The answer was not saved. ${response ? await response.text() : "The server has stopped."}`;
    $("next").disabled = false;
    return;
  }
  page = await response.json();
  sessionStorage.visitor = page.visitor;
  [$("page").hidden, $("done").hidden] = [!page.left, Boolean(page.left)];
  $("left").textContent = page.left ? `${page.left} to go` : "";
  if (!page.left) return;
  document.querySelectorAll("video").forEach((video, side) => (video.src = page.videos[side]));
  $("questions").replaceChildren(...Object.entries(page.questions).map(question));
  setTimeout(() => ($("next").disabled = false), 1000 * page.wait);
}

$("page").onsubmit = (event) => {
  event.preventDefault();
  turn(Object.fromEntries(new FormData($("page"))));
};
turn();
