// Draws the timeline: for each host thread, one row for each kind of event.
"use strict";
const { is_timed: isTimed, subjects, lanes } = JSON.parse(document.getElementById("events").textContent);
const canvas = document.getElementById("timeline");
const caption = document.getElementById("caption");
const COLOURS = { "kernel": "#3b7dd8", "to device": "#2f9e66", "from device": "#d9663a", "allocate": "#8a6fc9" };
const [MARGIN, AXIS, ROW, TICKS] = [210, 24, 26, 8];

const rows = lanes.flatMap(lane => Object.keys(COLOURS).map(kind => ({
  name: lanes.length > 1 ? `${lane.name}: ${kind}` : kind,
  colour: COLOURS[kind],
  events: lane.events.filter(([subject]) => subjects[subject][0] === kind),
}))).filter(row => row.events.length > 0);
const count = rows.reduce((sum, row) => sum + row.events.length, 0);
const end = rows.reduce((most, row) => Math.max(most, row.events.at(-1)[1] + row.events.at(-1)[2]), 1);
const hint = `${count} events. Scroll to zoom, drag to move, double-click to see all.`;
let view = { start: 0, span: end };

const scale = () => Math.max(1, canvas.clientWidth - MARGIN) / view.span;
const timeAt = x => view.start + (x - MARGIN) / scale();

function format(nanoseconds, resolution = nanoseconds / 100) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => nanoseconds >= size) ?? [1, "ns"];
  const digits = Math.min(9, Math.max(0, Math.ceil(Math.log10(size / Math.max(resolution, 1)))));
  return `${(nanoseconds / size).toFixed(digits)} ${unit}`;
}

function drawAxis(pen) {
  const step = 10 ** Math.ceil(Math.log10(view.span / TICKS / 2));
  for (let time = Math.ceil(view.start / step) * step; time < view.start + view.span; time += step) {
    const x = MARGIN + (time - view.start) * scale();
    pen.fillStyle = "#8883";
    pen.fillRect(x, 0, 1, canvas.clientHeight);
    pen.fillStyle = "#888";
    pen.fillText(isTimed ? format(time, step) : `${time / 1000}`, x + 4, AXIS / 2);
  }
}

function drawRow(pen, row, top) {
  const [pixels, right] = [scale(), canvas.clientWidth];
  pen.fillStyle = row.colour;
  pen.fillText(row.name, 8, top + ROW / 2, MARGIN - 16);
  let painted = MARGIN - 1;
  for (const [subject, start, length] of row.events) {
    const from = Math.max(MARGIN, MARGIN + (start - view.start) * pixels);
    const to = Math.min(right, MARGIN + (start + length - view.start) * pixels);
    if (from > right) break;
    // Events that share a pixel are painted once.
    if (to < MARGIN || to < painted) continue;
    const width = Math.max(1, to - from - 1);
    painted = from + width;
    pen.fillStyle = row.colour;
    pen.fillRect(from, top + 3, width, ROW - 6);
    if (width > 60 && pen.measureText(subjects[subject][1]).width < width - 8) {
      pen.fillStyle = "#fff";
      pen.fillText(subjects[subject][1], from + 4, top + ROW / 2);
    }
  }
}

function draw() {
  canvas.style.height = `${AXIS + ROW * rows.length}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  drawAxis(pen);
  rows.forEach((row, index) => drawRow(pen, row, AXIS + ROW * index));
}

function show(start, span) {
  view = { start: Math.max(0, Math.min(start, end - span)), span };
  draw();
}

function describe(x, y) {
  const [time, slack] = [timeAt(x), 2 / scale()];
  const events = rows[Math.floor((y - AXIS) / ROW)]?.events ?? [];
  const event = events.find(([, start, length]) => start - slack <= time && time <= start + length + slack);
  if (!event || x < MARGIN) return hint;
  const [subject, , length, bytes] = event;
  return [subjects[subject][1], bytes && `${bytes} bytes`, isTimed && format(length)].filter(Boolean).join(", ");
}

canvas.addEventListener("wheel", event => {
  event.preventDefault();
  const span = Math.min(end, Math.max(1000, view.span * Math.exp(event.deltaY / 300)));
  const anchor = timeAt(event.offsetX);
  show(anchor - (anchor - view.start) * span / view.span, span);
});
canvas.addEventListener("pointermove", event => {
  if (event.buttons) show(view.start - event.movementX / scale(), view.span);
  caption.textContent = describe(event.offsetX, event.offsetY);
});
canvas.addEventListener("dblclick", () => show(0, end));
addEventListener("resize", draw);
draw();
caption.textContent = hint;
