// The sheet's tools, and their pointer and keyboard handlers.
import { showChoices } from "../components/dialog.js";
import { readLegend, readSheetLegend } from "../components/legend.js";
import { addInstance, addSymbol, deleteExcludedArea, showExcludeDialog } from "../core/commands.js";
import { createElement, getElement, updateChildren } from "../core/dom.js";
import { containsPoint, getBoxCenter, omitHit } from "../core/hits.js";
import { getCurrentSymbol, getServerState, notifyListeners, setSelection, store } from "../core/store.js";
import { drawOverlay, getVisibleHits, scene } from "./overlay.js";
import {
  convertToPagePoint, createProjection, getViewportCenter, isSheetOpen, panViewport, viewer, viewerElement,
} from "./viewer.js";
/** @import { Box, Hit, Point } from "../core/types.js" */

const CLICK_TOLERANCE = 5; // CSS pixels; a shorter drag is a click, and a click this close to a hit selects it
const PAN_STEP = 60; // CSS pixels for an arrow key
const FINE_PAN_STEP = 8; // CSS pixels for an arrow key with Shift
const PAN_BUTTON_MASK = 0b110; // the right and middle buttons in `PointerEvent.buttons`
/** @type {Record<string, Point>} */
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {Box} box */
const selectHitsInBox = (box) =>
  setSelection(getVisibleHits().filter((hit) => containsPoint(box, getBoxCenter(hit.box))));

/** @type {Record<string, {label: string, key: string, onBox: (box: Box) => unknown, getHint: () => string}>} */
const TOOLS = {
  pan: { label: "Pan", key: "V", onBox: selectHitsInBox, getHint: () => "" },
  find: {
    label: "Find",
    key: "F",
    onBox: addSymbol,
    getHint: () => "Drag a box around one symbol. Scroll to zoom; hold Space to pan.",
  },
  add: {
    label: "Add",
    key: "C",
    onBox: addInstance,
    getHint: () => `Drag a box around a missed instance of ${getCurrentSymbol()?.name ?? "a symbol"}.`,
  },
  exclude: {
    label: "Exclude",
    key: "X",
    onBox: showExcludeDialog,
    getHint: () => "Drag a box around a legend or title block.",
  },
  legend: {
    label: "Legend",
    key: "",
    onBox: readSheetLegend,
    getHint: () => "Drag a box around the legend: its symbols and their descriptions.",
  },
};
export const TOOLBAR_TOOLS = Object.entries(TOOLS).filter(([, { key }]) => key);

/** @type {string | null} */
let selectedTool = null;
/**
 * The first corner of the box being drawn.
 * @type {Point | null}
 */
let dragOrigin = null;
let isSpacePressed = false;

const getActiveTool = () => selectedTool ?? (getServerState().symbols.length ? "pan" : "find");

/** @param {string | null} toolName Null selects the default tool. */
export function setTool(toolName) {
  selectedTool = toolName;
  dragOrigin = null;
  scene.dragBox = null;
  scene.isCrosshairVisible = false;
  notifyListeners();
}

export function renderToolbar() {
  const activeTool = getActiveTool();
  viewerElement.dataset.tool = isSpacePressed ? "pan" : activeTool;
  getElement("hint").textContent = scene.isCrosshairVisible
    ? `Pan with the arrow keys (Shift: small steps). Enter sets the ${dragOrigin ? "second" : "first"} corner.`
    : TOOLS[activeTool].getHint();
  updateChildren(getElement("tools"), TOOLBAR_TOOLS.map(([name, { label, key }]) =>
    createElement("button",
      { "aria-pressed": name === activeTool, title: `${label} (${key})`, onclick: () => setTool(name) },
      label,
      createElement("kbd", { "aria-hidden": true }, key))));
}

/**
 * @param {Point} origin
 * @param {Point} corner
 */
function updateDragBox([originX, originY], [x, y]) {
  scene.dragBox = [Math.min(originX, x), Math.min(originY, y), Math.max(originX, x), Math.max(originY, y)];
  drawOverlay();
}

/** Apply the active tool to the dragged box, unless it is too small. The Add tool then stays active. */
function finishDrag() {
  const box = scene.dragBox;
  const toolName = getActiveTool();
  const isLargeEnough = box && createProjection()(box).slice(2).every((size) => size >= CLICK_TOLERANCE);
  setTool(isLargeEnough && toolName !== "add" ? null : selectedTool);
  if (isLargeEnough) TOOLS[toolName].onBox(box);
}

