// Adds the controls. Every figure is already in the page, formatted, so nothing is computed here.
"use strict";

const MAX_POINTER_DISTANCE = 48;
const TOOLTIP_OFFSET = 12;
const ARROW_STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

const collator = new Intl.Collator("en", { numeric: true });
const tooltip = document.getElementById("tooltip");

function selectAll(selector, root = document) {
  return [...root.querySelectorAll(selector)];
}

/** Sort by the column of `header`. Numbers start descending, and missing numbers are always last. */
function sortTable(header) {
  const table = header.closest("table");
  const isNumeric = header.classList.contains("numeric");
  const isAscending = header.ariaSort ? header.ariaSort === "descending" : !isNumeric;
  const sign = isAscending ? 1 : -1;
  const compareRows = (...rows) => {
    const [first, second] = rows.map((row) => row.cells[header.cellIndex]);
    if (!isNumeric) return sign * collator.compare(first.textContent, second.textContent);
    const [firstValue, secondValue] = [first.dataset.value, second.dataset.value].map(Number);
    return isNaN(firstValue) - isNaN(secondValue) || sign * (firstValue - secondValue) || 0;
  };
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = isAscending ? "ascending" : "descending";
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compareRows));
}

function filterTable(container) {
  const query = container.querySelector("input").value.trim().toLowerCase();
  const menus = selectAll("select", container).filter((menu) => menu.value);
  const rows = selectAll("tbody tr", container);
  for (const row of rows) {
    const matchesMenus = menus.every((menu) => row.cells[menu.dataset.column].dataset.filter === menu.value);
    row.hidden = !(matchesMenus && row.textContent.toLowerCase().includes(query));
  }
  container.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
}

function initializeSlider(slider) {
  const input = slider.querySelector("input");
  const resetButton = slider.querySelector("button");
  const steps = selectAll(".slider-step", slider);
  const markers = selectAll(".chart")
    .filter((chart) => chart.dataset.slider === slider.dataset.name)
    .flatMap((chart) => selectAll("[data-step]", chart));
  const showStep = () => {
    const current = steps[input.value];
    for (const step of steps) step.hidden = step !== current;
    for (const marker of markers) marker.classList.toggle("current", marker.dataset.step === input.value);
    slider.querySelector("output").value = input.ariaValueText = current.dataset.label;
    resetButton.disabled = input.value === input.defaultValue;
  };
  input.addEventListener("input", showStep);
  resetButton.addEventListener("click", () => {
    input.value = input.defaultValue;
    showStep();
    input.focus();
  });
  showStep();
}

function getCenter(marker) {
  const box = marker.getBoundingClientRect();
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

/** Show the tooltip of `marker` inside the viewport, or hide it if there is no marker. */
function showTooltip(marker) {
  document.querySelector(".dot.active")?.classList.remove("active");
  tooltip.hidden = !marker;
  if (!marker) return;
  marker.classList.add("active");
  tooltip.textContent = marker.dataset.tooltip;
  const { x, y } = getCenter(marker);
  const maxLeft = document.documentElement.clientWidth - tooltip.offsetWidth - TOOLTIP_OFFSET;
  const top = y - tooltip.offsetHeight - TOOLTIP_OFFSET;
  tooltip.style.left = `${scrollX + Math.max(TOOLTIP_OFFSET, Math.min(x - tooltip.offsetWidth / 2, maxLeft))}px`;
  tooltip.style.top = `${scrollY + (top < 0 ? y + TOOLTIP_OFFSET : top)}px`;
}

function findNearestMarker(markers, event) {
  const distances = markers.map(getCenter).map(({ x, y }) => Math.hypot(x - event.clientX, y - event.clientY));
  return markers[distances.indexOf(Math.min(MAX_POINTER_DISTANCE, ...distances))];
}

function initializeChart(chart) {
  const area = chart.querySelector(".plot-area");
  const listMarkers = () => selectAll(".series:not(.hidden) [data-tooltip]", area);
  for (const type of ["pointermove", "pointerdown"]) {
    area.addEventListener(type, (event) => showTooltip(findNearestMarker(listMarkers(), event)));
  }
  for (const type of ["mouseleave", "blur"]) area.addEventListener(type, () => showTooltip(null));
  area.addEventListener("keydown", (event) => {
    if (event.key === "Escape") showTooltip(null);
    if (!(event.key in ARROW_STEPS)) return;
    event.preventDefault();
    const markers = listMarkers();
    const index = markers.findIndex((marker) => marker.classList.contains("active"));
    showTooltip(markers.at(index < 0 ? 0 : (index + ARROW_STEPS[event.key]) % markers.length));
  });
  for (const button of selectAll(".legend button", chart)) {
    button.addEventListener("click", () => {
      const isHidden = button.ariaPressed === "true";
      button.ariaPressed = String(!isHidden);
      for (const layer of selectAll(`[data-series="${button.dataset.series}"]`, area)) {
        layer.classList.toggle("hidden", isHidden);
      }
    });
  }
}

document.documentElement.classList.add("has-script");
for (const header of selectAll("th")) header.addEventListener("click", () => sortTable(header));
for (const filters of selectAll(".filters")) {
  filters.addEventListener("input", () => filterTable(filters.parentElement));
}
selectAll(".slider").forEach(initializeSlider);
selectAll(".chart").forEach(initializeChart);
