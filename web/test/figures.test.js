import assert from "node:assert/strict";
import test from "node:test";
import { csv } from "../js/csv.js";
import { average } from "../js/figures.js";
import { bytes, decimal, duration, percent } from "../js/format.js";

test("CSV keeps text as text, and leaves the unmeasured empty", () => {
  const rows = [{ a: "=1+1", b: null, c: 0 }, { a: ' @x"y",\n', c: -1.5, d: "-2" }, { a: "\tz", b: "+1" }];
  assert.equal(csv(rows), `\uFEFF"a","b","c","d"\r\n"'=1+1",,0,\r\n"' @x""y"",\n",,-1.5,"'-2"\r\n"'\tz","'+1",,\r\n`);
});

test("averages are weighted, and unmeasured if any step is", () => {
  const step = { tokens: 1, wall_ns: 1e8, stall_ns: 5e7, read_bytes: 30, wanted_bytes: 100, hit_bytes: 70 };
  assert.deepEqual(average([step, { ...step, wall_ns: 4e8, read_bytes: null }]), { rate: 4, hitRate: 0.7, read: null, stallShare: 0.2 });
  assert.deepEqual(average([]), { rate: null, hitRate: null, read: null, stallShare: null });
});

test("unmeasured does not read as zero", () => {
  const formats = [bytes, decimal, duration, percent];
  assert.deepEqual(formats.map((format) => format(null)), ["–", "–", "–", "–"]);
  assert.deepEqual(formats.map((format) => format(0)), ["0 B", "0.0", "0 ms", "0%"]);
  assert.equal(bytes(1.5 * 2 ** 30), "1.5 GiB");
});
