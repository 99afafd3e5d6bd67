// The Markdown leaves each formula between \( and \), or \[ and \].
for (const formula of document.querySelectorAll(".arithmatex"))
  katex.render(formula.textContent.slice(2, -2), formula, { displayMode: formula.tagName === "DIV" });
