/** The ways in which a request continues its conversation, the cheapest first. */
export const WAYS = [
  { way: "live", label: "Live", meaning: "Only tool results were sent" },
  { way: "checkpoint", label: "Checkpoint", meaning: "Only the new messages were sent" },
  { way: "new", label: "New", meaning: "The start of a conversation" },
  { way: "rebuilt", label: "Rebuilt", meaning: "History had to be sent again" },
  { way: "none", label: "Not started", meaning: "Refused or ended before a run began" },
] as const;
