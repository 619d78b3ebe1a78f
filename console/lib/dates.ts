// Dates as a date field gives them, YYYY-MM-DD, in the browser's time zone. Anything else gives NaN.

export const TIME_ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

export function startOfDay(date: string): number {
  return /^\d{4}-\d\d-\d\d$/.test(date) ? Date.parse(`${date}T00:00`) : Number.NaN;
}

/** The midnight that follows it. */
export function endOfDay(date: string): number {
  return new Date(startOfDay(date)).setHours(24);
}
