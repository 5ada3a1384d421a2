// The sheet pane of the Count and Review views: its hits, its navigation, and the selection bar.
import { showError } from "../components/toast.js";
import { getJson } from "../core/api.js";
import { acceptSelection, enqueueTask, rejectSelection, showMoveDialog } from "../core/commands.js";
import {
  createButton, createElement, createSheetName, createSpacer, formatCount, getElement, updateChildren,
} from "../core/dom.js";
import { HIT_STATUSES, getHitKey } from "../core/hits.js";
import { pushRoute, replaceRoute } from "../core/router.js";
import {
  getCurrentSheet, getCurrentSymbol, getServerState, getSymbol, notifyListeners, setSelection, store,
} from "../core/store.js";
import { drawOverlay, scene } from "./overlay.js";
import { renderToolbar } from "./tools.js";
import { openSheet, zoomIn, zoomOut, zoomToBox, zoomToFit } from "./viewer.js";
/** @import { Hit, SheetHitsResponse } from "../core/types.js" */

const SELECTION_HELP = "Click a hit to accept or reject it; Shift-drag selects several. "
  + "Solid boxes are counted, dashed ones are near misses.";

const previousButton = getElement("previous-sheet", HTMLButtonElement);
const nextButton = getElement("next-sheet", HTMLButtonElement);

/** @type {{sheetId: number, revision: number} | null} */
let latestRequest = null;
/** @type {{sheetId: number, revision: number} | null} */
let loadedRequest = null;
/** @type {string | null} */
let lastVisitedHitKey = null;

/** @param {number} sheetId */
async function loadSheetHits(sheetId) {
  const request = { sheetId, revision: getServerState().revision };
  latestRequest = request;
  /** @type {SheetHitsResponse} */
  const response = await getJson(`sheets/${sheetId}/marks`);
  // A superseded response for the same sheet is used only while there are no hits to show.
  if (sheetId !== latestRequest.sheetId || (request !== latestRequest && scene.hits.length)) return;
  loadedRequest = request;
  scene.hits = response.marks;
  scene.excludedAreas = response.areas;
  scene.flaggedDecisions = response.flagged;
  notifyListeners();
}

function createSelectionBar() {
  const { selection } = store;
  if (!selection.length) {
    const isSearching = getServerState().symbols.some(({ searching }) => searching);
    const emptyMessage = isSearching || loadedRequest !== latestRequest ? "Searching…" : "No hits on this sheet.";
    return [createElement("span", { class: "name muted" }, scene.hits.length ? SELECTION_HELP : emptyMessage)];
  }
  const hit = scene.hits.find((other) => getHitKey(other) === getHitKey(selection[0])) ?? selection[0];
  const description = [getSymbol(hit.symbol).name, HIT_STATUSES[hit.status].label, hit.tag].filter(Boolean).join(" · ");
  return [
    createElement("span", { class: "name" }, selection.length > 1 ? formatCount(selection.length, "hit") : description),
    createSpacer(),
    createButton("Accept", acceptSelection, "A"),
    createButton("Reject", rejectSelection, "R"),
    createButton("Move…", showMoveDialog, "M"),
  ];
}

export function renderSheetPane() {
  const sheet = getCurrentSheet();
  openSheet(sheet);
  const isNewSheet = latestRequest?.sheetId !== sheet.id;
  if (isNewSheet) Object.assign(scene, { sheetId: sheet.id, hits: [], excludedAreas: [], flaggedDecisions: [] });
  if (isNewSheet || latestRequest?.revision !== getServerState().revision) loadSheetHits(sheet.id).catch(showError);
  const heading = getElement("sheet-name");
  updateChildren(heading, createSheetName(sheet.name));
  heading.title = sheet.name;
  previousButton.disabled = sheet === store.sheets[0];
  nextButton.disabled = sheet === store.sheets.at(-1);
  updateChildren(getElement("selection"), createSelectionBar());
  renderToolbar();
  drawOverlay();
}

/**
 * Set the selection, and zoom to `hit` on its sheet.
 * @param {Hit} hit
 * @param {Hit[]} [selection]
 */
export function revealHit(hit, selection = [hit]) {
  replaceRoute({ sheet: hit.sheet });
  setSelection(selection);
  zoomToBox(hit.box);
}

/**
 * Open the next or previous sheet, if there is one.
 * @param {1 | -1} step
 */
export function stepSheet(step) {
  const sheet = store.sheets[store.sheets.indexOf(getCurrentSheet()) + step];
  if (!sheet) return;
  setSelection([]);
  pushRoute({ sheet: sheet.id, zoom: undefined });
}

/**
 * Reveal the current symbol's next or previous hit on this sheet, in order from top to bottom.
 * @param {1 | -1} step
 */
export const stepHit = (step) => enqueueTask(() => {
  const hits = scene.hits.filter((hit) => hit.symbol === getCurrentSymbol()?.id).sort((a, b) => a.box[1] - b.box[1]);
  const lastIndex = hits.findIndex((hit) => getHitKey(hit) === lastVisitedHitKey);
  const nextHit = hits.at(lastIndex < 0 ? Math.min(step, 0) : (lastIndex + step) % hits.length);
  if (!nextHit) return;
  lastVisitedHitKey = getHitKey(nextHit);
  revealHit(nextHit);
});

previousButton.onclick = () => stepSheet(-1);
nextButton.onclick = () => stepSheet(1);
getElement("zoom-in").onclick = zoomIn;
getElement("zoom-out").onclick = zoomOut;
getElement("zoom-fit").onclick = zoomToFit;
