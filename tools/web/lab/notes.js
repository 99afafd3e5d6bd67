// A student's results, and the file that hands them in with the guesses. They last as long as the tab.

const notes = {
  /** For each screen, its results by their commands. */
  results: {},

  load() {
    try {
      this.results = JSON.parse(sessionStorage.getItem("deepnet-lab")) ?? {};
    } catch {
      // With storage turned off, the results last until the page is loaded again.
    }
  },

  add(id, result, commands) {
    this.results[id] = { ...this.results[id], [commands.join("\n")]: result };
    try {
      sessionStorage.setItem("deepnet-lab", JSON.stringify(this.results));
    } catch {
      // As above.
    }
  },

  text() {
    address.flush();
    const resultsOf = (id) =>
      Object.entries(this.results[id] ?? {})
        .slice(-8)
        .flatMap(([commands, result]) => ["", result, ...commands.split("\n").map((command) => `    ${command}`)]);
    const parts = LAB.parts.flatMap((part, i) => {
      const guess = addressed().get(`${part.id}.guess`);
      const guessed = Object.hasOwn(part.choices, guess) ? `${guess}, ${part.choices[guess]}` : "none";
      const question = prose(part.question).textContent.replace(/\s+/g, " ");
      return ["", `${i + 1}. ${part.title}`, question, `My guess: ${guessed}`, ...resultsOf(part.id)];
    });
    const free = this.results.free ? ["", "Free play", ...resultsOf("free")] : [];
    // Only the hash, since a local file's address names its user.
    return [
      "The deepnet lab",
      ...parts,
      ...free,
      "",
      "To see the same, add this to the lab's address:",
      location.hash,
      "",
    ].join("\n");
  },
};
