// The gallery of the Review view: one symbol's hits, rotated upright, the most uncertain first.
import { isDialogOpen } from "../components/dialog.js";
import { showError } from "../components/toast.js";
import { VirtualGrid } from "../components/virtual_grid.js";
import { getCropUrl, getJson } from "../core/api.js";
import { enqueueTask, hooks } from "../core/commands.js";
import { createElement, formatNumber, getElement, updateChildren } from "../core/dom.js";
import { HIT_STATUSES, findHitIndex, getHitKey, omitHit } from "../core/hits.js";
import { getRoute, pushRoute, replaceRoute } from "../core/router.js";
import { getCurrentSymbol, getServerState, setSelection, store } from "../core/store.js";
import { revealHit } from "../viewer/sheet_pane.js";
/** @import { Hit, HitFilter, SavedSymbol, SymbolHitsResponse } from "../core/types.js" */

const BATCH_SIZE = 200; // hits per request: a few screens

/** @type {Record<HitFilter, {label: string, emptyMessage: string}>} */
const FILTERS = {
  all: { label: "All", emptyMessage: "No instance was found. Try a tighter crop, or add instances on the sheet." },
  check: {
    label: "To check",
    emptyMessage: "No doubtful hits remain. In Count, switch on Fade to look for missed instances.",
  },
  counted: { label: "Counted", emptyMessage: "No hits are counted. Check the near misses." },
  near: { label: "Near misses", emptyMessage: "There are no near misses." },
  rejected: { label: "Rejected", emptyMessage: "No hits have been rejected." },
};
const FILTER_NAMES = /** @type {HitFilter[]} */ (Object.keys(FILTERS));

/**
 * The requests, by start index, for one list (a symbol and a filter) at one server revision.
 * @type {{listKey: string | null, revision: number | null, requests: Map<number, Promise<void>>}}
 */
let batchCache = { listKey: null, revision: null, requests: new Map() };
/**
 * A sparse array. After a change, stale hits stay visible until their batch is fetched again.
 * @type {Hit[]}
 */
let hits = [];
/** @type {Set<string>} */
let selectedKeys = new Set();
/**
 * The hit at the cursor. When the list changes, the cursor follows it.
 * @type {Hit | undefined}
 */
let cursorHit;
/**
 * The batches to which the cursor and the selection have been matched.
 * @type {typeof batchCache | null}
 */
let matchedCache = null;
let anchorIndex = 0; // start of a Shift selection
/**
 * The cursor position of each decision, which Undo restores. `listKey` is null outside the gallery.
 * @type {{step: string | null, listKey: string | null, index: number}[]}
 */
const cursorHistory = [];
/**
 * The list whose cursor has been restored from the route.
 * @type {string | null}
 */
let activeListKey = null;

const getCurrentFilter = () => FILTER_NAMES.find((name) => name === getRoute().show) ?? "all";

/** Clear the cache if the symbol, the filter or the server revision has changed. */
function invalidateStaleBatches() {
  const listKey = `${getCurrentSymbol()?.id}/${getCurrentFilter()}`;
  const { revision } = getServerState();
  const isNewList = listKey !== batchCache.listKey;
  if (isNewList || revision !== batchCache.revision) batchCache = { listKey, revision, requests: new Map() };
  if (isNewList) hits = [];
}

/** @param {number} start */
async function fetchBatch(start) {
  const symbol = getCurrentSymbol();
  if (!symbol) return;
  const cacheAtRequest = batchCache;
  /** @type {SymbolHitsResponse} */
  const response = await getJson(`symbols/${symbol.id}/marks`, { show: getCurrentFilter(), start, count: BATCH_SIZE });
  if (cacheAtRequest !== batchCache) return;
  hits.length = response.total;
  for (const [offset, hit] of response.marks.entries()) hits[start + offset] = hit;
  grid.setItemCount(response.total, grid.emptyMessage);
}

/**
 * Fetch the batch that contains `index`, unless it has been requested.
 * @param {number} index
 */
function loadBatch(index) {
  const start = index - (index % BATCH_SIZE);
  if (!batchCache.requests.has(start)) batchCache.requests.set(start, fetchBatch(start).catch(showError));
  return batchCache.requests.get(start);
}

/**
 * @param {number} firstIndex
 * @param {number} lastIndex Inclusive.
 */
async function loadHitRange(firstIndex, lastIndex) {
  for (let index = firstIndex; index < lastIndex + BATCH_SIZE; index += BATCH_SIZE) {
    await loadBatch(Math.min(index, lastIndex));
  }
  return hits.slice(firstIndex, lastIndex + 1).filter(Boolean);
}

/** @param {number} index */
function createHitCard(index) {
  loadBatch(index);
  const hit = hits[index];
  const sheet = hit && store.sheetsById.get(hit.sheet);
  if (!sheet) return createElement("div", { class: "card" });
  const { icon, label } = HIT_STATUSES[hit.status];
  return createElement("div", { class: `card hit ${hit.status}`, title: sheet.name },
    createElement("img", { src: getCropUrl(sheet, hit), alt: "", draggable: false }),
    hit.tag && createElement("span", { class: "tag name" }, hit.tag),
    createElement("div", { class: "caption" }, `${icon} ${label}`, createElement("span", {}, hit.score?.toFixed(2))));
}

/**
 * Move the cursor to `index`, update the selection, and show the hit on its sheet.
 * @param {number} index
 * @param {{extend?: boolean, toggle?: boolean}} [mode] `extend` selects the range from the anchor;
 *   `toggle` adds the hit to the selection, or removes it.
 */
