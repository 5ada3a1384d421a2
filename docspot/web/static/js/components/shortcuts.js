// Keyboard shortcuts. One table defines the bindings and the help dialog.
import {
  acceptSelection, enqueueTask, moveSelection, redoLastStep, rejectSelection, showMoveDialog, undoLastStep,
} from "../core/commands.js";
import { createElement, getElement } from "../core/dom.js";
import { getRoute, pushRoute } from "../core/router.js";
import { getCurrentSymbol, getServerState, setSelection, store } from "../core/store.js";
import { stepHit, stepSheet } from "../viewer/sheet_pane.js";
import { TOOLBAR_TOOLS, setTool } from "../viewer/tools.js";
import { viewer, zoomIn, zoomOut, zoomToFit } from "../viewer/viewer.js";
import { selectAllHits } from "../views/gallery.js";
import { selectSymbol, toggleSymbolVisibility } from "../views/symbol_panel.js";
import { showDialog } from "./dialog.js";
import { showSymbolEditor } from "./symbol_editor.js";
import { hideToast, runToastAction } from "./toast.js";
/** @import { SavedSymbol } from "../core/types.js" */

/**
 * @typedef {object} Shortcut
 * @property {string} keys Space-separated key labels for the help dialog.
 * @property {string} description
 * @property {Record<string, () => unknown>} [handlers] By key name. Absent if another module handles the keys.
 */

const ALT_GRAPH_KEYS = "[]"; // some keyboard layouts type these with Alt, or with Ctrl+Alt

/**
 * Return a handler that passes the current symbol to `callback`, if there is one.
 * @param {(symbol: SavedSymbol) => unknown} callback
 */
const bindCurrentSymbol = (callback) => () => {
  const symbol = getCurrentSymbol();
  if (symbol) callback(symbol);
};

/**
 * @param {SavedSymbol} currentSymbol
 * @param {1 | -1} step
 */
function stepSymbol(currentSymbol, step) {
  const { symbols } = getServerState();
  selectSymbol(symbols[(symbols.indexOf(currentSymbol) + step + symbols.length) % symbols.length]);
}

/** @param {number} symbolNumber From 1. */
function moveSelectionToNumber(symbolNumber) {
  const symbol = getServerState().symbols.at(symbolNumber - 1);
  if (symbol) moveSelection(symbol);
}

/** @param {string} toolName */
function activateTool(toolName) {
  setTool(toolName);
  viewer.canvas.focus();
}

function cancelInteraction() {
  hideToast();
  setSelection([]);
  setTool("pan");
}

function focusSheetFilter() {
  pushRoute({ view: "sheets" });
  getElement("filter", HTMLInputElement).select();
}

const toggleReviewView = () => pushRoute({ view: getRoute().view === "count" ? "review" : "count" });

/**
 * By section title. Only the section "Anywhere" is active while the sheet pane is hidden.
 * @type {Record<string, Shortcut[]>}
 */
