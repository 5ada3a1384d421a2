// Commands that change the saved review state.
import { showChoices, showProgressDialog } from "../components/dialog.js";
import { showSimilarHits } from "../components/similar_hits.js";
import { showError, showToast } from "../components/toast.js";
import { encodeQuery, getJson, requestJson } from "./api.js";
import { formatCount, formatNumber } from "./dom.js";
import { HIT_STATUSES } from "./hits.js";
import { getRoute, pushRoute } from "./router.js";
import {
  findSymbol, getCurrentSheet, getCurrentSymbol, getServerState, getSymbol, refreshStore, setSelection, store,
  waitUntilIdle,
} from "./store.js";
/** @import { Box, ExcludedArea, Hit, HitLocation, SavedSymbol } from "./types.js" */

/** @type {Promise<unknown>} */
let lastTask = Promise.resolve();

/**
 * Run `task` after all earlier tasks, so that each of several quick key presses applies to the intended hit.
 * @param {() => unknown} task
 */
export function enqueueTask(task) {
  lastTask = lastTask.then(task).catch(showError).catch(reportError);
  return lastTask;
}

/**
 * Send a request that changes the server's state, refresh the store, and return the response's JSON.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 */
export async function sendMutation(method, path, body) {
  const response = await requestJson(method, path, body);
  await refreshStore();
  return response;
}

/**
 * Callbacks that the gallery sets to move its cursor.
 * @type {{afterDecision?: (hits: Hit[]) => Promise<void>, afterUndo?: (step: string | null) => Promise<void>}}
 */
export const hooks = {};

/** @param {HitLocation[]} hits */
const getLocations = (hits) => hits.map(({ symbol, sheet, box }) => ({ symbol, sheet, box }));

/**
 * When the search ends, report the change in a symbol's count.
 * @param {SavedSymbol} previous The symbol before the change.
 */
async function reportCountChange({ id, counted }) {
  await waitUntilIdle();
  const symbol = findSymbol(id);
  if (!symbol || symbol.problem) return;
  showToast(`${symbol.name}: ${formatNumber(symbol.counted)} counted, ${formatNumber(counted)} before.`);
}

/**
 * @param {SavedSymbol} source
 * @param {SavedSymbol} target
 */
export const mergeSymbols = (source, target) => enqueueTask(async () => {
  await sendMutation("POST", `symbols/${source.id}/merge`, { to: target.id });
  pushRoute({ symbol: target.id, hit: undefined });
  showToast(`Merged ${source.name} into ${target.name}.`);
});

/**
 * When the search ends, report that a new symbol took hits from another, or that it has none.
 * @param {number} symbolId
 * @param {SavedSymbol[]} previousSymbols The symbols before it was added.
 */
async function reportNewSymbol(symbolId, previousSymbols) {
  await waitUntilIdle();
  const symbol = findSymbol(symbolId);
  if (!symbol || symbol.problem) return;
  /** @param {SavedSymbol} previous */
  const computeLoss = ({ id, counted }) => counted - (findSymbol(id)?.counted ?? counted);
  const competitor = previousSymbols.toSorted((a, b) => computeLoss(b) - computeLoss(a)).at(0);
  if (competitor && computeLoss(competitor) > 0) {
    showToast(`${symbol.name} took ${formatCount(computeLoss(competitor), "hit")} from ${competitor.name}.`,
      { label: `Merge into ${competitor.name}`, run: () => mergeSymbols(symbol, competitor) });
  } else if (!symbol.counted) {
    showToast(`No instance of ${symbol.name} was found. Check its near misses in Review, or try a tighter crop.`);
  }
}

/**
 * @param {string} path
 * @param {unknown} body
 */
async function saveSymbol(path, body) {
  const previousSymbols = getServerState().symbols;
  const { id } = await sendMutation("POST", path, body);
  pushRoute({ view: getRoute().view === "review" ? "review" : "count", symbol: id, hit: undefined });
  reportNewSymbol(id, previousSymbols);
}

