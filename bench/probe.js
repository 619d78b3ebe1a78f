// Loaded into each process that the benchmark starts, to report what that has used and to end it with the benchmark.
// It is JavaScript, since loading TypeScript would add to the start of the gateway and the bare process alike.

process.on("message", (question) => {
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
