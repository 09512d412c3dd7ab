// Ranges, and round numbers and dates to mark them with.

import { calendar, rounded } from "./format.js";

const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
const MONTH = 30.44 * DAY;
const STEPS = [
  [1, [1, 2, 5, 10, 20, 50, 100, 200, 500]],
  [SECOND, [1, 2, 5, 15, 30]],
  [MINUTE, [1, 2, 5, 15, 30]],
  [HOUR, [1, 3, 6, 12]],
  [DAY, [1, 2, 4, 7, 14]],
  [MONTH, [1, 3, 6, 12, 24, 60, 120, 240, 600, 1200]],
].flatMap(([unit, counts]) => counts.map((count) => unit * count));

/** The least and greatest finite number, moved apart by a `margin` of their distance. It is never a point. */
export function extent(numbers, margin = 0) {
  const finite = numbers.filter(Number.isFinite);
  if (finite.length === 0) return [0, 1];
  const [low, high] = [finite.reduce((a, b) => Math.min(a, b)), finite.reduce((a, b) => Math.max(a, b))];
  const room = high > low ? margin * (high - low) : Math.abs(low) * 1e-3 || 1;
  return [low - room, high + room];
}

/** The multiples of `step` in a range. They are counted first, since a step may be lost in rounding. */
function multiples([low, high], step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.min(Math.floor(high / step) - first + 1, 50) }, (_, index) => (first + index) * step);
}

/** At most about `most` pairs of a number and its label. */
export function numberTicks(range, most) {
  const least = (range[1] - range[0]) / most;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor === 10 || factor * power >= least);
  return multiples(range, step).map((number) => [number, rounded(number, step)]);
}

/** The same for milliseconds since 1970. */
export function dateTicks([low, high], most) {
  const step = STEPS.find((step) => step >= (high - low) / most) ?? STEPS.at(-1);
  if (step >= MONTH) {
    const months = (time) => 12 * new Date(time).getFullYear() + new Date(time).getMonth();
    return multiples([months(low - 1) + 1, months(high)], Math.round(step / MONTH)).map((index) => {
      const time = new Date(Math.floor(index / 12), index % 12).getTime();
      return [time, calendar(time)[index % 12 === 0 ? "year" : "month"]];
    });
  }
  // The ticks are round on the viewer's wall clock.
  const ahead = (time) => -MINUTE * new Date(time).getTimezoneOffset();
  const locals = multiples([low + ahead(low), high + ahead(high)], step);
  // Unless a midnight names the day, the middle tick does.
  const named = locals.some((local) => local % DAY === 0) ? null : locals[Math.floor(locals.length / 2)];
  return locals.map((local) => {
    const time = local - ahead(local - ahead(local));
    const { day, clock } = calendar(time);
    if (local % DAY === 0) return [time, day];
    const label = clock.slice(0, step < SECOND ? 12 : step < MINUTE ? 8 : 5);
    return [time, local === named ? `${day} ${label}` : label];
  });
}
