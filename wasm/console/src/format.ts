const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});

export function count(value: number): string {
  return WHOLE.format(value);
}

export function counted(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

export function duration(ms: number): string {
  return ms < 999.5 ? `${SHORT.format(ms)} ms` : `${SHORT.format(ms / 1000)} s`;
}

/** The local time of day, to the millisecond, of a time since 1970. */
export function clockTime(ms: number): string {
  return CLOCK.format(ms);
}