/**
 * Return the hit that a box on a sheet was drawn around: a counted one, or any of the symbol `symbol`.
 * @param {{sheet: number, box: Box, symbol?: number}} location
 * @returns {Promise<Hit | null>}
 */
async function findEnclosedHit({ sheet, box: [x0, y0, x1, y1], symbol }) {
  const hit = await getJson(`sheets/${sheet}/enclosed`, { x0, y0, x1, y1, ...(symbol && { symbol }) });
  await refreshStore(); // another tab may have added the hit's symbol
  return hit;
}

/** @param {File} file */
export const addSymbolFromImage = (file) =>
  enqueueTask(() => saveSymbol(`symbols/crop?${encodeQuery({ name: file.name })}`, file));

/**
 * Save a new symbol from a box on the current sheet. Ask first if it is already counted.
 * @param {Box} box
 */
export const addSymbol = (box) => enqueueTask(async () => {
  const region = { sheet: getCurrentSheet().id, box };
  const hit = await findEnclosedHit(region);
  if (!hit) return saveSymbol("symbols", region);
  const { id, name } = getSymbol(hit.symbol);
  showChoices(`This is already counted as ${name}`, [
    { label: `Show ${name}`, run: () => pushRoute({ symbol: id, hit: undefined }) },
    { label: "Count it as a separate symbol", run: () => enqueueTask(() => saveSymbol("symbols", region)) },
  ]);
});

/** @param {HitLocation[]} hits */
const addExamples = (hits) => enqueueTask(async () => {
  const symbol = getSymbol(hits[0].symbol);
  await sendMutation("POST", "examples", { places: getLocations(hits) });
  reportCountChange(symbol);
});

/**
 * Show the hits that resemble `rejectedHits`, and reject those that the user confirms.
 * @param {HitLocation[]} rejectedHits
 */
async function previewSimilarHits(rejectedHits) {
  const places = getLocations(rejectedHits);
  /** @type {Hit[] | undefined} */
  const hits = await showProgressDialog("Similar hits", "Searching…", requestJson("POST", "similar-hits", { places }));
  if (!hits) return;
  if (!hits.length) return showToast("No other hit resembles what you rejected.");
  showSimilarHits(hits, (rejected, kept) => enqueueTask(async () => {
    const symbol = getSymbol(hits[0].symbol);
    const accepted = kept.filter(({ status }) => HIT_STATUSES[status].isCounted);
    await sendMutation("POST", "counter-examples",
      { places, reject: getLocations(rejected), accept: getLocations(accepted) });
    reportCountChange(symbol);
  }));
}

/** @param {HitLocation[]} hits */
const createFindSimilarAction = (hits) => ({ label: "Find similar hits", run: () => addExamples(hits) });

/**
 * Apply a decision to the selected hits.
 * @param {"accept" | "reject" | "move"} verdict
 * @param {(countText: string, hits: Hit[]) => void} onSuccess
 * @param {number} [targetSymbolId] For "move".
 */
const submitDecision = (verdict, onSuccess, targetSymbolId) => enqueueTask(async () => {
  const hits = store.selection;
  if (!hits.length) return showToast("Select a hit first: click it on the sheet or in Review.");
  await sendMutation("POST", verdict, { places: getLocations(hits), to: targetSymbolId });
  await hooks.afterDecision?.(hits);
  onSuccess(formatCount(hits.length, "hit"), hits);
});

export const acceptSelection = () => submitDecision("accept", (countText, hits) => {
  const nearMisses = hits.filter((hit) => hit.status === "near");
  showToast(`Accepted ${countText}.`, nearMisses.length ? createFindSimilarAction(nearMisses) : null);
});

export const rejectSelection = () => submitDecision("reject", (countText, hits) =>
  showToast(`Rejected ${countText}.`, { label: "Remove similar hits", run: () => previewSimilarHits(hits) }));

