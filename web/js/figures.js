// Averages of the telemetry. A figure that any step lacks is unmeasured for all of them.

/** @param {Maybe} a @param {Maybe} b */
export const ratio = (a, b) => (a === null || !b ? null : a / b);

/** @param {Step[]} steps @param {"tokens" | "wall_ns" | "stall_ns" | "read_bytes" | "wanted_bytes" | "hit_bytes"} field */
export const total = (steps, field) =>
  steps.reduce((/** @type {Maybe} */ sum, { [field]: value }) => (sum === null || value === null ? null : sum + value), 0);

/** @param {Step[]} steps @returns {Figures} */
export function average(steps) {
  const [tokens, wall] = [total(steps, "tokens"), total(steps, "wall_ns")];
  return {
    rate: ratio(tokens, ratio(wall, 1e9)),
    hitRate: ratio(total(steps, "hit_bytes"), total(steps, "wanted_bytes")),
    read: ratio(total(steps, "read_bytes"), tokens),
    stallShare: ratio(total(steps, "stall_ns"), wall),
  };
}

/** The rate is by the wall clock, as the server reports it. @param {End} end @returns {Figures} */
export const overall = ({ stats, timings }) => ({ ...average([stats.decode]), rate: timings.predicted_per_second });
