// The deep-zoom viewer of one sheet. Boxes and points are in page units unless stated otherwise.
import { getTileUrl } from "../core/api.js";
import { getElement } from "../core/dom.js";
import { getBoxCenter } from "../core/hits.js";
import { getRoute, replaceRoute } from "../core/router.js";
/** @import { Box, Point, ScreenRect, Sheet } from "../core/types.js" */

const TILE_SIZE = 512; // pixels; must equal TILE_SIZE in tile_cache.py
const HIT_CONTEXT_SCALE = 9; // size of the view that shows a hit, relative to the hit
const ZOOM_FACTOR = 1.6;
const FIT_TOLERANCE = 0.02; // relative difference in zoom within which the sheet counts as fitted

export const viewerElement = getElement("viewer");

export const viewer = OpenSeadragon({
  element: viewerElement,
  drawer: "canvas",
  showNavigationControl: false,
  keyboardNavEnabled: false,
  animationTime: 0.35,
  zoomPerScroll: 1.35,
  maxZoomPixelRatio: 6,
  autoResize: false, // it would adopt the size 0 of a hidden pane; see `resizeViewport`
  smoothTileEdgesMinZoom: Infinity, // smoothing leaves a gap along the pane's edge
  immediateRender: true,
  imageLoaderLimit: 4, // leaves HTTP connections free for decisions
  timeout: 120000,
  placeholderFillStyle: "#fff",
  gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
});
viewer.canvas.setAttribute("aria-label", "The sheet. Arrow keys pan.");
const { viewport } = viewer;

/** @type {Sheet | null} */
let loadedSheet = null;
/**
 * The bounds to show when the sheet has opened; null shows the full sheet.
 * @type {OpenSeadragon.Rect | null}
 */
let pendingBounds = null;

export const isSheetOpen = () => viewer.world.getItemCount() > 0;

/** Adopt the size of the pane unless it is hidden. A fitted sheet stays fitted, and any other keeps its scale. */
function resizeViewport() {
  const size = new OpenSeadragon.Point(viewerElement.clientWidth, viewerElement.clientHeight);
  const previousSize = viewport.getContainerSize();
  if (!size.x || !size.y || size.equals(previousSize)) return;
  const zoom = viewport.getZoom();
  const center = viewport.getCenter();
  const isFitted = Math.abs(zoom / viewport.getHomeZoom() - 1) < FIT_TOLERANCE;
  viewport.resize(size, false);
  if (isFitted) viewport.goHome(true);
  else viewport.zoomTo(zoom * previousSize.x / size.x, undefined, true).panTo(center, true);
  viewer.forceRedraw();
}

new ResizeObserver(resizeViewport).observe(viewerElement);

/**
 * @param {OpenSeadragon.Rect | null} bounds Null shows the full sheet.
 * @param {boolean} immediately Skip the animation.
 */
function showBounds(bounds, immediately) {
  resizeViewport();
  if (!isSheetOpen()) pendingBounds = bounds;
  else if (bounds) viewport.fitBoundsWithConstraints(bounds, immediately);
  else viewport.goHome(immediately);
}

/** Return the bounds in the route's parameter `zoom`, or null if it is missing or invalid. */
function parseRouteBounds() {
  const values = getRoute().zoom?.split(",").map(Number);
  return values?.length === 4 && values.every(Number.isFinite) ? new OpenSeadragon.Rect(...values) : null;
}

/** @param {Sheet} sheet */
export function openSheet(sheet) {
  if (sheet.id === loadedSheet?.id && sheet.stamp === loadedSheet.stamp) return;
  loadedSheet = sheet;
  pendingBounds = parseRouteBounds();
  const [width, height] = sheet.pixels;
  const maxLevel = Math.ceil(Math.log2(Math.max(width, height)));
  const tileSource = {
    width,
    height,
    tileSize: TILE_SIZE,
    minLevel: Math.min(maxLevel, Math.log2(TILE_SIZE)),
    maxLevel,
    // Full resolution is OpenSeadragon's highest level, and the server's level 0.
    /** @type {(level: number, column: number, row: number) => string} */
    getTileUrl: (level, column, row) => getTileUrl(sheet, maxLevel - level, column, row),
  };
  viewer.open({ tileSource, width: sheet.size[0] });
}

viewer.addHandler("open", () => showBounds(pendingBounds, true));
viewer.addHandler("animation-finish", () => {
  if (!isSheetOpen() || !viewerElement.clientWidth) return;
  const { x, y, width, height } = viewport.getBounds();
  replaceRoute({ zoom: [x, y, width, height].map(Math.round).join(",") });
});

/** @param {Box} box */
export function zoomToBox(box) {
  const size = HIT_CONTEXT_SCALE * Math.max(box[2] - box[0], box[3] - box[1]);
  const [x, y] = getBoxCenter(box);
  showBounds(new OpenSeadragon.Rect(x - size / 2, y - size / 2, size, size), false);
}

export const zoomToFit = () => showBounds(null, false);

export const zoomIn = () => viewport.zoomBy(ZOOM_FACTOR).applyConstraints();

export const zoomOut = () => viewport.zoomBy(1 / ZOOM_FACTOR).applyConstraints();

/**
 * @param {number} deltaX In CSS pixels.
 * @param {number} deltaY In CSS pixels.
 * @param {boolean} immediately Skip the animation.
 */
export const panViewport = (deltaX, deltaY, immediately) =>
  viewport.panBy(viewport.deltaPointsFromPixels(new OpenSeadragon.Point(deltaX, deltaY)), immediately);

/**
 * @param {OpenSeadragon.Point} pixel In CSS pixels, relative to the viewer.
 * @returns {Point}
 */
export function convertToPagePoint(pixel) {
  const { x, y } = viewport.pointFromPixel(pixel, true);
  return [x, y];
}

/** @returns {Point} */
export function getViewportCenter() {
  const { x, y } = viewport.getCenter();
  return [x, y];
}

/**
 * Return a function that maps a box to the screen, for the current viewport.
 * @returns {(box: Box) => ScreenRect}
 */
export function createProjection() {
  const { x, y, width } = viewport.getBounds(true);
  const scale = viewport.getContainerSize().x / width;
  return ([x0, y0, x1, y1]) => [(x0 - x) * scale, (y0 - y) * scale, (x1 - x0) * scale, (y1 - y0) * scale];
}
