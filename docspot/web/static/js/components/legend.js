// The dialogs that read a legend, let the user correct its rows, and count them.
import { requestJson } from "../core/api.js";
import { enqueueTask, sendMutation } from "../core/commands.js";
import { createButton, createElement, createSpacer, formatCount } from "../core/dom.js";
import { pushRoute } from "../core/router.js";
import { getCurrentSheet, getServerState } from "../core/store.js";
import { closeDialog, showDialog, showProgressDialog } from "./dialog.js";
import { MAX_NAME_LENGTH } from "./symbol_editor.js";
import { showToast } from "./toast.js";
/** @import { Box, LegendResponse, LegendRow } from "../core/types.js" */

/** @param {LegendRow} row */
function createRowEditor(row) {
  const isSaved = getServerState().symbols.some(({ name }) => name === row.name);
  const note = isSaved ? "already counted" : row.kind !== "symbol" && row.kind;
  const checkbox = createElement("input", { type: "checkbox", "aria-label": `Count ${row.name}` });
  checkbox.checked = !note;
  const nameInput = createElement("input",
    { type: "text", value: row.name, title: row.name, maxlength: MAX_NAME_LENGTH, "aria-label": "Name" });
  const element = createElement("li", {},
    checkbox,
    createElement("img", { src: row.image, alt: "" }),
    nameInput,
    note && createElement("small", { class: "muted" }, note));
  return { element, checkbox, nameInput };
}

/** @param {LegendResponse} legend */
function showLegendRows({ id, rows }) {
  const editors = rows.map(createRowEditor);
  const submitButton = createElement("button", { class: "primary", form: "legend-form" });
  const errorLabel = createElement("span", { class: "error-text", role: "alert" });
  const getSelectedRows = () => editors.flatMap(({ checkbox, nameInput }, index) =>
    (checkbox.checked ? [{ index, name: nameInput.value }] : []));
  const updateSubmitButton = () => {
    submitButton.textContent = `Count ${formatCount(getSelectedRows().length, "symbol")}`;
    submitButton.disabled = !getSelectedRows().length;
  };
  const toggleAllRows = () => {
    const isChecked = !getSelectedRows().length;
    for (const { checkbox } of editors) checkbox.checked = isChecked;
    updateSubmitButton();
  };
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submitButton.disabled = true;
    enqueueTask(() => sendMutation("POST", `legends/${id}`, { rows: getSelectedRows() }).then(({ ids }) => {
      closeDialog();
      pushRoute({ symbol: ids[0], hit: undefined });
    }, (error) => {
      errorLabel.textContent = error.message;
      updateSubmitButton();
    }));
  };
  updateSubmitButton();
  showDialog(`Legend: ${formatCount(rows.length, "row")}`,
    createElement("form", { id: "legend-form", onsubmit, onchange: updateSubmitButton },
      createElement("p", { class: "muted" },
        "Correct the names. Rows with the same name are counted together. The legend itself is not counted."),
      createElement("ul", {}, editors.map(({ element }) => element)),
      errorLabel),
    [createButton("None or all", toggleAllRows), createSpacer(), createButton("Cancel", closeDialog), submitButton]);
}

/** @param {{sheet?: number, box?: Box}} source Without `sheet`, every sheet is searched. */
export async function readLegend(source) {
  /** @type {LegendResponse | undefined} */
  const legend = await showProgressDialog("Legend", "Reading the legend…", requestJson("POST", "legends", source));
  if (legend?.rows.length) showLegendRows(legend);
  else if (legend) showToast("No legend was found. Drag a box that encloses its symbols and their descriptions.");
}

/** @param {Box} [box] By default, the whole sheet. */
export const readSheetLegend = (box) => readLegend({ sheet: getCurrentSheet().id, box });
