"use strict";

const LAYOUTS = ["Side by side", "Slider", "Flip"];
const MOST_ZOOM = 32;
// In pixels: between panels, the narrowest useful panel, and the navigation bar with a section's heading.
const [GAP, LEAST_PANEL_WIDTH, ABOVE_VIEWER] = [8, 130, 116];
const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Children that are strings become text nodes, so no name is ever read as markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const shellWord = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

async function copy(button) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Select the text to copy it";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

/** Say how to get a view's images, with a command that can be copied if the chapter has one. */
function commandFor(place, purpose, view, ...flags) {
  const { instruction, command } = place.closest("article").dataset;
  const advice = element("div", { className: "command" }, `${purpose} ${instruction}`);
  if (!command) return advice;
  // After a space, a name that starts with a dash would be read as another flag.
  const line = [command, `--view${view.startsWith("-") ? "=" : " "}${shellWord(view)}`, ...flags].join(" ");
  const button = element("button", { type: "button", onclick: () => copy(button) }, "Copy");
  button.dataset.copy = line;
  advice.append(element("code", {}, line), button);
  return advice;
}

class Viewer {
  constructor(root) {
    this.root = root;
    this.views = JSON.parse(this.find("script").textContent);
    this.stage = this.find(".stage");
    this.sides = [...root.querySelectorAll(".sides select")];
    this.layerName = "Render";
    this.layout = LAYOUTS[0];
    this.split = 50;
    this.flipped = false;
    // The two images that the reader chose to compare, by label. A layer that lacks one does not change them.
    const labels = this.views[0].layers[0].panels.map((panel) => panel.label);
    this.pair = labels.length > 2 ? labels.slice(1, 3) : labels;
    this.fill(".strip", this.views, (view) => this.open(view), (view) => [
      element("img", { src: view.layers[0].panels[0].src, alt: "" }),
      element("b", {}, view.name),
      element("span", { title: view.reason }, view.reason),
    ]);
    this.fill(".layouts", LAYOUTS, (layout) => { this.layout = layout; this.draw(); }, (layout) => [layout]);
    this.sides.forEach((side, index) => {
      side.onchange = () => { this.pair[index] = side.value; this.draw(); };
    });
    this.find(".zoom input").oninput = (event) => this.zoomTo(2 ** event.target.valueAsNumber);
    this.open(this.views[0]);
    this.find(".printed").append(...this.views.map((view) => this.printed(view)));
    addEventListener("resize", () => this.fit());
    // A viewer in a folded section has no width until the section opens.
    root.closest("details")?.addEventListener("toggle", () => this.fit());
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  fill(selector, items, choose, content) {
    const buttons = items.map((item) => element("button", { type: "button", onclick: () => choose(item) }, ...content(item)));
    this.find(selector).replaceChildren(...buttons);
  }

  press(selector, index) {
    [...this.find(selector).children].forEach((button, at) => button.setAttribute("aria-pressed", at === index));
  }

  open(view) {
    this.view = view;
    // The visible part of the image: its top left corner and the zoom, with the image as the unit square.
    [this.left, this.top, this.zoom] = [0, 0, 1];
    this.press(".strip", this.views.indexOf(view));
    const [strip, button] = [this.find(".strip"), this.find(".strip [aria-pressed=true]")];
    const start = button.offsetLeft - strip.offsetLeft;
    strip.scrollLeft = clamp(strip.scrollLeft, start + button.offsetWidth - strip.clientWidth + 2, start - 2);
    this.fill(".layers", view.layers, (layer) => this.show(layer), (layer) => [layer.label]);
    this.show(view.layers.find((layer) => layer.label === this.layerName) ?? view.layers[0]);
  }

  show(layer) {
    this.layerName = layer.label;
    this.press(".layers", this.view.layers.indexOf(layer));
    this.panels = layer.scale ? [this.view.layers[0].panels[0], ...layer.panels] : layer.panels;
    const labels = this.panels.map((panel) => panel.label);
    const chosen = this.pair.map((label) => labels.indexOf(label));
    this.sides.forEach((side, index) => {
      if (chosen[index] < 0) chosen[index] = chosen[1 - index] === 0 ? 1 : 0;
      side.replaceChildren(...labels.map((label) => element("option", { value: label }, label)));
      side.selectedIndex = chosen[index];
    });
    this.find(".caption").replaceChildren(element("b", {}, this.view.name), `: ${this.view.reason}. ${layer.caption}`);
    this.find(".scale").hidden = !layer.scale;
    if (layer.scale) {
      this.find(".ramp").style.background = `linear-gradient(90deg, ${layer.scale.stops})`;
      this.find(".ends").replaceChildren(...layer.scale.ticks.map((tick) => element("span", {}, tick)));
    }
    this.draw();
  }

  draw() {
    const apart = this.layout === LAYOUTS[0];
    this.press(".layouts", LAYOUTS.indexOf(this.layout));
    this.find(".sides").hidden = apart;
    this.stage.style.setProperty("--aspect", this.view.width / this.view.height);
    const pair = this.sides.map((side) => this.panels[side.selectedIndex]);
    if (apart) this.stage.replaceChildren(...this.panels.map((panel) => this.figure([panel])));
    else this.stage.replaceChildren(this.layout === "Slider" ? this.slider(pair) : this.flip(pair));
    this.fit();
  }

  /** Make the panels as large as they can be while the viewer and its section's heading fit in the window. */
  fit() {
    const { root, stage } = this;
    const count = stage.children.length;
    // Captions wrap differently once the panels have their size, so they are measured again.
    for (let pass = 0; pass < 3; pass++) {
      const caption = Math.max(...[...stage.children].map((figure) => figure.offsetHeight - figure.firstChild.offsetHeight));
      const controls = root.offsetHeight - stage.offsetHeight - this.find(".crop").offsetHeight;
      const room = innerHeight - ABOVE_VIEWER - controls;
      const layouts = Array.from({ length: count }, (_, index) => {
        const [columns, rows] = [index + 1, Math.ceil(count / (index + 1))];
        const across = (stage.clientWidth - GAP * index) / columns;
        const down = ((room / rows - caption - GAP) * this.view.width) / this.view.height;
        // Where the window is too small for all of them, the panels stay readable and the page scrolls.
        return { columns, width: Math.min(across, Math.max(down, LEAST_PANEL_WIDTH)), fits: down >= LEAST_PANEL_WIDTH };
      });
      const readable = layouts.filter(({ width }) => width >= LEAST_PANEL_WIDTH);
      const best = readable.filter(({ fits }) => fits).sort((a, b) => b.width - a.width)[0];
      const { columns, width } = best ?? { columns: readable.length || 1, width: stage.clientWidth };
      stage.style.setProperty("--columns", columns);
      stage.style.setProperty("--panel-width", `${Math.floor(width)}px`);
    }
    this.look();
  }

  /** Name what a panel shows: a method's render, or one of its maps. */
  title(panel) {
    return panel === this.panels[0] || this.layerName === "Render" ? panel.label : `${this.layerName}: ${panel.label}`;
  }

  /** On paper nothing can be clicked, so the renders of every view are printed, after the map that is open. */
  printed(view) {
    const figures = view.layers[0].panels.map(({ src, label, detail }) =>
      element("figure", {}, element("img", { src, alt: "" }), element("figcaption", {}, element("b", {}, label), ` ${detail}`)));
    return element("div", {}, element("h4", {}, `${view.name}: ${view.reason}`), element("div", {}, ...figures));
  }

  figure(panels) {
    const sheets = panels.map((panel) => {
      const image = element("img", { src: panel.src, alt: `${this.title(panel)}, ${this.view.name}` });
      const tags = panels.length > 1 ? [element("span", { className: "tag" }, this.title(panel))] : [];
      return element("div", { className: "sheet" }, image, ...tags);
    });
    const labels = panels.map((panel) => element("div", {}, element("b", {}, this.title(panel)), element("span", {}, panel.detail)));
    const frame = element("div", { className: "frame", tabIndex: 0 }, ...sheets);
    this.steer(frame);
    return element("figure", {}, frame, element("figcaption", { className: panels.length > 1 ? "pair" : "" }, ...labels));
  }

  slider(pair) {
    const figure = this.figure(pair);
    const frame = figure.firstChild;
    const handle = element("div", { className: "handle", tabIndex: 0, role: "slider", ariaLabel: "Divider" });
    const move = (split) => {
      this.split = clamp(split, 0, 100);
      frame.style.setProperty("--split", `${this.split}%`);
      handle.ariaValueNow = Math.round(this.split);
    };
    handle.onpointerdown = (event) => {
      event.stopPropagation();
      handle.setPointerCapture(event.pointerId);
    };
    handle.onpointermove = (event) => handle.hasPointerCapture(event.pointerId) && move(100 * this.within(frame, event)[0]);
    handle.onkeydown = (event) => {
      const step = { ArrowLeft: -5, ArrowRight: 5 }[event.key];
      if (!step) return;
      event.stopPropagation();
      move(this.split + step);
    };
    frame.classList.add("slider");
    frame.append(handle);
    move(this.split);
    return figure;
  }

  flip(pair) {
    const figure = this.figure(pair);
    const frame = figure.firstChild;
    const turn = (flipped) => {
      this.flipped = flipped;
      [...frame.children].forEach((sheet, index) => (sheet.style.visibility = index === +flipped ? "" : "hidden"));
      [...figure.lastChild.children].forEach((label, index) => (label.style.opacity = index === +flipped ? 1 : 0.3));
    };
    Object.assign(frame, { title: "Click, or press Space, to flip", ondblclick: null });
    frame.classList.add("flip");
    frame.onclick = () => this.dragged < 4 && turn(!this.flipped);
    frame.addEventListener("keydown", (event) => {
      if (event.key !== " ") return;
      event.preventDefault();
      turn(!this.flipped);
    });
    turn(this.flipped);
    return figure;
  }

  within(frame, event) {
    const box = frame.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  }

  steer(frame) {
    // The last event of each finger or mouse that is down.
    const pointers = new Map();
    frame.ondblclick = (event) => this.zoomTo(this.zoom < 16 ? this.zoom * 3 : 1, ...this.within(frame, event));
    frame.addEventListener("wheel", (event) => {
      // A plain wheel must still scroll the page. A trackpad's pinch arrives with Ctrl set.
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomTo(this.zoom * 2 ** (-clamp(event.deltaY, -40, 40) / 80), ...this.within(frame, event));
    }, { passive: false });
    frame.onpointerdown = (event) => {
      pointers.set(event.pointerId, event);
      this.dragged = 0;
      frame.setPointerCapture(event.pointerId);
    };
    frame.onpointerup = frame.onpointercancel = (event) => pointers.delete(event.pointerId);
    frame.onpointermove = (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      pointers.set(event.pointerId, event);
      this.dragged += distance(last, event);
      const other = [...pointers.values()].find((pointer) => pointer !== event);
      // In a pinch, the place under the finger that did not move stays where it is.
      if (other) this.zoomTo((this.zoom * distance(event, other)) / (distance(last, other) || 1), ...this.within(frame, other));
      else this.pan((last.clientX - event.clientX) / frame.clientWidth, (last.clientY - event.clientY) / frame.clientHeight);
    };
    // One finger may scroll the page, but the browser must leave two fingers to the pinch.
    frame.addEventListener("touchmove", (event) => event.touches.length > 1 && event.cancelable && event.preventDefault(), { passive: false });
    frame.onkeydown = (event) => {
      const step = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
      const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[event.key];
      if (event.ctrlKey || event.metaKey) return;
      if (factor !== undefined) this.zoomTo(this.zoom * factor);
      else if (step && this.zoom > 1) this.pan(...step);
      else return;
      event.preventDefault();
    };
  }

  /** Zoom so that the place (x, y) of the frame stays where it is. */
  zoomTo(wanted, x = 0.5, y = 0.5) {
    const zoom = clamp(wanted, 1, MOST_ZOOM);
    this.left += x / this.zoom - x / zoom;
    this.top += y / this.zoom - y / zoom;
    this.zoom = zoom;
    this.look();
  }

  pan(x, y) {
    this.left += x / this.zoom;
    this.top += y / this.zoom;
    this.look();
  }

  /** One transform on the stage serves every panel, so they cannot drift apart. */
  look() {
    const { zoom, view } = this;
    this.left = clamp(this.left, 0, 1 - 1 / zoom);
    this.top = clamp(this.top, 0, 1 - 1 / zoom);
    this.stage.style.setProperty("--look", `scale(${zoom}) translate(${-100 * this.left}%, ${-100 * this.top}%)`);
    this.stage.classList.toggle("zoomed", zoom > 1);
    this.stage.classList.toggle("magnified", this.find(".frame").clientWidth * zoom > 2.5 * view.width);
    this.find(".zoom input").value = Math.log2(zoom);
    this.find(".zoom output").value = `${zoom.toFixed(1)}×`;
    const side = Math.max(2, Math.floor(Math.min(view.width, view.height) / zoom));
    const corner = (start, length) => clamp(Math.floor((start + 0.5 / zoom) * length - side / 2), 0, length - side);
    const box = `--zoom ${corner(this.left, view.width)},${corner(this.top, view.height)},${side}`;
    const advice = zoom > 1 ? [commandFor(this.root, "This crop can be a figure for a paper.", view.name, box, "--figures figures")] : [];
    this.find(".crop").replaceChildren(...advice);
  }
}
