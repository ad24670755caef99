// The map of experts: a row for each layer, and a cell for each expert.
import { colour } from "./dom.js";

/** In the order of the digits that the server sends. */
export const activities = ["disk", "cached", "hit", "read"];

/** Returns a function that shows layers on a canvas. It paints only the cells that changed. @param {HTMLCanvasElement} canvas */
export function expertMap(canvas) {
  const frame = /** @type {HTMLElement} */ (canvas.parentElement);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const colours = activities.map((name) => colour(canvas, name));
  /** @type {string[]} */
  let layers = [];
  /** @type {string[]} */
  let painted = [];
  let room = { width: 0, height: 0 };
  let shape = "";

  function paint() {
    const columns = Math.max(1, ...layers.map((layer) => layer.length));
    // Whole device pixels keep the grid even. Cells too small for that are drawn small and stretched.
    const width = Math.max(1, Math.floor((room.width * devicePixelRatio) / columns));
    const height = Math.max(1, Math.min(4 * width, Math.floor((room.height * devicePixelRatio) / layers.length)));
    const [gapX, gapY] = [width, height].map((side) => (side < 3 ? 0 : Math.max(1, Math.round(Math.min(width, height) / 6))));
    const next = `${columns} ${layers.length} ${width} ${height}`;
    if (next !== shape) {
      [shape, painted] = [next, []];
      [canvas.width, canvas.height] = [columns * width - gapX, Math.max(1, layers.length * height - gapY)];
    }
    layers.forEach((layer, row) => {
      for (let column = 0; column < layer.length; column++) {
        if (layer[column] === painted[row]?.[column]) continue;
        context.fillStyle = colours[Number(layer[column])];
        context.fillRect(column * width, row * height, width - gapX, height - gapY);
      }
    });
    painted = layers;
  }

  new ResizeObserver(([{ contentRect }]) => {
    room = contentRect;
    paint();
  }).observe(frame);
  return (/** @type {string[]} */ next) => {
    layers = next;
    if (room.width) paint();
  };
}
