// The picture: what is drawn over it, and what pointers and keys do on it.
const GREEN = "#28dc46", ORANGE = "#ff9d1c";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HARDEST = 1.5; // times a firm push, which is a flick one torso length long
const NUDGE = 0.08, CORRECTION = 0.02; // torso lengths for each press of an arrow key
const PAUSE_MS = 600; // in those presses, after which a correction is sent
const MARGIN = 16; // screen pixels between a ring's centre and the picture's edge

const spoken = (name) => name.replace("_", " ");
const plus = (a, b) => [a[0] + b[0], a[1] + b[1]];
const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
const distance = (a, b) => Math.hypot(...minus(a, b));
const nearest = (items, gap) => items.reduce((best, item) => (gap(item) < gap(best) ? item : best));

function distanceToBone(point, base, tip) {
  const [x, y] = minus(point, base), [dx, dy] = minus(tip, base);
  const share = Math.min(Math.max((x * dx + y * dy) / (dx * dx + dy * dy || 1), 0), 1);
  return Math.hypot(x - share * dx, y - share * dy);
}

function offer(selector, names, usual) {
  const chosen = names.includes(selector.value) ? selector.value : usual;
  selector.replaceChildren(...names.map((name) => new Option(spoken(name), name, false, name === chosen)));
}

export class Surface {
  correcting = false;
  grips = new Map(); // by pointer, so that two fingers can move two limbs
  corrections = new Map(); // by joint: those that the server has yet to accept or refuse

  constructor(canvas, selector, pushSelector, send) {
    Object.assign(this, { canvas, selector, pushSelector, send, pen: canvas.getContext("2d") });
    canvas.onpointerdown = (event) => this.ready && event.button === 0 && !event.ctrlKey && this.press(event);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerleave = () => this.send({ do: "look_away" });
    canvas.onpointerup = (event) => this.release(event);
    canvas.onpointercancel = (event) => { this.grips.delete(event.pointerId); this.paint(); };
    document.onkeydown = (event) => void (this.ready && event.target.tagName !== "SELECT" && this.key(event));
    selector.onchange = window.onresize = () => this.paint();
  }

  get ready() { return !this.locked && Boolean(this.correcting ? this.person : this.pose); }

