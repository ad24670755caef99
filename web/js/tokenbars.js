// A bar for each recent token: its time computing, and above that its wait for the disk.
import { colour } from "./dom.js";

export const barCount = 64;

/** Returns a function that shows steps on a canvas. @param {HTMLCanvasElement} canvas */
export function tokenBars(canvas) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const [computing, waiting, empty] = ["compute", "read", "disk"].map((name) => colour(canvas, name));
  /** @type {Step[]} */
  let steps = [];

  function paint() {
    const { width, height } = canvas;
    const scale = height / Math.max(...steps.map((step) => step.wall_ns));
    context.clearRect(0, 0, width, height);
    for (let i = 0; i < barCount; i++) {
      const bar = (/** @type {string} */ fill, /** @type {number} */ bottom, /** @type {number} */ size) => {
        context.fillStyle = fill;
        context.fillRect(Math.round((i * width) / barCount), height - bottom - size, Math.round((0.7 * width) / barCount), size);
      };
      const step = steps[i];
      if (!step) {
        bar(empty, 0, 3 * devicePixelRatio);
        continue;
      }
      const stall = (step.stall_ns ?? 0) * scale;
      bar(computing, 0, step.wall_ns * scale - stall);
      bar(waiting, step.wall_ns * scale - stall, stall);
    }
  }

  new ResizeObserver(([{ contentRect }]) => {
    [canvas.width, canvas.height] = [contentRect.width * devicePixelRatio, contentRect.height * devicePixelRatio];
    paint();
  }).observe(canvas);
  return (/** @type {Step[]} */ next) => {
    steps = next;
    if (canvas.width) paint();
  };
}
