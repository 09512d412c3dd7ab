// A list that is renewed every second, and holds its order while somebody uses it.

/** How long the order holds after the pointer has moved over the list, and after it has been touched or scrolled. */
const POINTER_STILL_MS = 1200;
const TOUCH_STILL_MS = 5000;

export class LiveList {
  #element;
  #identify;
  #create;
  #fill;
  /** The list's items, by their identities. */
  #items = new Map();
  #stillUntil = 0;

  /** `create` makes an empty item, and `fill` gives an item the content of a row, whose identity `identify` tells. */
  constructor(element, { identify, create, fill }) {
    this.#element = element;
    this.#identify = identify;
    this.#create = create;
    this.#fill = fill;
    const hold = (millis) => {
      this.#stillUntil = Math.max(this.#stillUntil, performance.now() + millis);
    };
    element.addEventListener("pointermove", ({ movementX, movementY }) => {
      if (movementX || movementY) hold(POINTER_STILL_MS);
    });
    for (const type of ["touchstart", "touchmove", "wheel"]) {
      element.addEventListener(type, () => hold(TOUCH_STILL_MS), { passive: true });
    }
  }

  /** Lets the next rows take their own order, since they answer another question. */
  release() {
    this.#stillUntil = 0;
  }

  clear() {
    // This comes first, since an empty list is not displayed and cannot be scrolled.
    this.#element.scrollTop = 0;
    this.#items.clear();
    this.#element.replaceChildren();
  }

  /** While the list is in use, its items keep their places and only their content changes. */
  show(rows) {
    const isInUse = performance.now() < this.#stillUntil || this.#element.querySelector(":focus-visible") !== null;
    const isStill = isInUse && this.#items.size > 0;
    const items = new Map();
    for (const row of rows) {
      const identity = this.#identify(row);
      const item = this.#items.get(identity) ?? (isStill ? null : this.#create());
      if (item) {
        this.#fill(item, row);
        items.set(identity, item);
      }
    }
    if (!isStill) this.#arrange(items);
  }

  #arrange(items) {
    for (const [identity, item] of this.#items) {
      if (!items.has(identity)) item.remove();
    }
    let next = this.#element.firstChild;
    for (const item of items.values()) {
      if (item === next) next = next.nextSibling;
      else this.#element.insertBefore(item, next);
    }
    this.#items = items;
  }
}
