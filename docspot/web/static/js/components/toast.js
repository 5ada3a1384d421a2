// The toast: a status message with an optional action, or an error.
import { UserFacingError } from "../core/api.js";
import { createButton, getElement } from "../core/dom.js";

/** @typedef {{label: string, run: () => unknown}} Action */

const MESSAGE_TIMEOUT_MS = 4500;

const toast = getElement("toast");
let hideTimer = 0;
/** @type {Action | null} */
let pendingAction = null;

export function hideToast() {
  pendingAction = null;
  toast.replaceChildren();
}

/**
 * @param {string} message
 * @param {Action | null} [action] Shown as a button; the key L also runs it. It has no timeout.
 */
export function showToast(message, action = null) {
  pendingAction = action;
  toast.className = "";
  toast.replaceChildren(message);
  clearTimeout(hideTimer);
  if (action) toast.append(createButton(action.label, runToastAction, "L"), createButton("Close", hideToast));
  else hideTimer = setTimeout(hideToast, MESSAGE_TIMEOUT_MS);
}

export function runToastAction() {
  const action = pendingAction;
  if (!action) return showToast("L removes or finds similar hits. Reject a hit, or accept a near miss, first.");
  hideToast();
  action.run();
}

/**
 * Show a `UserFacingError` until it is closed, and rethrow any other error.
 * @param {unknown} error
 */
export function showError(error) {
  if (!(error instanceof UserFacingError)) throw error;
  clearTimeout(hideTimer);
  pendingAction = null;
  toast.className = "error";
  toast.replaceChildren(error.message, createButton("Close", hideToast));
}
