// Application state: a polled copy of the server's state, and the user's selection.
import { getJson } from "./api.js";
import { getRoute } from "./router.js";
/** @import { Hit, SavedSymbol, ServerState, Sheet } from "./types.js" */

const BUSY_POLL_INTERVAL_MS = 250; // during a search, so that hits appear as they are found
const IDLE_POLL_INTERVAL_MS = 3000; // another tab or `docspot index` may change the state

/**
 * @typedef {object} Store
 * @property {ServerState | null} server Null until the first response.
 * @property {string | null} connectionError
 * @property {Sheet[]} sheets
 * @property {Map<number, Sheet>} sheetsById
 * @property {Record<number, Record<number, number>>} counts By symbol id, then by sheet id.
 * @property {Hit[]} selection
 */

/** @type {Store} */
export const store = {
  server: null,
  connectionError: null,
  sheets: [],
  sheetsById: new Map(),
  counts: {},
  selection: [],
};

/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
export const subscribe = (listener) => listeners.push(listener);

export const notifyListeners = () => listeners.forEach((listener) => listener());

/** Return the server's state. Call it only after the first response. */
export function getServerState() {
  if (!store.server) throw new Error("The server state has not been loaded.");
  return store.server;
}

/** @param {number} sheetId The id of a sheet that is known to be in the store. */
export function getSheet(sheetId) {
  const sheet = store.sheetsById.get(sheetId);
  if (!sheet) throw new Error(`No sheet has the id ${sheetId}.`);
  return sheet;
}

export const getCurrentSheet = () => store.sheetsById.get(Number(getRoute().sheet)) ?? store.sheets[0];

/** @param {number} symbolId */
export const findSymbol = (symbolId) => getServerState().symbols.find((symbol) => symbol.id === symbolId);

/** @param {number} symbolId The id of a symbol that is known to be in the store. */
export function getSymbol(symbolId) {
  const symbol = findSymbol(symbolId);
  if (!symbol) throw new Error(`No symbol has the id ${symbolId}.`);
  return symbol;
}

/** Return the route's symbol, or else the first one, or `undefined` if there are no symbols. */
export const getCurrentSymbol = () => findSymbol(Number(getRoute().symbol)) ?? getServerState().symbols.at(0);

/**
 * @param {SavedSymbol} symbol
 * @param {Sheet} sheet
 */
export const getHitCount = (symbol, sheet) => store.counts[symbol.id]?.[sheet.id] ?? 0;

/** @param {Hit[]} hits */
export function setSelection(hits) {
  store.selection = hits;
  notifyListeners();
}

/** Update the store from the server, and return whether anything changed. */
async function fetchState() {
  /** @type {ServerState} */
  const server = await getJson("state");
  if (!store.connectionError && JSON.stringify(server) === JSON.stringify(store.server)) return false;
  if (server.sheets_revision !== store.server?.sheets_revision) {
    store.sheets = await getJson("sheets");
    store.sheetsById = new Map(store.sheets.map((sheet) => [sheet.id, sheet]));
    store.selection = [];
  }
  if (server.revision !== store.server?.revision) store.counts = await getJson("counts");
  store.server = server;
  store.connectionError = null;
  store.selection = store.selection.filter((hit) => findSymbol(hit.symbol));
  return true;
}

let pollTimer = 0;
let lastRefresh = Promise.resolve();

/** Fetch the server's state and schedule the next poll. Concurrent calls run in order. */
export function refreshStore() {
  lastRefresh = lastRefresh.then(async () => {
    clearTimeout(pollTimer);
    const hasChanged = await fetchState().catch((error) => {
      store.connectionError = error.message;
      return true;
    });
    if (!store.connectionError) {
      const interval = getServerState().activity ? BUSY_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS;
      pollTimer = setTimeout(refreshStore, interval);
    }
    if (hasChanged) queueMicrotask(notifyListeners);
  });
  return lastRefresh;
}

/** Resolve when the server has finished searching and indexing. */
export async function waitUntilIdle() {
  while (getServerState().activity && !store.connectionError) {
    await new Promise((resolve) => setTimeout(resolve, BUSY_POLL_INTERVAL_MS / 2));
  }
}
