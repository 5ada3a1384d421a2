// The preview of the hits that a counter-example would remove.
import { getCropUrl } from "../core/api.js";
import { createButton, createElement, formatCount } from "../core/dom.js";
import { HIT_STATUSES } from "../core/hits.js";
import { getSheet } from "../core/store.js";
import { closeDialog, showDialog } from "./dialog.js";
/** @import { Hit } from "../core/types.js" */

/**
 * @param {Hit[]} hits
 * @param {(rejectedHits: Hit[], keptHits: Hit[]) => unknown} onConfirm
 */
export function showSimilarHits(hits, onConfirm) {
  const checkboxes = hits.map(() => createElement("input", { type: "checkbox", checked: "" }));
  /** @param {boolean} isChecked */
  const filterHits = (isChecked) => hits.filter((_, index) => checkboxes[index].checked === isChecked);
  const onclick = () => {
    closeDialog();
    onConfirm(filterHits(true), filterHits(false));
  };
  const confirmButton = createElement("button", { class: "primary", onclick });
  const onchange = () => {
    confirmButton.textContent = `Reject ${formatCount(filterHits(true).length, "hit")}`;
    confirmButton.disabled = !filterHits(true).length;
  };
  const cards = hits.map((hit, index) =>
    createElement("label", { class: `card hit ${hit.status}`, title: getSheet(hit.sheet).name },
      createElement("img", { src: getCropUrl(getSheet(hit.sheet), hit), alt: "", loading: "lazy" }),
      createElement("span", { class: "caption" }, HIT_STATUSES[hit.status].label, checkboxes[index])));
  onchange();
  showDialog("Similar hits",
    createElement("div", {},
      createElement("p", { class: "muted" }, "These resemble what you rejected. Clear the box of any that is correct."),
      createElement("div", { class: "preview", onchange }, cards)),
    [createButton("Cancel", closeDialog), confirmButton]);
  confirmButton.focus();
}
