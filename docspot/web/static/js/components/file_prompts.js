// The questions about a file that is not counted yet: its password, or the sheets that it replaces.
import { enqueueTask, sendMutation } from "../core/commands.js";
import { createButton, createElement, formatCount } from "../core/dom.js";
import { closeDialog, showDialog } from "./dialog.js";
/** @import { LockedFile, RevisionOffer } from "../core/types.js" */

/** @param {LockedFile} file */
export function showPasswordDialog({ id, name }) {
  const input = createElement("input", { type: "password", required: "", "aria-label": "Password" });
  const errorLabel = createElement("p", { class: "error-text", role: "alert" });
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    enqueueTask(async () => {
      const { error } = await sendMutation("POST", `locked/${id}`, { password: input.value });
      errorLabel.textContent = error;
      if (error) input.select();
      else closeDialog();
    });
  };
  showDialog(`Password for ${name}`,
    createElement("form", { id: "password-form", onsubmit },
      createElement("div", { class: "fields" }, input), errorLabel),
    [createButton("Cancel", closeDialog), createElement("button", { class: "primary", form: "password-form" }, "Open")]);
}

/** @param {RevisionOffer} offer */
export function showRevisionDialog({ id, name, documents, pairs, other_sheets: otherSheetCount }) {
  /**
   * @param {string} label
   * @param {"pages" | "documents" | "nothing" | "cancel"} replace
   */
  const createChoice = (label, replace) => createButton(label, () => {
    closeDialog();
    enqueueTask(() => sendMutation("POST", `revisions/${id}`, { replace }));
  });
  const documentNames = documents.join(", ");
  const choices = [
    pairs.length > 0 && otherSheetCount > 0
      && createChoice(`Replace ${formatCount(pairs.length, "sheet")}, and keep the other ${otherSheetCount}`, "pages"),
    createChoice(`Replace ${otherSheetCount ? "all of " : ""}${documentNames}`, "documents"),
    createChoice("Count both", "nothing"),
    createChoice(`Do not add ${name}`, "cancel"),
  ];
  const rows = pairs.map((pair) =>
    createElement("tr", {}, createElement("td", {}, pair.old), createElement("td", {}, `→ ${pair.new}`)));
  showDialog(`Is ${name} a revision?`,
    createElement("div", {},
      createElement("p", {}, pairs.length
        ? `It matches ${formatCount(pairs.length, "sheet")} of this job. Your decisions carry over to unchanged areas.`
        : "It has the name of a file in this job, but no sheet of it matches."),
      createElement("div", { class: "pairs" }, createElement("table", {}, rows)),
      createElement("div", { class: "choices" }, choices)),
    [createButton("Decide later", closeDialog)]);
}
