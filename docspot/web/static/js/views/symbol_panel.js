// The side panel: the symbols with their totals, and the current symbol's counts by sheet.
import { showSymbolEditor } from "../components/symbol_editor.js";
import { hideToast } from "../components/toast.js";
import { VirtualGrid } from "../components/virtual_grid.js";
import { getExampleUrl } from "../core/api.js";
import { isLightColor } from "../core/colors.js";
import { updateSymbol } from "../core/commands.js";
import {
  createButton, createElement, createSheetName, createSpacer, createSvgElement, formatNumber, getElement,
  updateChildren,
} from "../core/dom.js";
import { pushRoute } from "../core/router.js";
import {
  getCurrentSheet, getCurrentSymbol, getHitCount, getServerState, setSelection, store,
} from "../core/store.js";
/** @import { SavedSymbol, Sheet } from "../core/types.js" */

const VISIBLE_ICON_PATH = "M2 12c5-9 15-9 20 0c-5 9-15 9-20 0ZM12 9a3 3 0 1 0 .01 0";
const HIDDEN_ICON_PATH = `${VISIBLE_ICON_PATH}M4 20L20 4`;

/** @type {{sheet: Sheet, count: number}[]} */
let sheetCounts = [];

/** @param {SavedSymbol} symbol */
export const toggleSymbolVisibility = (symbol) => updateSymbol(symbol.id, { hidden: !symbol.hidden });

/** @param {SavedSymbol} symbol */
export function selectSymbol(symbol) {
  hideToast();
  setSelection([]);
  pushRoute({ symbol: symbol.id, hit: undefined });
}

/** @param {SavedSymbol} symbol */
function createStatusLabel(symbol) {
  if (symbol.problem) return createElement("small", { class: "warning" }, "not counted");
  if (symbol.searching) return createElement("small", {}, "searching…");
  return symbol.check > 0 && createElement("small", { class: "warning" }, `${formatNumber(symbol.check)} to check`);
}

/** @param {SavedSymbol} symbol */
function createVisibilityButton(symbol) {
  const icon = createSvgElement("svg", { viewBox: "0 0 24 24" },
    createSvgElement("path", { d: symbol.hidden ? HIDDEN_ICON_PATH : VISIBLE_ICON_PATH }));
  return createElement("button", {
    class: "plain",
    title: "Hide or show on the sheet (H)",
    "aria-label": `${symbol.hidden ? "Show" : "Hide"} ${symbol.name}`,
    onclick: () => toggleSymbolVisibility(symbol),
  }, icon);
}

/**
 * @param {SavedSymbol} symbol
 * @param {number} index
 */
function createSymbolRow(symbol, index) {
  const isCurrent = symbol === getCurrentSymbol();
  /** @param {number} count */
  const formatHitCount = (count) => (symbol.searching && !count ? "…" : formatNumber(count));
  const buttonAttributes = {
    class: "plain select-symbol",
    title: symbol.name,
    "aria-current": isCurrent,
    onclick: () => isCurrent || selectSymbol(symbol),
    ondblclick: () => showSymbolEditor(symbol.id),
  };
  const selectButton = createElement("button", buttonAttributes,
    createElement("span", { class: "swatch", color: symbol.colour },
      createElement("img", { src: getExampleUrl(symbol.examples[0]), alt: "" }),
      createElement("b", { class: isLightColor(symbol.colour) ? "on-light" : undefined }, `${index + 1}`)),
    createElement("span", { class: "label" },
      createElement("span", { class: "name" }, symbol.name), createStatusLabel(symbol)),
    createElement("span", { class: "sheet-count muted" }, formatHitCount(getHitCount(symbol, getCurrentSheet()))),
    createElement("b", { class: `total ${symbol.searching ? "muted" : ""}` }, formatHitCount(symbol.counted)));
  const className = `symbol ${isCurrent ? "current" : ""} ${symbol.hidden ? "is-hidden" : ""}`;
  return createElement("li", { class: className, "data-id": symbol.id }, createVisibilityButton(symbol), selectButton);
}

/** @param {number} index */
function createSheetCountRow(index) {
  const { sheet, count } = sheetCounts[index];
  return createElement("div", { class: `row ${sheet === getCurrentSheet() ? "current" : ""}`, title: sheet.name },
    createSheetName(sheet.name), formatNumber(count));
}

const sheetCountGrid = new VirtualGrid(getElement("sheet-counts"), {
  minCellWidth: 200,
  cellHeight: 30,
  createContent: createSheetCountRow,
  onActivate: (index) => pushRoute({ sheet: sheetCounts[index].sheet.id, zoom: undefined }),
});

export function renderSymbolPanel() {
  const symbol = getCurrentSymbol();
  updateChildren(getElement("symbol-list"), getServerState().symbols.map(createSymbolRow));
  getElement("no-symbols").hidden = Boolean(symbol);
  for (const id of ["symbol-list-header", "sheet-counts-header", "sheet-counts"]) getElement(id).hidden = !symbol;
  sheetCounts = symbol
    ? store.sheets.map((sheet) => ({ sheet, count: getHitCount(symbol, sheet) })).filter(({ count }) => count > 0)
    : [];
  sheetCountGrid.setItemCount(sheetCounts.length, symbol?.searching ? "Searching…" : "No sheet has a counted hit.");
  if (!symbol) return;
  updateChildren(getElement("sheet-counts-header"),
    createElement("h2", { "data-id": symbol.id }, symbol.name),
    createSpacer(),
    createButton("Edit…", () => showSymbolEditor(symbol.id), "F2"));
}
