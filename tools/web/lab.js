// Puts the lab's page together, and shows the screen that the address names.

let shownScreen;

function showScreen() {
  const given = addressed();
  const id = Object.hasOwn(SCREENS, given.get("screen")) ? given.get("screen") : "race";
  document.documentElement.style.colorScheme = amongst(["light", "dark"])(given.get("theme")) ?? "";
  document.documentElement.classList.toggle("large", given.get("type") === "large");
  address.waiting = undefined;
  shownScreen?.close();
  shownScreen = new Screen(id);
  document.querySelector("main").replaceWith(shownScreen.node);
  document.title = `${shownScreen.node.querySelector("h1").textContent} · deepnet lab`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.screen === id ? "page" : null;
    if (link.ariaCurrent) link.parentNode.scrollLeft = link.offsetLeft - 80;
  }
  const next = Object.keys(SCREENS)[Object.keys(SCREENS).indexOf(id) + 1];
  if (next) shownScreen.node.querySelector(".after").append(toDom(screenLink(next, `Next: ${titleOf(next)} →`)));
}

const titleOf = (id) => LAB.parts.find((part) => part.id === id)?.title ?? SCREENS[id].title;

/** It keeps what the other screens hold. */
function screenLink(id, ...text) {
  const onclick = (event) => {
    event.preventDefault();
    history.pushState(null, "", address.with("screen", id));
    showScreen();
    scrollTo(0, 0);
    shownScreen.node.querySelector("h1").focus({ preventScroll: true });
  };
  return html("a", { href: `#screen=${id}`, "data-screen": id, onclick }, text);
}

function pageTools() {
  const root = document.documentElement;
  const remember = (key, value) => history.replaceState(null, "", address.with(key, value));
  const switchTheme = () => {
    const isDark = root.style.colorScheme
      ? root.style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.style.colorScheme = isDark ? "light" : "dark";
    remember("theme", root.style.colorScheme);
  };
  const switchType = () => remember("type", root.classList.toggle("large") ? "large" : "usual");
  // A link to hand out has this screen's settings, and no guess.
  const link = element("input", { type: "text", readonly: true, "aria-label": "The link" });
  const dialog = element(
    "dialog",
    {},
    html("p", {}, "This link opens the screen as you have set it, without your guess."),
    link,
    html("form", { method: "dialog" }, html("button", {}, "Close")),
  );
  const share = () => {
    const { id, state } = shownScreen;
    link.value = new URL(addressWith(id, SCREENS[id].controls, state, new URLSearchParams()), location.href);
    dialog.showModal();
    link.select();
  };
  return [
    button("Share", share),
    button("Hand in", () => download("deepnet-lab.txt", "text/plain", notes.text()), {
      title: "Save your guesses and results",
    }),
    button("Aa", switchType, { "aria-label": "Large type", title: "Large type, for a projector", class: "wide-only" }),
    button("◐", switchTheme, { "aria-label": "Dark or light", title: "Dark or light" }),
    dialog,
  ];
}

function startLab() {
  useMeasurements(LAB.measurements);
  usePalette();
  assignStyles(Object.keys(LAB.schemes).map((name) => [name, name]));
  notes.load();
  const links = Object.keys(SCREENS).map((id, i) =>
    screenLink(id, i < LAB.parts.length && html("b", {}, i + 1), titleOf(id)),
  );
  fillWith(
    document.querySelector("header"),
    html("span", { class: "brand" }, "deepnet ", html("i", {}, "lab")),
    html("nav", { "aria-label": "Screens" }, links),
    html("div", { class: "page-tools" }, pageTools()),
  );
  addEventListener("hashchange", showScreen);
  showScreen();
  // While the student reads, this has the browser optimise the kernels.
  runCommand("probe", { layers: 6 }).catch((error) => {
    const advice = "The lab needs WebAssembly with SIMD and exceptions, which browsers have had since 2023.";
    document
      .querySelector("header")
      .after(element("p", { class: "error" }, `${advice} This one says: ${error.message}`));
  });
}

startLab();
