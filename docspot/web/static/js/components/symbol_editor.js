// The dialog that edits a symbol's name, color, examples and counter-examples.
import { getExampleUrl } from "../core/api.js";
import { enqueueTask, mergeSymbols, sendMutation } from "../core/commands.js";
import { createButton, createElement, createSpacer } from "../core/dom.js";
import { getServerState, getSymbol } from "../core/store.js";
import { closeDialog, showChoices, showDialog } from "./dialog.js";
import { showToast } from "./toast.js";

export const MAX_NAME_LENGTH = 200;

/**
 * @param {number} exampleId
 * @param {boolean} isRemovable
 */
function createExample(exampleId, isRemovable) {
  const element = createElement("span", {}, createElement("img", { src: getExampleUrl(exampleId), alt: "" }));
  const onclick = () => enqueueTask(async () => {
    await sendMutation("DELETE", `examples/${exampleId}`);
    element.remove();
  });
  if (isRemovable) {
    element.append(
      createElement("button", { type: "button", class: "plain", "aria-label": "Remove this image", onclick }, "×"));
  }
  return element;
}

/**
 * @param {string} title
 * @param {HTMLElement[]} examples
 */
const createExampleSection = (title, examples) => examples.length > 0
  && createElement("div", {}, createElement("h3", {}, title), createElement("div", { class: "examples" }, examples));

/** @param {number} symbolId */
export function showSymbolEditor(symbolId) {
  const symbol = getSymbol(symbolId);
  const nameInput = createElement("input",
    { type: "text", value: symbol.name, required: "", maxlength: MAX_NAME_LENGTH, "aria-label": "Name" });
  const colorInput = createElement("input", { type: "color", value: symbol.colour, "aria-label": "Colour" });
  const errorLabel = createElement("p", { class: "error-text", role: "alert" });
  const otherSymbols = getServerState().symbols.filter(({ id }) => id !== symbolId);
  const showMergeDialog = () => showChoices(`Merge ${symbol.name} into`,
    otherSymbols.map((target) => ({ label: target.name, run: () => mergeSymbols(symbol, target) })));
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const name = nameInput.value.trim().replaceAll(/\s+/g, " ");
    if (otherSymbols.some((other) => other.name === name)) {
      errorLabel.textContent = `Another symbol is named ${name}. Choose another name, or merge the two.`;
      return;
    }
    enqueueTask(() => sendMutation("PATCH", `symbols/${symbolId}`, { name, colour: colorInput.value })
      .catch((error) => {
        errorLabel.textContent = error.message;
        showEditorDialog();
      }));
    closeDialog();
  };
  const deleteSymbol = () => enqueueTask(async () => {
    closeDialog();
    await sendMutation("DELETE", `symbols/${symbolId}`);
    showToast(`Deleted ${symbol.name}. Undo restores it.`);
  });
  const form = createElement("form", { id: "symbol-form", onsubmit },
    createElement("div", { class: "fields" }, nameInput, colorInput),
    errorLabel,
    createExampleSection("Examples", symbol.examples.map((id, index) => createExample(id, index > 0))),
    createExampleSection("Counter-examples", symbol.counter_examples.map((id) => createExample(id, true))));
  const showEditorDialog = () => showDialog("Symbol", form, [
    createButton("Delete symbol", deleteSymbol),
    ...(otherSymbols.length ? [createButton("Merge into…", showMergeDialog)] : []),
    createSpacer(),
    createButton("Cancel", closeDialog),
    createElement("button", { class: "primary", form: "symbol-form" }, "Save"),
  ]);
  showEditorDialog();
  nameInput.select();
}
