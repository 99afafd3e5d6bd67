// A picture that fills its place, and is drawn again when that changes.

/** draw(width) gives an object with a `picture`, which is kept as `drawn`. A unit is a sixteenth of the type's size. */
class Picture {
  #draw;
  #isDue = false;
  #pixels = 0;
  #isPressed = false;
  #isStale = false;

  constructor(draw, attributes = {}) {
    this.#draw = draw;
    this.node = element("div", { class: "picture", ...attributes });
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width !== this.#pixels) this.redraw();
      this.#pixels = contentRect.width;
    }).observe(this.node);
    // A click would be lost if its shape were drawn again between the press and the release.
    const press = () => {
      this.#isPressed = true;
    };
    const release = () => {
      this.#isPressed = false;
      if (this.#isStale) this.redraw();
    };
    this.node.addEventListener("pointerdown", press, { capture: true });
    for (const ending of ["pointerup", "pointercancel", "pointerleave"]) this.node.addEventListener(ending, release);
  }

  /** Once, before the next frame, however often it is called. */
  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#isStale = this.#isPressed;
      if (this.#isStale || !this.node.clientWidth) return;
      this.scale = parseFloat(getComputedStyle(document.documentElement).fontSize) / 16;
      this.drawn = this.#draw(Math.floor(this.node.clientWidth / this.scale));
      fillWith(this.node, this.drawn.picture);
    });
  }

  /** A pointer's place, in the picture's units. */
  placeOf({ clientX, clientY }) {
    const box = this.node.getBoundingClientRect();
    return [(clientX - box.left) / this.scale, (clientY - box.top) / this.scale];
  }

  /** From a pointerdown on, calls onMove(x, y) until the pointer is let go. */
  drag(down, onMove, onEnd) {
    down.preventDefault();
    this.#isPressed = false;
    const dragging = new AbortController();
    const move = (event) => onMove(...this.placeOf(event));
    const end = () => {
      dragging.abort();
      onEnd?.();
    };
    this.node.setPointerCapture(down.pointerId); // the shape that was grabbed may be drawn again
    this.node.addEventListener("pointermove", move, dragging);
    for (const ending of ["pointerup", "pointercancel"]) this.node.addEventListener(ending, end, dragging);
    move(down);
  }
}

/** A keydown handler that calls move(right, up) for an arrow key. */
const onArrows = (move) => (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  if (!step) return;
  event.preventDefault();
  event.stopPropagation();
  move(...step);
};
