// Draws panes of one image that zoom and pan together. Users' text enters the page only as text nodes.

const MOST_MAGNIFICATION = 32;
// An overlay's pixel must cover this much of a screen pixel, or a line of them would fade.
const LEAST_COVER = 0.7;

// What the visitor is looking at. It is kept while the models change. `left` and `top` are shares of the image.
const sight = { image: null, zoom: 1, left: 0, top: 0, enlarged: false };
const shown = new WeakMap();
let resizes;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const percent = (share) => `${100 * share}%`;
const rgb = (color) => `rgb(${color})`;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function legendRows({ legend, errorLegend, scale }) {
  const swatch = (background) => element("span", { className: "swatch", style: `background: ${background}` });
  const entries = (pairs) => pairs.map(([name, color]) => element("span", {}, swatch(rgb(color)), name));
  const ramp = swatch(`linear-gradient(to right, ${scale.map(rgb)})`);
  const rows = [entries(legend)];
  if (errorLegend.length) rows.push(["Errors:", ...entries(errorLegend)]);
  if (scale.length) rows.push([element("span", { className: "scale" }, "Confidence: 0", ramp, "1")]);
  return rows.map((row) => element("div", { className: "legend" }, ...row));
}

function paneFigure({ caption, grey, levels }, { image, boxes }) {
  const stage = element("div", { className: grey ? "stage grey" : "stage" });
  if (image.photo) stage.append(element("img", { className: "photo", src: image.photo, alt: image.name }));
  if (levels?.length) stage.append(element("img", { className: "overlay", alt: caption }));
  boxes.forEach(([left, top, right, bottom], index) => {
    const [x, width] = [left, right - left].map((pixels) => percent(pixels / image.width));
    const [y, height] = [top, bottom - top].map((pixels) => percent(pixels / image.height));
    const style = `left: ${x}; top: ${y}; width: ${width}; height: ${height}`;
    stage.append(element("div", { className: "box", style }, `${index + 1}`));
  });
  const title = element("figcaption", {}, levels ? caption : `${caption}: cannot be read`);
  return element("figure", {}, title, element("div", { className: "window", tabIndex: 0 }, stage));
}

// Shows the finest level of an overlay whose pixels are still visible. Level n is 2ⁿ times smaller, rounded up.
function showLevel(overlay, levels, image, magnification) {
  const level = clamp(Math.ceil(Math.log2(LEAST_COVER / magnification)), 0, levels.length - 1);
  const covered = (side) => percent((Math.ceil(side / 2 ** level) * 2 ** level) / side);
  if (overlay.getAttribute("src") !== levels[level]) overlay.src = levels[level];
  Object.assign(overlay.style, { width: covered(image.width), height: covered(image.height) });
}

function listenForGestures(frame, zoomBy, moveBy) {
  const place = (event) => {
    const { left, top, width, height } = frame.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height];
  };
  let last;
  frame.ondblclick = (event) => zoomBy(event.shiftKey ? 0.5 : 2, ...place(event));
  frame.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // The wheel alone scrolls the page. A pinch sets ctrlKey.
    event.preventDefault();
    zoomBy(2 ** clamp(-event.deltaY / 100, -0.5, 0.5), ...place(event));
  };
  frame.onpointerdown = (event) => {
    frame.setPointerCapture(event.pointerId);
    last = place(event);
  };
  frame.onpointermove = (event) => {
    if (!frame.hasPointerCapture(event.pointerId) || !event.isPrimary) return;
    const [x, y] = place(event);
    moveBy(last[0] - x, last[1] - y);
    last = [x, y];
  };
  frame.onkeydown = (event) => {
    const step = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
    if (!step || sight.zoom === 1) return;
    event.preventDefault();
    moveBy(...step);
  };
}

export default function ({ data, parentElement }) {
  const part = (selector) => parentElement.querySelector(selector);
  const { image } = data;
  const panes = part(".panes");
  // Every choice reruns the page. Unchanged panes stay, so that they neither flicker nor drop a drag or the focus.
  const content = JSON.stringify([image, data.panes, data.boxes]);
  if (shown.get(panes) !== content) panes.replaceChildren(...data.panes.map((pane) => paneFigure(pane, data)));
  shown.set(panes, content);
  const figures = panes.children;
  const magnification = () => (sight.zoom * figures[0].clientWidth) / image.width;
  if (sight.image !== image.name) Object.assign(sight, { image: image.name, zoom: 1, left: 0, top: 0 });

  function draw() {
    panes.classList.toggle("enlarged", sight.enlarged);
    panes.classList.toggle("zoomed", sight.zoom > 1);
    panes.classList.toggle("magnified", magnification() > 1);
    panes.style.setProperty("--size", percent(sight.zoom));
    for (const side of ["left", "top"]) {
      sight[side] = clamp(sight[side], 0, 1 - 1 / sight.zoom);
      panes.style.setProperty(`--${side}`, percent(-sight[side] * sight.zoom));
    }
    data.panes.forEach(({ levels }, index) => {
      if (levels?.length) showLevel(figures[index].querySelector(".overlay"), levels, image, magnification());
    });
    part("output").textContent = `${Math.round(100 * magnification())}%`;
    part(".enlarge").textContent = sight.enlarged ? "Side by side" : "Enlarge";
  }

  // Keeps the point (x, y) of a pane in its place. Both are shares of the pane.
  function zoomBy(factor, x = 0.5, y = 0.5) {
    const zoom = Math.max(1, sight.zoom * Math.min(factor, MOST_MAGNIFICATION / magnification()));
    sight.left += x / sight.zoom - x / zoom;
    sight.top += y / sight.zoom - y / zoom;
    sight.zoom = zoom;
    draw();
  }

  function moveBy(x, y) {
    sight.left += x / sight.zoom;
    sight.top += y / sight.zoom;
    draw();
  }

  part("h3").textContent = `${image.name}, ${image.width}×${image.height}`;
  part(".legends").replaceChildren(...legendRows(data));
  panes.style.setProperty("--aspect", image.width / image.height);
  panes.classList.toggle("three", figures.length === 3);
  for (const frame of panes.querySelectorAll(".window")) listenForGestures(frame, zoomBy, moveBy);

  const factors = { in: () => 2, out: () => 0.5, fit: () => 0, actual: () => 1 / magnification() };
  for (const [name, factor] of Object.entries(factors)) part(`[data-zoom=${name}]`).onclick = () => zoomBy(factor());
  part(".enlarge").onclick = () => {
    sight.enlarged = !sight.enlarged;
    draw();
  };

  const slider = Object.assign(part("input"), { value: data.opacity });
  slider.oninput = () => panes.style.setProperty("--opacity", slider.value / 100);
  slider.onchange = () => {
    document.dispatchEvent(new CustomEvent("vinebench-choice", { detail: { opacity: [slider.value] } }));
  };
  slider.oninput();

  resizes?.disconnect();
  resizes = new ResizeObserver(draw);
  resizes.observe(panes);
  draw();
}
