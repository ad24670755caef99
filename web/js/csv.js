// CSV for spreadsheets.

/** @typedef {string | number | null | undefined} Cell */

/** An unmeasured cell is empty, and text never starts as a formula does. @param {Cell} value */
function cell(value) {
  if (typeof value !== "string") return value == null ? "" : `${value}`;
  const text = /^[\s]*[=+\-@＝＋－＠]|^[\t\r\n]/.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

/** The byte order mark makes Excel read it as UTF-8. @param {Record<string, Cell>[]} rows */
export function csv(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  return `\uFEFF${lines.map((line) => `${line.map(cell).join(",")}\r\n`).join("")}`;
}
