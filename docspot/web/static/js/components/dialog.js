// The modal dialog.
import { createButton, createElement, getElement } from "../core/dom.js";
import { showError } from "./toast.js";
/** @import { Action } from "./toast.js" */

const dialog = getElement("dialog", HTMLDialogElement);

export const isDialogOpen = () => dialog.open;

export const closeDialog = () => dialog.close();

/**
 * @param {string} title
 * @param {HTMLElement} body
 * @param {HTMLElement[]} [footerItems]
 */
export function showDialog(title, body, footerItems = [createButton("Close", closeDialog)]) {
  dialog.replaceChildren(
    createElement("h2", { id: "dialog-title" }, title), body, createElement("footer", {}, footerItems));
  dialog.setAttribute("aria-labelledby", "dialog-title");
  if (!dialog.open) dialog.showModal();
}

/**
 * Show `message` until `request` settles. Return its result, or `undefined` if it failed or the user cancelled.
 * @template T
 * @param {string} title
 * @param {string} message
 * @param {Promise<T>} request
 */
export async function showProgressDialog(title, message, request) {
  const body = createElement("p", { class: "fields" }, createElement("progress"), message);
  showDialog(title, body, [createButton("Cancel", closeDialog)]);
  const result = await request.catch(showError);
  if (!dialog.open || !body.isConnected) return undefined;
  closeDialog();
  return result ?? undefined;
}

/**
 * Show a button for each action, and run the one that is clicked.
 * @param {string} title
 * @param {Action[]} actions
 */
export function showChoices(title, actions) {
  const buttons = actions.map(({ label, run }) => createButton(label, () => {
    closeDialog();
    run();
  }));
  showDialog(title, createElement("div", { class: "choices" }, buttons), [createButton("Cancel", closeDialog)]);
}
