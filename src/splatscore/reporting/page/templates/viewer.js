"use strict";

const LAYOUTS = ["Side by side", "Slider", "Flip"];
const MOST_ZOOM = 32;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Children that are strings become text nodes, so no name is ever read as markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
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
    this.fill(".strip", this.views, (view) => this.open(view), (view) => [
      element("img", { src: view.layers[0].panels[0].src, alt: "" }),
      element("b", {}, view.name),
      element("span", {}, view.role),
    ]);
    this.fill(".layouts", LAYOUTS, (layout) => { this.layout = layout; this.draw(); }, (layout) => [layout]);
    for (const side of this.sides) side.onchange = () => this.draw();
    this.find(".zoom input").oninput = (event) => this.zoomTo(2 ** event.target.valueAsNumber);
    this.open(this.views[0]);
    new ResizeObserver(() => this.look()).observe(this.stage);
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
    // The window on the picture: its top left corner and the zoom, with the picture as the unit square.
    [this.left, this.top, this.zoom] = [0, 0, 1];
    this.press(".strip", this.views.indexOf(view));
    this.fill(".layers", view.layers, (layer) => this.show(layer), (layer) => [layer.label]);
    this.show(view.layers.find((layer) => layer.label === this.layerName) ?? view.layers[0]);
  }

  show(layer) {
    this.layerName = layer.label;
    this.press(".layers", this.view.layers.indexOf(layer));
    this.panels = layer.scale ? [this.view.layers[0].panels[0], ...layer.panels] : layer.panels;
    const labels = this.panels.map((panel) => panel.label);
    const kept = this.sides.every((side) => labels.includes(side.value));
    this.sides.forEach((side, index) => {
      const chosen = kept ? labels.indexOf(side.value) : index + (labels.length > 2);
      side.replaceChildren(...labels.map((label) => element("option", { value: label }, label)));
      side.selectedIndex = chosen;
    });
    this.find(".caption").textContent = layer.caption;
    this.find(".scale").hidden = !layer.scale;
    if (layer.scale) {
      this.find(".ramp").style.background = `linear-gradient(90deg, ${layer.scale.stops})`;
      this.find(".ends").replaceChildren(...layer.scale.ticks.map((tick) => element("span", {}, tick)));
    }
    this.draw();
  }

  draw() {
    const apart = this.layout === LAYOUTS[0];
    const aspect = this.view.width / this.view.height;
    const count = apart ? this.panels.length : 1;
    // Wide pictures are too small four abreast, and the rows should be about equally full.
    const columns = Math.ceil(count / Math.ceil(count / (aspect > 1.2 ? 3 : 4)));
    this.press(".layouts", LAYOUTS.indexOf(this.layout));
    this.find(".sides").hidden = apart;
    this.stage.style.setProperty("--aspect", aspect);
    this.stage.style.setProperty("--columns", columns);
    this.stage.style.setProperty("--tallest", count > columns ? "max(37vh, 15rem)" : "max(72vh, 15rem)");
    const pair = this.sides.map((side) => this.panels[side.selectedIndex]);
    if (apart) this.stage.replaceChildren(...this.panels.map((panel) => this.figure([panel])));
    else this.stage.replaceChildren(this.layout === "Slider" ? this.slider(pair) : this.flip(pair));
    this.look();
  }

  figure(panels) {
    const sheets = panels.map((panel) =>
      element("div", { className: "sheet" }, element("img", { src: panel.src, alt: `${panel.label}, ${this.view.name}` })));
    const labels = panels.map((panel) => element("div", {}, element("b", {}, panel.label), element("span", {}, panel.detail)));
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
      frame.lastChild.style.visibility = flipped ? "" : "hidden";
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
    let last;
    frame.ondblclick = (event) => this.zoomTo(this.zoom < 16 ? this.zoom * 3 : 1, ...this.within(frame, event));
    frame.addEventListener("wheel", (event) => {
      // A plain wheel must still scroll the page. A trackpad's pinch arrives with Ctrl set.
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomTo(this.zoom * 2 ** (-clamp(event.deltaY, -40, 40) / 80), ...this.within(frame, event));
    }, { passive: false });
    frame.onpointerdown = (event) => {
      [last, this.dragged] = [event, 0];
      frame.setPointerCapture(event.pointerId);
    };
    frame.onpointermove = (event) => {
      if (!frame.hasPointerCapture(event.pointerId)) return;
      const [x, y] = [last.clientX - event.clientX, last.clientY - event.clientY];
      [last, this.dragged] = [event, this.dragged + Math.hypot(x, y)];
      this.pan(x / frame.clientWidth, y / frame.clientHeight);
    };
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

  /** The place (x, y) of the frame stays where it is. */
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
    const side = Math.floor(Math.min(view.width, view.height) / zoom);
    const corner = (start, length) => Math.floor((start + 0.5 / zoom) * length - side / 2);
    const box = `--zoom ${corner(this.left, view.width)},${corner(this.top, view.height)},${side}`;
    this.find(".crop").replaceChildren(...(zoom > 1 ? ["For a paper figure of this crop: ", element("code", {}, box)] : []));
  }
}
