// The picture: what is drawn over it, and what pointers and keys do on it.
const GREEN = "#28dc46", ORANGE = "#ff9d1c";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HARDEST = 1.5; // times a firm push, which is a flick one torso length long

const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
const distance = (a, b) => Math.hypot(...minus(a, b));
const nearest = (items, gap) => items.reduce((best, item) => (gap(item) < gap(best) ? item : best));

function distanceToBone(point, base, tip) {
  const [x, y] = minus(point, base), [dx, dy] = minus(tip, base);
  const share = Math.min(Math.max((x * dx + y * dy) / (dx * dx + dy * dy || 1), 0), 1);
  return Math.hypot(x - share * dx, y - share * dy);
}

export class Surface {
  correcting = false;
  grips = new Map(); // by pointer, so that two fingers can move two limbs

  constructor(canvas, selector, send) {
    Object.assign(this, { canvas, selector, send, pen: canvas.getContext("2d") });
    canvas.onpointerdown = (event) => this.pose && this.press(event);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = (event) => this.release(event);
    canvas.onpointercancel = (event) => this.grips.delete(event.pointerId);
    canvas.onkeydown = (event) => this.pose && this.key(event);
    selector.onchange = () => this.paint();
  }

  meet(person) {
    Object.assign(this, { person, pose: null, picture: null });
    [this.canvas.width, this.canvas.height] = person.size;
    this.canvas.className = person.size[0] > person.size[1] ? "wide" : "tall";
    this.setCorrecting(this.correcting);
  }

  setCorrecting(on) {
    this.correcting = on;
    const chosen = this.selector.value, names = Object.keys(this.handles(true));
    this.selector.replaceChildren(...names.map((name) => new Option(name.replace("_", " "), name, false, name === chosen)));
    this.paint();
  }

  show(picture, pose, targets) {
    this.picture?.close();
    Object.assign(this, { picture, pose, targets });
    this.paint();
  }

  // What can be taken hold of, by name.
  handles(namesOnly = false) {
    if (!this.person) return {};
    if (this.correcting) return this.person.marks;
    const { limbs, joints } = this.person;
    return Object.fromEntries(limbs.map((name) => [name, namesOnly || this.pose[joints.indexOf(name)]]));
  }

  get pixel() { return this.canvas.width / this.canvas.clientWidth; }

  place(event) {
    const box = this.canvas.getBoundingClientRect();
    return [(event.clientX - box.left) * this.pixel, ((event.clientY - box.top) * this.canvas.height) / box.height];
  }

  command(action, joint, [x, y], event) { this.send({ do: action, joint, x, y, mark: event.timeStamp }); }

  press(event) {
    const from = this.place(event), { torso, joints, parents, firm } = this.person, { pose } = this;
    const [name, point] = nearest(Object.entries(this.handles()), ([, own]) => distance(own, from));
    const grip = { from, to: from, name, offset: minus(point, from) };
    grip.held = distance(point, from) < Math.max(0.16 * torso, 22 * this.pixel);
    if (!grip.held && parents.some((parent, bone) => distanceToBone(from, pose[parent], pose[bone + 1]) < 0.38 * torso)) {
      grip.pushed = nearest([...joints.keys()].filter((joint) => firm[joint]), (joint) => distance(pose[joint], from));
    }
    if (grip.held) this.selector.value = name;
    this.grips.set(event.pointerId, grip);
    this.canvas.setPointerCapture(event.pointerId);
  }

  move(event) {
    const grip = this.grips.get(event.pointerId);
    if (!grip) return;
    grip.to = this.place(event);
    const point = [grip.to[0] + grip.offset[0], grip.to[1] + grip.offset[1]];
    if (grip.held && !this.correcting) return this.command("drag", grip.name, point, event);
    if (grip.held) this.person.marks[grip.name] = point;
    this.paint();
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
      if (grip.held && !clicked) this.command("correct", grip.name, this.person.marks[grip.name], event);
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
    const name = this.selector.value, { torso, limbs, joints, marks } = this.person, arrow = ARROWS[event.key];
    if (this.correcting && event.key === "Enter") this.command("correct", name, marks[name], event);
    if (!arrow) return;
    event.preventDefault();
    const moved = (point, step) => point.map((part, axis) => part + step * torso * arrow[axis]);
    if (this.correcting) marks[name] = moved(marks[name], 0.02);
    else if (event.shiftKey) {
      const pushed = joints.indexOf("chest"), from = this.pose[pushed];
      if (!event.repeat) this.push({ from, to: moved(from, 1), pushed }, event);
    } else if (this.targets.length) {
      const limb = limbs.indexOf(name);
      this.command("drag", name, (this.targets[limb] = moved(this.targets[limb], 0.08)), event);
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
    for (const [name, point] of Object.entries(this.handles())) {
      const ring = new Path2D(), chosen = name === this.selector.value;
      ring.arc(...point, (this.correcting ? 7 : chosen ? 14 : 11) * pixel, 0, 2 * Math.PI);
      outlined(this.correcting ? ORANGE : GREEN, ring);
      if (this.correcting && chosen) label(name.replace("_", " "), point);
    }
    for (const grip of this.grips.values()) {
      if (!grip.pushed || this.correcting || distance(grip.to, grip.from) < 6 * pixel) continue;
      const [dx, dy] = minus(grip.to, grip.from), bearing = Math.atan2(dy, dx), arrow = new Path2D();
      arrow.moveTo(...grip.from);
      for (const turn of [0.5, -0.5]) {
        arrow.lineTo(...grip.to);
        arrow.lineTo(grip.to[0] - 14 * pixel * Math.cos(bearing + turn), grip.to[1] - 14 * pixel * Math.sin(bearing + turn));
      }
      outlined(ORANGE, arrow);
      label(`${Math.round(Math.hypot(...this.force(grip)))} N at the ${this.person.joints[grip.pushed].replace("_", " ")}`, grip.to);
    }
  }
}