/** @param {SavedSymbol} symbol */
export const moveSelection = (symbol) =>
  submitDecision("move", (countText) => showToast(`Moved ${countText} to ${symbol.name}.`), symbol.id);

export const showMoveDialog = () => enqueueTask(() => {
  const targets = getServerState().symbols.filter(({ id }) => store.selection.some((hit) => hit.symbol !== id));
  if (!targets.length) return showToast("Moving requires a selected hit and a second symbol.");
  showChoices(`Move ${formatCount(store.selection.length, "hit")} to`,
    targets.map((symbol) => ({ label: symbol.name, run: () => moveSelection(symbol) })));
});

/** @param {HitLocation} location */
async function acceptInstance(location) {
  const places = getLocations([location]);
  await sendMutation("POST", "accept", { places });
  showToast(`Added an instance of ${getSymbol(location.symbol).name}.`, createFindSimilarAction(places));
}

/**
 * Add a missed instance of the current symbol on the current sheet. Ask first if it is already counted.
 * @param {Box} box
 */
export const addInstance = (box) => enqueueTask(async () => {
  const symbol = getCurrentSymbol();
  if (!symbol) return showToast("There is no symbol to add an instance to. Use Find first.");
  const location = { symbol: symbol.id, sheet: getCurrentSheet().id, box };
  const hit = await findEnclosedHit(location);
  if (!hit || !HIT_STATUSES[hit.status].isCounted) return acceptInstance(hit ?? location);
  const moveHit = () => enqueueTask(() => sendMutation("POST", "move", { places: getLocations([hit]), to: symbol.id }));
  showChoices(`This is already counted as ${getSymbol(hit.symbol).name}`, [
    hit.symbol === symbol.id
      ? { label: "Count it once", run: () => setSelection([hit]) }
      : { label: `Count it as ${symbol.name} instead`, run: moveHit },
    { label: `The box also holds a missed ${symbol.name}`, run: () => enqueueTask(() => acceptInstance(location)) },
  ]);
});

/** @param {Box} box */
export function showExcludeDialog(box) {
  const sheet = getCurrentSheet().id;
  /** @param {boolean} everywhere */
  const excludeArea = (everywhere) => enqueueTask(() => sendMutation("POST", "areas", { sheet, box, everywhere }));
  showChoices("Exclude this area from the count", [
    { label: "On this sheet", run: () => excludeArea(false) },
    { label: "On every sheet of this size", run: () => excludeArea(true) },
  ]);
}

/** @param {ExcludedArea} area */
export const deleteExcludedArea = (area) => enqueueTask(() => sendMutation("DELETE", `areas/${area.id}`));

/**
 * @param {number} symbolId
 * @param {{name?: string, colour?: string, hidden?: boolean}} changes
 */
export const updateSymbol = (symbolId, changes) =>
  enqueueTask(() => sendMutation("PATCH", `symbols/${symbolId}`, changes));

/**
 * @param {number} [confirmedStepId] A step from outside this tab that the user has agreed to undo.
 * @returns {Promise<unknown>}
 */
const submitUndo = (confirmedStepId) => enqueueTask(async () => {
  const { undone, foreign } = await sendMutation("POST", "undo", { confirmed: confirmedStepId });
  if (foreign) {
    return showChoices("The last step was not made in this tab",
      [{ label: `Undo: ${foreign.label}`, run: () => submitUndo(foreign.id) }]);
  }
  await hooks.afterUndo?.(undone);
  showToast(undone ? `Undone: ${undone}.` : "There is nothing to undo.");
});

export const undoLastStep = () => submitUndo();

export const redoLastStep = () => enqueueTask(async () => {
  const { redone } = await sendMutation("POST", "redo");
  showToast(redone ? `Redone: ${redone}.` : "There is nothing to redo.");
});
