// What every screen has: a question and a guess, controls, a stage, the command, and the answer.
//
// A screen is {controls, commands(state), open(lab)}. open() gives {stage, draw(), run(signal, byPlay)}. It is run again
// whenever its commands change, and otherwise only drawn. One with a `play` button's text waits for that button, except
// that one which `replays` runs by itself after the first time, and one which `prepares` only the first time.
// `lab` has the `state`, set(changes), play(), onEvent for an Engine, and record(result) for what is handed in.

/** The lesson's own HTML, which the build makes from the manual. No user's text comes here. */
function prose(markup) {
  const node = element("div", { class: "prose" });
  node.innerHTML = markup;
  return node;
}

function controlsOf(id) {
  const choices = LAB.parts.find((part) => part.id === id)?.choices;
  const guess = choices && { guess: { initial: "", parse: amongst(["none", ...Object.keys(choices)]) } };
  return { ...SCREENS[id].controls, ...guess };
}

class Screen {
  #running = new AbortController();
  #commands;
  #played = false;
  #status = element("p", { class: "status", role: "status" });
  #progress = element("progress", { hidden: true, "aria-label": "Progress" });
  #command = element("pre", { tabindex: 0 });
  #verdict = element("p", { class: "verdict" });

  constructor(id) {
    Object.assign(this, {
      id,
      screen: SCREENS[id],
      controls: controlsOf(id),
      part: LAB.parts.find((part) => part.id === id),
    });
    [this.state, this.refused] = readState(id, this.controls);
    this.mounted = Object.entries(this.controls)
      .filter(([, { mount }]) => mount)
      .map(([key, control]) => ({ key, control, ...control.mount((value) => this.set({ [key]: value }), this.state) }));
    this.view = this.screen.open({
      state: this.state,
      set: (changes) => this.set(changes),
      play: () => this.#run(),
      onEvent: (event) => this.#showEvent(event),
      record: (result) => this.#record(result),
    });
    this.node = this.#layOut();
    this.#update();
  }

  get isReady() {
    return !this.part || this.state.guess !== "";
  }

  set(changes) {
    Object.assign(this.state, changes);
    this.refused = [];
    address.write(() => addressWith(this.id, this.controls, this.state));
    this.#update();
  }

  close() {
    this.#running.abort();
    this.view.close?.();
  }

  #update() {
    for (const { key, control, node, show } of this.mounted) {
      show(this.state[key]);
      node.hidden = control.onlyIf?.(this.state) === false;
    }
    const commands = this.screen.commands(this.state).map(commandLine).join("\n");
    fillWith(
      this.#command,
      commands.split(/(\n| (?=--))/).map((word) => (word.trim() ? html("span", {}, word) : word)),
    );
    this.node.classList.toggle("unguessed", !this.isReady);
    if (!this.#played) this.#say(this.isReady ? "" : "Make your guess first.", "waiting");
    this.node.querySelector(".notice").textContent = this.refused.length
      ? `This link's ${inWords(this.refused)} could not be used.`
      : "";
    for (const choice of this.node.querySelectorAll(".guess button")) {
      choice.ariaPressed = String(choice.value === this.state.guess);
      choice.disabled = this.isReady && this.#played; // a guess comes before the result
    }
    if (this.playButton) this.playButton.disabled = !this.isReady || this.view.canPlay?.() === false;
    if (this.isReady && commands !== this.#commands) {
      const runsItself = !this.screen.play || (this.#played ? this.screen.replays : this.screen.prepares);
      this.#commands = commands;
      if (runsItself) this.#run(false);
      else if (!this.screen.prepares) this.#running.abort();
    }
    this.view.draw();
  }

  async #run(byPlay = true) {
    this.#running.abort();
    this.#running = new AbortController();
    const { signal } = this.#running;
    this.#played = true;
    for (const choice of this.node.querySelectorAll(".guess button")) choice.disabled = true;
    this.#say("");
    this.#setBusy("running");
    this.#progress.removeAttribute("value");
    try {
      await this.view.run(signal, byPlay);
      signal.throwIfAborted();
      this.#setBusy("done");
    } catch (error) {
      if (signal !== this.#running.signal) return;
      this.#setBusy(signal.aborted ? "stopped" : "failed");
      if (!signal.aborted) this.#say(error.message, "error");
    }
    if (this.playButton) this.playButton.disabled = this.view.canPlay?.() === false;
    this.view.draw();
  }

  #setBusy(status) {
    this.node.dataset.status = status;
    this.#progress.hidden = status !== "running";
    if (this.stopButton) this.stopButton.hidden = status !== "running";
  }

  #say(text, kind = "") {
    this.#status.textContent = text;
    this.#status.className = `status ${kind}`;
  }

  #showEvent({ warning, done }) {
    if (warning) this.#say(warning);
    if (done > 0) this.#progress.value = done;
  }

  #record(result) {
    notes.add(this.id, result, this.screen.commands(this.state).map(commandLine));
    if (!this.part) return;
    const { guess } = this.state;
    this.#verdict.textContent =
      guess === "none" ? "" : guess === this.part.right ? "Your guess was right." : `Your guess was ${guess}.`;
    this.answers.hidden = false;
  }

  #question() {
    const choice = ([letter, text]) =>
      element(
        "button",
        { type: "button", value: letter, onclick: () => this.set({ guess: letter }) },
        html("b", {}, letter),
        text,
      );
    return html(
      "div",
      { class: "guess" },
      prose(this.part.question),
      html(
        "div",
        { class: "choices", role: "group", "aria-label": "Your guess" },
        Object.entries(this.part.choices).map(choice),
      ),
      button("Skip the guess", () => this.set({ guess: "none" }), { class: "plain", value: "none" }),
    );
  }

  #layOut() {
    const { part, screen } = this;
    if (screen.play) {
      this.playButton = button(screen.play, () => this.#run(), { class: "play" });
      this.stopButton = button("Stop", () => this.#running.abort(), { class: "stop", hidden: true });
    }
    const answer = (...parts) => html("details", {}, html("summary", {}, "The answer"), parts);
    this.answers =
      part &&
      element(
        "div",
        { hidden: true },
        html("div", { class: "answer" }, answer(this.#verdict, prose(part.answer))),
        html(
          "div",
          { class: "answer" },
          html("h2", {}, "Then try"),
          prose(part.exercise),
          answer(prose(part.solution)),
        ),
      );
    const copy = () => navigator.clipboard.writeText(this.#command.textContent);
    return element(
      "main",
      { class: this.id, "data-status": "waiting" },
      html(
        "div",
        { class: "ask" },
        html("h1", { tabindex: -1 }, part?.title ?? screen.title),
        part ? prose(part.lead) : html("p", {}, screen.lead),
        part?.background &&
          html("details", { class: "background" }, html("summary", {}, "The reasoning"), prose(part.background)),
        part && this.#question(),
        this.view.aside,
        html("p", { class: "notice error" }),
      ),
      html(
        "div",
        { class: "work" },
        html(
          "div",
          { class: "knobs" },
          this.mounted.map(({ node }) => node),
          screen.play && html("div", { class: "go" }, this.playButton, this.stopButton),
        ),
        html("div", { class: "busy" }, this.#progress),
        this.#status,
        html("div", { class: "stage" }, this.view.stage),
        html(
          "div",
          { class: "command" },
          html("span", {}, "The same on a command line"),
          navigator.clipboard && button("Copy", copy, { class: "plain" }),
          this.#command,
        ),
      ),
      html("div", { class: "after" }, this.answers),
    );
  }
}
