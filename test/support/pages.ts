/** What the simulator's searches find. */
export const PAGES = [
  { title: "Tide tables", url: "https://tides.example/today", text: "High water is at 14:02." },
  { title: "Tide [sea]", url: "https://wiki.example/Tide_(sea)", text: "Tides rise and fall." },
];
export const SOURCES = PAGES.map(({ title, url }) => ({ title, url }));
