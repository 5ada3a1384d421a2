// Entry point: subscribes to the store, and renders the panes of the route's view.
import { renderActivity, renderBanners } from "./components/banners.js";
import "./components/export_menu.js";
import { showShortcutHelp } from "./components/shortcuts.js";
import "./components/uploads.js";
import { redoLastStep, undoLastStep } from "./core/commands.js";
import { getElement } from "./core/dom.js";
import { buildLink, getRoute } from "./core/router.js";
import { getCurrentSheet, notifyListeners, refreshStore, store, subscribe } from "./core/store.js";
import { renderSheetPane } from "./viewer/sheet_pane.js";
import { deactivateGallery, renderGallery } from "./views/gallery.js";
import { renderSheetList } from "./views/sheet_list.js";
import { renderSimilarView } from "./views/similar.js";
import { renderSymbolPanel } from "./views/symbol_panel.js";

/**
 * By the pane's element id. The welcome pane is static.
 * @type {Record<string, (() => unknown) | null>}
 */
const PANE_RENDERERS = {
  loading: renderLoadingPane,
  welcome: null,
  sheets: renderSheetList,
  symbols: renderSymbolPanel,
  gallery: renderGallery,
  sheet: renderSheetPane,
  similar: renderSimilarView,
};

/** @type {Record<string, string[]>} */
const PANES_BY_VIEW = {
  sheets: ["sheets"],
  count: ["symbols", "sheet"],
  review: ["symbols", "gallery", "sheet"],
  similar: ["similar"],
};

function renderLoadingPane() {
  if (!store.server) return;
  getElement("loading-message").textContent = "Indexing. The sheets appear here when they are ready. "
    + "The first run takes longer, because it compiles code for this computer.";
}

/** @param {string} view */
function renderHeader(view) {
  const { server } = store;
  const tabs = /** @type {NodeListOf<HTMLAnchorElement>} */ (document.querySelectorAll("nav a"));
  for (const tab of tabs) {
    tab.href = buildLink(tab.dataset.view);
    tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
  }
  const undoButton = getElement("undo", HTMLButtonElement);
  undoButton.disabled = !server?.undo;
  undoButton.title = server?.undo ? `Undo: ${server.undo} (Z)` : "";
  const redoButton = getElement("redo", HTMLButtonElement);
  redoButton.disabled = !server?.redo;
  redoButton.title = server?.redo ? `Redo: ${server.redo} (Y)` : "";
  getElement("export", HTMLButtonElement).disabled = !server?.symbols.length;
  document.title = server ? `${server.index} · docspot` : "docspot";
}

function renderApp() {
  const { view } = getRoute();
  const isLoading = !store.server || store.server.activity;
  const visiblePanes = store.sheets.length ? PANES_BY_VIEW[view] : [isLoading ? "loading" : "welcome"];
  if (view !== "review") {
    deactivateGallery();
    // A shortcut must never apply a decision to a hit that is not visible.
    store.selection = store.selection.filter((hit) => hit.sheet === getCurrentSheet()?.id);
  }
  renderHeader(view);
  renderActivity();
  renderBanners();
  for (const pane of Object.keys(PANE_RENDERERS)) getElement(pane).hidden = !visiblePanes.includes(pane);
  for (const pane of visiblePanes) PANE_RENDERERS[pane]?.();
}

subscribe(renderApp);
addEventListener("hashchange", notifyListeners);
getElement("undo").onclick = undoLastStep;
getElement("redo").onclick = redoLastStep;
getElement("help").onclick = showShortcutHelp;
refreshStore();
