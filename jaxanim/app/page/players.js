// The study's two videos. They start and loop together, and get the same targets.
const GREEN = "#28dc46", RADIUS = 0.016; // of the picture's longest side
const LONGEST_TICK = 0.25; // seconds; time in a hidden tab is not time watched

export class Players {
  constructor(figures, onchange) {
    this.videos = figures.map((figure) => figure.querySelector("video"));
    this.overlays = figures.map((figure) => figure.querySelector("canvas"));
    for (const video of this.videos) video.onended = () => this.videos.every(({ ended }) => ended) && this.play();
    let before = 0;
    const tick = (now) => {
      if (this.page) {
        if (this.running) this.watched += Math.min((now - before) / 1000, LONGEST_TICK);
        this.overlays.forEach((overlay, side) => this.mark(overlay, this.videos[side].currentTime));
      }
      onchange();
      before = now;
      requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
  }

  // Whole files are fetched first, so that neither stalls, and a stopped server is not taken for a broken video.
  async load(page) {
    this.page = null;
    const files = await Promise.all(page.videos.map(async (address) => (await fetch(address)).blob()));
    this.videos.forEach((video, side) => {
      URL.revokeObjectURL(video.src);
      video.src = URL.createObjectURL(files[side]);
    });
    Object.assign(this, { page, watched: 0 });
    this.play();
  }

  play() {
    for (const video of this.videos) {
      video.currentTime = 0;
      video.play().catch(() => {}); // it then shows as paused, or as broken
    }
  }

  get running() { return this.videos.every((video) => video.currentTime > 0 && (video.ended || !video.paused)); }
  get paused() { return this.videos.some((video) => video.paused && !video.ended); }
  // A file whose sound the browser can play but whose picture it cannot gives no error.
  get broken() { return this.videos.some((video) => video.error || (video.readyState && !video.videoWidth)); }

  mark(overlay, time) {
    const { videoWidth, videoHeight } = this.videos[0], { targets, rate } = this.page;
    if (videoWidth) overlay.closest(".pair").style.setProperty("--aspect", videoWidth / videoHeight);
    const [width, height] = [overlay.clientWidth, overlay.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (overlay.width !== width || overlay.height !== height) Object.assign(overlay, { width, height });
    const pen = overlay.getContext("2d"), radius = RADIUS * Math.max(width, height);
    pen.clearRect(0, 0, width, height);
    for (const path of targets) {
      const [x, y] = path[Math.min(Math.floor(time * rate), path.length - 1)], ring = new Path2D();
      ring.arc(x * width, y * height, radius, 0, 2 * Math.PI);
      for (const [strokeStyle, share] of [["#0008", 0.75], [GREEN, 0.45]]) {
        Object.assign(pen, { strokeStyle, lineWidth: share * radius }).stroke(ring);
      }
    }
  }
}