/**
 * Among the visible hits within `tolerance` of `point`, return the one with the nearest center.
 * @param {Point} point
 * @param {number} tolerance In page units.
 */
function findHitAt(point, tolerance) {
  /** @param {Hit} hit */
  const computeDistance = (hit) => {
    const [x, y] = getBoxCenter(hit.box);
    return Math.hypot(x - point[0], y - point[1]);
  };
  return getVisibleHits()
    .filter(({ box: [x0, y0, x1, y1] }) =>
      containsPoint([x0 - tolerance, y0 - tolerance, x1 + tolerance, y1 + tolerance], point))
    .sort((a, b) => computeDistance(a) - computeDistance(b))
    .at(0);
}

viewer.addHandler("canvas-press", ({ position, originalEvent }) => {
  const { shiftKey } = /** @type {MouseEvent} */ (originalEvent);
  const startsBox = isSheetOpen() && !isSpacePressed && (getActiveTool() !== "pan" || shiftKey);
  dragOrigin = startsBox ? convertToPagePoint(position) : null;
});

viewer.addHandler("canvas-drag", (event) => {
  event.preventDefaultAction = Boolean(dragOrigin);
  if (dragOrigin) updateDragBox(dragOrigin, convertToPagePoint(event.position));
});

viewer.addHandler("canvas-release", () => {
  if (dragOrigin) finishDrag();
});

viewer.addHandler("canvas-click", ({ quick, position, originalEvent }) => {
  if (!quick || !isSheetOpen()) return;
  const point = convertToPagePoint(position);
  const tolerance = convertToPagePoint(position.plus(new OpenSeadragon.Point(CLICK_TOLERANCE, 0)))[0] - point[0];
  const hit = findHitAt(point, tolerance);
  const area = scene.excludedAreas.find(({ box }) => containsPoint(box, point));
  const { shiftKey, ctrlKey, metaKey } = /** @type {MouseEvent} */ (originalEvent);
  if (area) showChoices("This area is excluded", [{ label: "Include it again", run: () => deleteExcludedArea(area) }]);
  else if (hit && (shiftKey || ctrlKey || metaKey)) setSelection([...omitHit(store.selection, hit), hit]);
  else setSelection(hit ? [hit] : []);
});

getElement("legend").onclick = () => showChoices("Count every symbol of a legend", [
  { label: "Find the legend on this sheet", run: () => readSheetLegend() },
  { label: "Find legends on all sheets", run: () => readLegend({}) },
  { label: "Drag a box around the legend", run: () => setTool("legend") },
]);

// The middle and right buttons pan with every tool.
viewerElement.addEventListener("contextmenu", (event) => event.preventDefault());
viewerElement.addEventListener("pointermove", (event) => {
  if (event.buttons & PAN_BUTTON_MASK) panViewport(-event.movementX, -event.movementY, true);
});

/** @param {KeyboardEvent} event */
function trackSpaceKey(event) {
  if (event.key !== " " || !store.server) return;
  isSpacePressed = event.type === "keydown";
  renderToolbar();
}

addEventListener("keydown", trackSpaceKey);
addEventListener("keyup", trackSpaceKey);

// Drawing a box by keyboard: the arrow keys pan the sheet under a crosshair, and Enter sets each corner.
viewerElement.addEventListener("keydown", (event) => {
  if (event.altKey || !isSheetOpen() || !(event.key in ARROW_DIRECTIONS || event.key === "Enter")) return;
  event.preventDefault();
  if (event.key === "Enter") {
    if (dragOrigin) return finishDrag();
    dragOrigin = getViewportCenter();
  } else {
    const [directionX, directionY] = ARROW_DIRECTIONS[event.key];
    const step = event.shiftKey ? FINE_PAN_STEP : PAN_STEP;
    panViewport(directionX * step, directionY * step, false);
  }
  scene.isCrosshairVisible = getActiveTool() !== "pan" || Boolean(dragOrigin);
  if (dragOrigin) updateDragBox(dragOrigin, getViewportCenter());
  notifyListeners();
}, { capture: true });
