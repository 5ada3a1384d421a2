// The Sheets view: a grid of thumbnails, filtered by name.
import { VirtualGrid } from "../components/virtual_grid.js";
import { getThumbnailUrl } from "../core/api.js";
import { enqueueTask, sendMutation } from "../core/commands.js";
import { createElement, createSheetName, formatCount, formatNumber, getElement } from "../core/dom.js";
import { getRoute, pushRoute, replaceRoute } from "../core/router.js";
import { getHitCount, getServerState, notifyListeners, store } from "../core/store.js";
/** @import { Sheet } from "../core/types.js" */

const filterInput = getElement("filter", HTMLInputElement);
/** @type {Sheet[]} */
let filteredSheets = [];

/** @param {Sheet} sheet */
function createSheetCard(sheet) {
  const hitCount = getServerState().symbols.reduce((sum, symbol) => sum + getHitCount(symbol, sheet), 0);
  return createElement("div", { class: "card", title: sheet.name },
    createElement("img", { src: getThumbnailUrl(sheet), alt: "" }),
    createElement("div", { class: "caption" },
      createSheetName(sheet.name),
      hitCount > 0 && createElement("span", { class: "muted" }, `${formatNumber(hitCount)} counted`)));
}

/** @param {number} index */
const navigateToSheet = (index) => pushRoute({ view: "count", sheet: filteredSheets[index].id, zoom: undefined });

const grid = new VirtualGrid(getElement("sheet-grid"), {
  minCellWidth: 280,
  cellHeight: 240,
  gap: 14,
  createContent: (index) => createSheetCard(filteredSheets[index]),
  onActivate: navigateToSheet,
});

/** @param {string} text */
const normalizeText = (text) => text.normalize("NFC").toLowerCase();

export function renderSheetList() {
  const filter = getRoute().filter ?? "";
  const terms = normalizeText(filter).split(/\s+/);
  filterInput.value = filter;
  filteredSheets = store.sheets.filter((sheet) => terms.every((term) => normalizeText(sheet.name).includes(term)));
  const totalText = formatCount(store.sheets.length, "sheet");
  getElement("sheet-total").textContent =
    filter ? `${formatNumber(filteredSheets.length)} of ${totalText}` : totalText;
  getElement("read-names").hidden = store.sheets.every(({ number }) => number);
  grid.setItemCount(filteredSheets.length, "No sheet name matches the filter.");
}

getElement("read-names").onclick = () => enqueueTask(() => sendMutation("POST", "sheet-names"));

filterInput.addEventListener("input", () => {
  replaceRoute({ filter: filterInput.value });
  grid.moveCursor(0);
  notifyListeners();
});

filterInput.addEventListener("keydown", (event) => {
  if (event.key === "ArrowDown") grid.element.focus();
  if (event.key === "Enter" && filteredSheets.length) navigateToSheet(0);
});
