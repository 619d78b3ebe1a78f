// Loaded into each process that the benchmark starts, to report what that has used and to end it with the benchmark.
export type Question = "cpu" | "memory";

process.on("message", (question: Question) => {
  if (question === "cpu") {
    const { user, system } = process.cpuUsage();
    process.send?.((user + system) / 1000);
  } else {
    gc?.({ type: "major", execution: "sync", flavor: "last-resort" });
    // Freed pages go back to the system on another thread.
    setTimeout(() => process.send?.(process.memoryUsage.rss()), 300);
  }
});
process.on("disconnect", () => process.exit());
