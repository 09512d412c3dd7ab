// Numbers and times as text. Dates are in UTC, as they are in the results.

const NONE = "–";
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const count = (number) => (number == null ? NONE : grouped.format(number));

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const keyName = (key) => (key === "" ? "(no key)" : key);

/** With the digits that tell it from a number one `step` away. */
export function rounded(number, step) {
  if (!Number.isFinite(number)) return NONE;
  if (!(step > 0)) return String(number);
  const last = Math.floor(Math.log10(step) + 1e-9);
  if (last > -7 && last < 6 && Math.abs(number) < 1e21) return number.toFixed(Math.max(0, -last)).replace(/^-(?=[0.]*$)/, "");
  const digits = Math.floor(Math.log10(Math.abs(number))) - last;
  return digits < 0 ? "0" : number.toExponential(Math.min(digits, 16)).replace("e+", "e");
}

export function score(number) {
  if (number == null) return NONE;
  return number < 1000 ? number.toFixed(number < 100 ? 2 : 0) : number.toExponential(0).replace("e+", "e");
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(Math.max(1, seconds / size))} ${unit}`;
}

export function calendar(millis) {
  const date = new Date(millis);
  const month = MONTHS[date.getUTCMonth()];
  const clock = date.toISOString().slice(-13, -1);
  return { year: String(date.getUTCFullYear()), month, day: `${date.getUTCDate()} ${month}`, clock };
}

export function moment(time, dated) {
  if (!dated) return String(time);
  const { year, day, clock } = calendar(time);
  return `${day} ${year}, ${clock.replace(/(:00)?\.000$/, "")}`;
}
