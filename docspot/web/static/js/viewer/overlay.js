// The canvas over the sheet: hits, excluded areas, flagged decisions, and the box being dragged.
import { isLightColor } from "../core/colors.js";
import { getElement } from "../core/dom.js";
import { HIT_STATUSES } from "../core/hits.js";
import { findSymbol, getCurrentSymbol, getServerState, store } from "../core/store.js";
import { createProjection, getViewportCenter, isSheetOpen, viewer } from "./viewer.js";
/** @import { Box, ExcludedArea, FlaggedDecision, Hit, ScreenRect } from "../core/types.js" */

const MIN_RECT_SIZE = 7; // CSS pixels; keeps every hit visible when the full sheet is shown
const MIN_LABELED_SIZE = 20; // CSS pixels; a smaller hit has no label
const TEXT_COLOR = "#1b2430";
const MUTED_COLOR = "#5b6675";
const ACCENT_COLOR = "#1f5fd6";
const WARNING_COLOR = "#8a4b00";
const SELECTION_COLOR = "#ffd400";

/**
 * @typedef {object} Scene
 * @property {number | null} sheetId
 * @property {Hit[]} hits
 * @property {ExcludedArea[]} excludedAreas
 * @property {FlaggedDecision[]} flaggedDecisions
 * @property {Box | null} dragBox
 * @property {boolean} isCrosshairVisible
 */

/** @type {Scene} */
export const scene = {
  sheetId: null,
  hits: [],
  excludedAreas: [],
  flaggedDecisions: [],
  dragBox: null,
  isCrosshairVisible: false,
};

const canvas = getElement("overlay", HTMLCanvasElement);
const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const fadeSwitch = getElement("fade", HTMLInputElement);

/** Return the counted hits of visible symbols, and the current symbol's uncounted hits if it is visible. */
export function getVisibleHits() {
  const currentSymbolId = getCurrentSymbol()?.id;
  return scene.hits.filter(({ symbol, status }) =>
    findSymbol(symbol)?.hidden === false && (HIT_STATUSES[status].isCounted || symbol === currentSymbolId));
}

/**
 * Pad a rectangle by `margin`, or by more to reach `MIN_RECT_SIZE`.
 * @param {ScreenRect} rect
 * @param {number} margin
 * @returns {ScreenRect}
 */
function padRect([x, y, width, height], margin) {
  const [padX, padY] = [width, height].map((size) => Math.max(margin, (MIN_RECT_SIZE - size) / 2));
  return [x - padX, y - padY, width + 2 * padX, height + 2 * padY];
}

/**
 * @param {ScreenRect} rect
 * @param {string} color
 * @param {number} lineWidth
 * @param {number[]} [dashPattern]
 */
function strokeRect(rect, color, lineWidth, dashPattern = []) {
  context.strokeStyle = color;
  context.lineWidth = lineWidth;
  context.setLineDash(dashPattern);
  context.strokeRect(...rect);
}

/**
 * @param {ScreenRect} rect
 * @param {string} color
 */
function fillRect(rect, color) {
  context.fillStyle = color;
  context.fillRect(...rect);
}

/**
 * Draw `text` above the top left corner of `rect`.
 * @param {string} text
 * @param {ScreenRect} rect
 * @param {string} color
 * @param {boolean} [isFilled] Use `color` for the background instead of the text.
 */
function drawLabel(text, [x, y], color, isFilled = true) {
  fillRect([x - 1, y - 14, context.measureText(text).width + 7, 14], isFilled ? color : "#ffffffd8");
  if (isLightColor(color)) context.fillStyle = TEXT_COLOR;
  else context.fillStyle = isFilled ? "#fff" : color;
  context.fillText(text, x + 2.5, y - 3);
}

/** @param {ScreenRect} rect */
function drawDiagonals([x, y, width, height]) {
  context.stroke(new Path2D(`M${x} ${y}l${width} ${height}m0 ${-height}l${-width} ${height}`));
}

/**
 * @param {Hit} hit
 * @param {ScreenRect} rect
 * @param {{color: string, symbolNumber: number}} style
 */
function drawHit({ status }, rect, { color, symbolNumber }) {
  const { isCounted, icon } = HIT_STATUSES[status];
  if (isCounted && fadeSwitch.checked) return fillRect(rect, "#ffffffe0");
  const isCrossedOut = status === "rejected" || status === "excluded";
  const lineColor = isCrossedOut ? MUTED_COLOR : color;
  if (isCounted) fillRect(rect, `${color}2e`);
  strokeRect(rect, lineColor, isCounted ? 2 : 1.3, status === "near" ? [4, 3] : []);
  if (isCrossedOut) drawDiagonals(rect);
  if (Math.max(rect[2], rect[3]) >= MIN_LABELED_SIZE) {
    drawLabel(`${symbolNumber} ${icon}`.trim(), rect, lineColor, isCounted);
  }
}

/** @param {(box: Box) => ScreenRect} projectBox */
function drawHits(projectBox) {
  const { clientWidth, clientHeight } = canvas;
  const stylesBySymbolId = new Map(getServerState().symbols.map((symbol, index) =>
    [symbol.id, { color: symbol.colour, symbolNumber: index + 1 }]));
  for (const hit of getVisibleHits()) {
    const rect = padRect(projectBox(hit.box), 2);
    const [x, y, width, height] = rect;
    const isOnScreen = x < clientWidth && y < clientHeight && x + width > 0 && y + height > 0;
    const style = stylesBySymbolId.get(hit.symbol);
    if (isOnScreen && style) drawHit(hit, rect, style);
  }
  for (const { box } of store.selection.filter(({ sheet }) => sheet === scene.sheetId)) {
    const rect = padRect(projectBox(box), 19);
    strokeRect(rect, SELECTION_COLOR, 6);
    strokeRect(rect, TEXT_COLOR, 1.5);
  }
}

export function drawOverlay() {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  if (!isSheetOpen()) return;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "600 11px system-ui, sans-serif";
  const projectBox = createProjection();
  for (const area of scene.excludedAreas) {
    const rect = projectBox(area.box);
    fillRect(rect, `${MUTED_COLOR}30`);
    strokeRect(rect, MUTED_COLOR, 1.5, [8, 4]);
    drawLabel(area.everywhere ? "Excluded on every sheet of this size" : "Excluded", rect, MUTED_COLOR);
  }
  drawHits(projectBox);
  for (const { box, verdict } of scene.flaggedDecisions) {
    const rect = padRect(projectBox(box), 5);
    strokeRect(rect, WARNING_COLOR, 2, [2, 3]);
    drawLabel(`earlier: ${verdict}`, rect, WARNING_COLOR);
  }
  if (scene.dragBox) {
    const rect = projectBox(scene.dragBox);
    fillRect(rect, `${ACCENT_COLOR}20`);
    strokeRect(rect, ACCENT_COLOR, 1.5);
  }
  if (scene.isCrosshairVisible) {
    const center = getViewportCenter();
    const [x, y] = projectBox([...center, ...center]);
    strokeRect([x, y - 14, 0, 28], ACCENT_COLOR, 1.5);
    strokeRect([x - 14, y, 28, 0], ACCENT_COLOR, 1.5);
  }
}

viewer.addHandler("update-viewport", drawOverlay);
viewer.addHandler("open", drawOverlay);
viewer.addHandler("close", drawOverlay);
fadeSwitch.addEventListener("change", drawOverlay);