async function selectHitAt(index, { extend, toggle } = {}) {
  grid.moveCursor(index);
  const { cursor } = grid;
  if (!extend) anchorIndex = cursor;
  let selection = await loadHitRange(Math.min(anchorIndex, cursor), Math.max(anchorIndex, cursor));
  const hit = hits[cursor];
  cursorHit = hit;
  if (!hit) return setSelection([]);
  if (toggle) {
    const otherHits = omitHit(store.selection, hit);
    selection = selectedKeys.has(getHitKey(hit)) ? otherHits : [...otherHits, hit];
  }
  replaceRoute({ hit: cursor });
  revealHit(hit, selection);
}

/** Match the cursor and the selection to a changed list, so that a decision applies to the outlined cards. */
async function followCursorHit() {
  const previousHit = cursorHit;
  const isSelected = () => store.selection.some((hit) => previousHit && getHitKey(hit) === getHitKey(previousHit));
  if (!previousHit || !isSelected() || getRoute().view !== "review") return;
  const cache = batchCache;
  const [hitAtCursor] = await loadHitRange(grid.cursor, grid.cursor);
  const isUnmoved = hitAtCursor && getHitKey(hitAtCursor) === getHitKey(previousHit);
  if (!isUnmoved || store.selection.length > 1) await loadHitRange(0, Math.max(grid.itemCount - 1, 0));
  if (cache !== batchCache || !isSelected()) return; // the list has changed again, which queued another call
  const index = isUnmoved ? grid.cursor : findHitIndex(hits, previousHit);
  if (index < 0) return selectHitAt(grid.cursor);
  cursorHit = hits[index];
  if (!isUnmoved) {
    anchorIndex = index;
    grid.moveCursor(index);
    replaceRoute({ hit: index });
  }
  const hitsByKey = new Map(hits.filter(Boolean).map((hit) => [getHitKey(hit), hit]));
  setSelection(store.selection.length === 1
    ? [cursorHit]
    : store.selection.map((hit) => hitsByKey.get(getHitKey(hit)) ?? hits[findHitIndex(hits, hit)]).filter(Boolean));
}

/** @type {VirtualGrid} */
const grid = new VirtualGrid(getElement("hit-grid"), {
  minCellWidth: 112,
  cellHeight: 132,
  gap: 9,
  createContent: createHitCard,
  isSelected: (index) => Boolean(hits[index]) && selectedKeys.has(getHitKey(hits[index])),
  onActivate: (index, { shiftKey, ctrlKey, metaKey }) =>
    enqueueTask(() => selectHitAt(index, { extend: shiftKey, toggle: ctrlKey || metaKey })),
  onNavigate: (step, { shiftKey }) => enqueueTask(() => selectHitAt(grid.cursor + step, { extend: shiftKey })),
});

export const selectAllHits = () => enqueueTask(async () => {
  if (grid.itemCount) setSelection(await loadHitRange(0, grid.itemCount - 1));
});

// Advance to the next undecided hit. Its index is lower if the filter no longer includes the decided hits.
hooks.afterDecision = async (decidedHits) => {
  const decidedKeys = new Set(decidedHits.map(getHitKey));
  /** @param {Hit | undefined} hit */
  const isDecided = (hit) => hit !== undefined && decidedKeys.has(getHitKey(hit));
  const isFromGallery = getRoute().view === "review" && isDecided(cursorHit);
  let index = Math.min(anchorIndex, grid.cursor);
  cursorHistory.push({ step: getServerState().undo, listKey: isFromGallery ? batchCache.listKey : null, index });
  if (!isFromGallery) return setSelection([]);
  invalidateStaleBatches();
  while (isDecided((await loadHitRange(index, index))[0])) index++;
  await selectHitAt(index);
};

hooks.afterUndo = async (step) => {
  const entry = cursorHistory.at(-1);
  if (entry?.step !== step) return;
  cursorHistory.pop();
  invalidateStaleBatches();
  if (getRoute().view === "review" && entry.listKey === batchCache.listKey) await selectHitAt(entry.index);
};

/**
 * Restore the cursor from the route, once for each list, after the symbol's search has finished.
 * @param {SavedSymbol} symbol
 */
function activateList(symbol) {
  if (activeListKey === batchCache.listKey || symbol.searching) return;
  activeListKey = batchCache.listKey;
  if (!isDialogOpen()) grid.element.focus();
  enqueueTask(() => selectHitAt(Number(getRoute().hit) || 0));
}

export function deactivateGallery() {
  activeListKey = null;
}

export function renderGallery() {
  const symbol = getCurrentSymbol();
  const filter = getCurrentFilter();
  invalidateStaleBatches();
  selectedKeys = new Set(store.selection.map(getHitKey));
  updateChildren(getElement("hit-filters"), FILTER_NAMES.map((name) =>
    createElement("button",
      { "aria-pressed": name === filter, onclick: () => pushRoute({ show: name, hit: undefined }) },
      FILTERS[name].label,
      createElement("span", { class: "muted" }, symbol?.searching && !symbol[name] ? "…" : formatNumber(symbol?.[name] ?? 0)))));
  if (!symbol) return grid.setItemCount(0, "Nothing to review yet. Drag a box around a symbol on the sheet.");
  grid.setItemCount(symbol[filter], symbol.searching ? "Searching…" : FILTERS[filter].emptyMessage);
  if (matchedCache !== batchCache) enqueueTask(followCursorHit);
  matchedCache = batchCache;
  activateList(symbol);
}
