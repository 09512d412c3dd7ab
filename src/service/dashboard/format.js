// Numbers and times as text. Dates are in the viewer's own zone.

const NONE = "–";
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const count = (number) => (number == null ? NONE : grouped.format(number));

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const spaced = (name) => name.replaceAll("_", " ");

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
  return number < 1e5 ? number.toFixed(number < 100 ? 2 : 0) : number.toExponential(0).replace("e+", "e");
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(Math.max(1, seconds / size))} ${unit}`;
}

const padded = (number, digits = 2) => String(number).padStart(digits, "0");

export function calendar(millis) {
  const date = new Date(millis);
  const month = MONTHS[date.getMonth()];
  const clock = `${[date.getHours(), date.getMinutes(), date.getSeconds()].map((part) => padded(part)).join(":")}.${padded(date.getMilliseconds(), 3)}`;
  return { year: String(date.getFullYear()), month, day: `${date.getDate()} ${month}`, clock };
}

const zoneFormat = new Intl.DateTimeFormat("en", { timeZoneName: "short" });

export const zoneName = () => zoneFormat.resolvedOptions().timeZone;

function moment(millis) {
  const { year, day, clock } = calendar(Math.round(millis));
  const zone = zoneFormat.formatToParts(millis).find(({ type }) => type === "timeZoneName").value;
  return `${day} ${year}, ${clock.replace(/(:00)?\.000$/, "")} ${zone}`;
}

/** The milliseconds in a unit of this `time`, if it is `dated` or is an epoch from 1998 to 2103. */
export function millisPerUnit(time, dated) {
  return dated ? 1 : [1e3, 1, 1e-3, 1e-6].find((millis) => time * millis >= 9e11 && time * millis < 4.2e12);
}

/** A time as a portrait has it. */
export function chartMoment(time, dated) {
  const millis = millisPerUnit(time, dated);
  return millis ? moment(time * millis) : String(time);
}

/** A time as a result has it. */
export const resultMoment = (time) => (typeof time === "string" ? moment(Date.parse(time)) : chartMoment(time, false));

/** A cell of a result, in the column with this `name`. */
export function cell(value, name = "") {
  if (value == null) return NONE;
  if (["time", "target_time", "opened"].includes(name)) return resultMoment(value);
  if (Array.isArray(value)) return value.map((part) => cell(part)).join(", ");
  return typeof value === "number" && !Number.isInteger(value) ? String(Number(value.toPrecision(Math.abs(value) < 1e4 ? 6 : 10))) : String(value);
}
