// Adds tooltips and legend toggles to the line charts, which are complete without this script.
"use strict";

/** A series is listed in a tooltip if it has a point within this many SVG units of the hovered one. */
const MAX_POINT_DISTANCE = 8;

function parsePoint(text) {
  const [x, y, xText, yText] = text.split("|");
  return { x: Number(x), y: Number(y), xText, yText };
}

function readSeries(figure) {
  // The first series of the legend is the last one drawn.
  const lines = [...figure.querySelectorAll(".series")].reverse();
  return [...figure.querySelectorAll(".legend-item")].map((legendItem, index) => ({
    legendItem,
    line: lines[index],
    color: getComputedStyle(legendItem.querySelector("[stroke]")).stroke,
    points: lines[index].dataset.points.split(";").filter(Boolean).map(parsePoint),
  }));
}

function findNearest(points, x) {
  return points.reduce((best, point) => (Math.abs(point.x - x) < Math.abs(best.x - x) ? point : best));
}

/** Text is only ever assigned to `textContent`, so it is never parsed as markup. */
function appendElement(parent, tagName, text = "") {
  const element = parent.appendChild(document.createElement(tagName));
  element.textContent = text;
  return element;
}

function enableToggle({ legendItem, line }) {
  const toggleSeries = () => {
    legendItem.setAttribute("aria-pressed", !line.classList.toggle("hidden"));
  };
  legendItem.setAttribute("role", "button");
  legendItem.setAttribute("tabindex", "0");
  legendItem.setAttribute("aria-pressed", "true");
  legendItem.addEventListener("click", toggleSeries);
  legendItem.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      toggleSeries();
    }
  });
}

/** Returns the visible series that have a point at the x position nearest to `x`, highest first. */
function findHoveredPoints(allSeries, x) {
  const visible = allSeries.filter(({ line, points }) => points.length > 0 && !line.classList.contains("hidden"));
  const candidates = visible.map((series) => ({ series, ...findNearest(series.points, x) }));
  if (candidates.length === 0) return [];
  const nearestX = findNearest(candidates, x).x;
  return candidates.filter((point) => Math.abs(point.x - nearestX) <= MAX_POINT_DISTANCE).sort((a, b) => a.y - b.y);
}

function enableTooltip(figure, allSeries) {
  const plotArea = figure.querySelector(".plot-area");
  const overlay = appendElement(figure, "div");

  const showTooltip = (event) => {
    overlay.replaceChildren();
    const bounds = plotArea.getBoundingClientRect();
    if (event.clientY < bounds.top || event.clientY > bounds.bottom) return;
    const toScreen = plotArea.getScreenCTM();
    const pointerX = new DOMPoint(event.clientX, event.clientY).matrixTransform(toScreen.inverse()).x;
    const points = findHoveredPoints(allSeries, pointerX);
    if (points.length === 0) return;

    const origin = figure.getBoundingClientRect();
    const { xText } = findNearest(points, pointerX);
    const tooltip = appendElement(overlay, "div");
    tooltip.className = "tooltip";
    appendElement(tooltip, "p", xText).className = "dim";
    for (const point of points) {
      const row = appendElement(tooltip, "p");
      appendElement(row, "span", "●").style.color = point.series.color;
      const position = point.xText === xText ? "" : ` (${point.xText})`;
      appendElement(row, "span", point.series.legendItem.textContent + position);
      appendElement(row, "strong", point.yText);

      const center = new DOMPoint(point.x, point.y).matrixTransform(toScreen);
      const marker = appendElement(overlay, "div");
      marker.className = "marker";
      marker.style.background = point.series.color;
      marker.style.left = `${center.x - origin.left - figure.clientLeft}px`;
      marker.style.top = `${center.y - origin.top - figure.clientTop}px`;
    }
    // The tooltip is on the side of the pointer that has more room.
    const offset = event.clientX - origin.left;
    const left = offset < origin.width / 2 ? offset + 14 : offset - 14 - tooltip.offsetWidth;
    tooltip.style.left = `${Math.max(0, Math.min(left, origin.width - tooltip.offsetWidth))}px`;
    tooltip.style.top = `${bounds.top - origin.top}px`;
  };

  figure.addEventListener("pointermove", showTooltip);
  figure.addEventListener("pointerdown", showTooltip);
  // A touch ends with `pointerleave`, after which its tooltip must remain readable.
  figure.addEventListener("pointerleave", (event) => event.pointerType === "touch" || overlay.replaceChildren());
}

for (const figure of document.querySelectorAll("figure:has(.plot-area)")) {
  const allSeries = readSeries(figure);
  allSeries.forEach(enableToggle);
  enableTooltip(figure, allSeries);
}
document.documentElement.classList.add("interactive");