const SHORTCUTS = {
  Decide: [
    { keys: "A", description: "Accept the selected hits", handlers: { a: acceptSelection } },
    {
      keys: "R",
      description: "Reject them",
      handlers: { r: rejectSelection, Delete: rejectSelection, Backspace: rejectSelection },
    },
    {
      keys: "1 … 9",
      description: "Move them to that symbol",
      handlers: Object.fromEntries([..."123456789"].map((key) => [key, () => moveSelectionToNumber(Number(key))])),
    },
    { keys: "M", description: "Move them to any symbol", handlers: { m: showMoveDialog } },
    { keys: "L", description: "Remove, or find, similar hits", handlers: { l: () => enqueueTask(runToastAction) } },
    { keys: "Shift Ctrl", description: "With a click or arrow: select several" },
    {
      keys: "Ctrl+A",
      description: "Select all in the gallery",
      handlers: { "Ctrl+a": () => getRoute().view === "review" && selectAllHits() },
    },
    { keys: "Esc", description: "Clear the selection and the tool", handlers: { Escape: cancelInteraction } },
  ],
  Symbols: [
    {
      keys: "S Shift+S",
      description: "Next, previous symbol",
      handlers: {
        s: bindCurrentSymbol((symbol) => stepSymbol(symbol, 1)),
        "Shift+s": bindCurrentSymbol((symbol) => stepSymbol(symbol, -1)),
      },
    },
    {
      keys: "F2",
      description: "Name and colour",
      handlers: { F2: bindCurrentSymbol(({ id }) => showSymbolEditor(id)) },
    },
    { keys: "H", description: "Hide or show", handlers: { h: bindCurrentSymbol(toggleSymbolVisibility) } },
    { keys: "Ctrl+V", description: "Search for a pasted image" },
  ],
  Sheet: [
    {
      keys: "V F C X",
      description: "Pan, find, add an instance, exclude",
      handlers: Object.fromEntries(
        TOOLBAR_TOOLS.map(([name, { key }]) => [key.toLowerCase(), () => activateTool(name)])),
    },
    { keys: "Arrows Enter", description: "Pan the sheet; set a corner of a box" },
    { keys: "Space", description: "Hold to pan with any tool" },
    {
      keys: "+ - 0",
      description: "Zoom in, out, to fit",
      handlers: { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: zoomToFit },
    },
    {
      keys: "N Shift+N",
      description: "Next, previous hit",
      handlers: { n: () => stepHit(1), "Shift+n": () => stepHit(-1) },
    },
    {
      keys: "[ ]",
      description: "Previous, next sheet",
      handlers: { "[": () => stepSheet(-1), "]": () => stepSheet(1) },
    },
    { keys: "D", description: "Fade counted hits", handlers: { d: () => getElement("fade").click() } },
  ],
  Anywhere: [
    { keys: "Z", description: "Undo", handlers: { z: undoLastStep, "Ctrl+z": undoLastStep } },
    {
      keys: "Y",
      description: "Redo",
      handlers: { y: redoLastStep, "Ctrl+y": redoLastStep, "Shift+z": redoLastStep, "Ctrl+Shift+z": redoLastStep },
    },
    { keys: "G", description: "Switch between Count and Review", handlers: { g: toggleReviewView } },
    { keys: "/", description: "Filter the sheets", handlers: { "/": focusSheetFilter } },
    { keys: "E", description: "Export", handlers: { e: () => getElement("export").click() } },
    { keys: "?", description: "Keyboard shortcuts", handlers: { "?": showShortcutHelp } },
  ],
};

/** @param {Shortcut} shortcut */
function createHelpRow({ keys, description }) {
  const labels = keys.split(" ").map((key) => (key === "…" ? "… " : createElement("kbd", {}, key)));
  return createElement("p", {}, createElement("span", {}, labels), description);
}

export function showShortcutHelp() {
  const sections = Object.entries(SHORTCUTS).map(([title, shortcuts]) =>
    createElement("section", {}, createElement("h3", {}, title), shortcuts.map(createHelpRow)));
  showDialog("Keyboard shortcuts", createElement("div", { class: "shortcuts" }, sections));
}

/**
 * Return the name under which `handlers` lists a key press, such as "Ctrl+z".
 * @param {KeyboardEvent} event
 */
function getKeyName({ key, ctrlKey, metaKey, shiftKey }) {
  const isLetter = /^[a-z]$/i.test(key);
  const prefix = metaKey || (ctrlKey && !ALT_GRAPH_KEYS.includes(key)) ? "Ctrl+" : "";
  return isLetter ? prefix + (shiftKey ? "Shift+" : "") + key.toLowerCase() : prefix + key;
}

/**
 * Send an arrow key that no control handles, as after a click on a button, to the gallery or the sheet.
 * @param {KeyboardEvent} event
 */
function forwardArrowKey(event) {
  const target = getElement("gallery").hidden ? viewer.canvas : getElement("hit-grid");
  event.preventDefault();
  target.focus();
  target.dispatchEvent(new KeyboardEvent("keydown", { key: event.key, shiftKey: event.shiftKey, bubbles: true }));
}

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox])");
  if (isTyping || document.querySelector("dialog[open], :popover-open") || !store.sheets.length) return;
  if (event.altKey && !ALT_GRAPH_KEYS.includes(event.key)) return;
  const handlesArrows = event.target instanceof Element && event.target.closest(".grid, #viewer");
  if (event.key.startsWith("Arrow") && !handlesArrows && !getElement("sheet").hidden) return forwardArrowKey(event);
  const activeShortcuts = getElement("sheet").hidden ? SHORTCUTS.Anywhere : Object.values(SHORTCUTS).flat();
  const handler = activeShortcuts.map(({ handlers }) => handlers?.[getKeyName(event)]).find(Boolean);
  if (!handler) return;
  event.preventDefault();
  handler();
}, { capture: true });