  meet(person) {
    const [width, height] = person.size, { canvas } = this;
    Object.assign(this, { person, pose: null });
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      this.picture = null;
    }
    canvas.style.setProperty("--aspect", width / height);
    offer(this.pushSelector, person.joints.filter((_, joint) => person.firm[joint]), "chest");
    this.setCorrecting(this.correcting);
  }

  setCorrecting(on) {
    this.correcting = on;
    if (this.person) offer(this.selector, on ? Object.keys(this.person.marks) : this.person.limbs);
    this.paint();
  }

  setLocked(on) {
    this.canvas.classList.toggle("locked", (this.locked = on));
    if (on) this.grips.clear();
    this.paint();
  }

  // The server has dealt with the corrections that were sent up to this time.
  settle(mark) {
    for (const [name, { sent }] of this.corrections) if (sent <= mark) this.corrections.delete(name);
  }

  show(picture, pose) {
    this.picture?.close();
    Object.assign(this, { picture, pose });
    this.paint();
  }

  mark(name) {
    const grip = [...this.grips.values()].find((grip) => grip.held && grip.name === name);
    return grip ? plus(grip.to, grip.offset) : (this.corrections.get(name)?.point ?? this.person.marks[name]);
  }

  // What can be taken hold of, as names and points. A ring that would leave the picture waits at its edge.
  rings() {
    if (!this.ready) return [];
    const { limbs, joints, marks, size } = this.person, margin = MARGIN * this.pixel;
    const inside = (point) => point.map((part, axis) => Math.min(Math.max(part, margin), size[axis] - margin));
    if (this.correcting) return Object.keys(marks).map((name) => [name, inside(this.mark(name))]);
    return limbs.map((name) => [name, inside(this.pose[joints.indexOf(name)])]);
  }

  get pixel() { return this.canvas.width / this.canvas.clientWidth; }

  place(event) {
    const box = this.canvas.getBoundingClientRect();
    return [(event.clientX - box.left) * this.pixel, ((event.clientY - box.top) * this.canvas.height) / box.height];
  }

  command(action, joint, [x, y], event) { this.send({ do: action, joint, x, y, mark: event.timeStamp }); }

  correct(joint, point, delay = 0) {
    const correction = { point };
    this.corrections.set(joint, correction);
    setTimeout(() => {
      if (this.corrections.get(joint) !== correction) return; // it has moved again since
      correction.sent = performance.now();
      this.command("correct", joint, point, { timeStamp: correction.sent });
    }, delay);
  }

  press(event) {
    const from = this.place(event), { torso, joints, parents, firm } = this.person, { pose } = this;
    const [name, point] = nearest(this.rings(), ([, ring]) => distance(ring, from));
    const grip = { from, to: from, name, offset: minus(point, from) };
    grip.held = distance(point, from) < Math.max(0.16 * torso, 22 * this.pixel);
    const touches = (parent, bone) => distanceToBone(from, pose[parent], pose[bone + 1]) < 0.38 * torso;
    if (!grip.held && !this.correcting && parents.some(touches)) {
      grip.pushed = nearest([...joints.keys()].filter((joint) => firm[joint]), (joint) => distance(pose[joint], from));
    }
    if (grip.held) this.selector.value = name;
    this.grips.set(event.pointerId, grip);
    this.canvas.setPointerCapture(event.pointerId);
  }

  move(event) {
    if (this.ready && !this.correcting && event.isPrimary) this.command("look", "", this.place(event), event);
    const grip = this.grips.get(event.pointerId);
    if (!grip) return;
    grip.to = this.place(event);
    if (grip.held && !this.correcting) this.command("drag", grip.name, plus(grip.to, grip.offset), event);
    else this.paint();
  }

  force({ from, to, pushed }) {
    const reach = Math.max(this.person.torso, distance(to, from) / HARDEST);
    return minus(to, from).map((part) => (part / reach) * this.person.firm[pushed]);
  }

  release(event) {
    const grip = this.grips.get(event.pointerId);
    if (!this.grips.delete(event.pointerId)) return;
    const clicked = distance(grip.to, grip.from) < 6 * this.pixel;
    if (this.correcting) {
      if (grip.held && !clicked) this.correct(grip.name, plus(grip.to, grip.offset));
    } else if (clicked && !grip.held) this.command("reach", grip.name, grip.to, event);
    else if (grip.pushed) this.push(grip, event);
    this.paint();
  }

  push(grip, event) {
    this.command("push", this.person.joints[grip.pushed], this.force(grip), event);
    this.grips.set(grip, grip); // its arrow stays for a moment
    setTimeout(() => { this.grips.delete(grip); this.paint(); }, 700);
  }

  key(event) {
    const name = this.selector.value, { torso, joints } = this.person, arrow = ARROWS[event.key];
    if (!arrow || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const step = (length) => arrow.map((part) => part * length);
    if (this.correcting) this.correct(name, plus(this.mark(name), step(CORRECTION * torso)), PAUSE_MS);
    else if (!event.shiftKey) this.command("nudge", name, step(NUDGE), event);
    else if (!event.repeat) {
      const pushed = joints.indexOf(this.pushSelector.value), from = this.pose[pushed];
      this.push({ from, to: plus(from, step(torso)), pushed }, event);
    }
    this.paint();
  }

  paint() {
    if (!this.picture) return;
    const { pen, pixel } = this;
    pen.drawImage(this.picture, 0, 0);
    Object.assign(pen, { lineCap: "round", lineJoin: "round", font: `600 ${14 * pixel}px system-ui`, textAlign: "center" });
    const outlined = (colour, path) => {
      for (const [style, width] of [["#0008", 5], [colour, 2.5]]) {
        Object.assign(pen, { strokeStyle: style, lineWidth: width * pixel });
        pen.stroke(path);
      }
    };
    const label = (text, [x, y]) => {
      Object.assign(pen, { strokeStyle: "#000c", fillStyle: "white", lineWidth: 4 * pixel });
      pen.strokeText(text, x, y - 18 * pixel);
      pen.fillText(text, x, y - 18 * pixel);
    };
    for (const [name, point] of this.rings()) {
      const ring = new Path2D(), chosen = name === this.selector.value;
      ring.arc(...point, (this.correcting ? 7 : chosen ? 14 : 11) * pixel, 0, 2 * Math.PI);
      outlined(this.correcting ? ORANGE : GREEN, ring);
      if (this.correcting && chosen) label(spoken(name), point);
    }
    for (const grip of this.grips.values()) {
      if (!grip.pushed || distance(grip.to, grip.from) < 6 * pixel) continue;
      const [dx, dy] = minus(grip.to, grip.from), bearing = Math.atan2(dy, dx), arrow = new Path2D();
      arrow.moveTo(...grip.from);
      for (const turn of [0.5, -0.5]) {
        arrow.lineTo(...grip.to);
        arrow.lineTo(grip.to[0] - 14 * pixel * Math.cos(bearing + turn), grip.to[1] - 14 * pixel * Math.sin(bearing + turn));
      }
      outlined(ORANGE, arrow);
      label(`${Math.round(Math.hypot(...this.force(grip)))} N at the ${spoken(this.person.joints[grip.pushed])}`, grip.to);
    }
  }
}
