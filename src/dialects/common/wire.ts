/** One server-sent event. JSON has no raw line breaks, so the data is always one line. */
export function sse(data: object, name?: string): string {
  return `${name ? `event: ${name}\n` : ""}data: ${JSON.stringify(data)}\n\n`;
}

export function unixTime(): number {
  return Math.floor(Date.now() / 1000);
}
