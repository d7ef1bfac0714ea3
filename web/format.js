// Numbers and times as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const TENTHS = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/** @param {number} value */
export const count = (value) => WHOLE.format(value);

/** @param {number} value */
export const rate = (value) => `${(value < 10 ? TENTHS : WHOLE).format(value)}/s`;

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 10) return `${TENTHS.format(seconds)} s`;
  if (seconds < 120) return `${count(seconds)} s`;
  if (seconds < 2 * 3600) return `${count(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${TENTHS.format(seconds / 3600)} h`;
  return `${count(seconds / 86400)} days`;
}

/** @param {number} seconds */
export const ago = (seconds) => `${duration(seconds)} ago`;

/**
 * In UTC, like the logs and the commands.
 * @param {string} iso
 */
export const time = (iso) => `${iso.slice(0, 10)} ${iso.slice(11, 23).replace("Z", "")} UTC`;

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);
