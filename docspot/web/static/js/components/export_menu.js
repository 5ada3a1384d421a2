// The Export menu.
import { sendRequest } from "../core/api.js";
import { createElement, getElement } from "../core/dom.js";
import { showError, showToast } from "./toast.js";

const EXPORT_FORMATS = [
  { extension: "xlsx", label: "Excel workbook", description: "Totals by symbol and sheet, and every hit" },
  { extension: "pdf", label: "Marked PDF", description: "The sheets, with an annotation for each hit" },
  { extension: "html", label: "HTML report", description: "Totals, gallery and overlays in one file" },
  { extension: "csv", label: "CSV table", description: "A row for each hit" },
  { extension: "json", label: "COCO JSON", description: "For docspot eval and labelling tools" },
];
const OBJECT_URL_LIFETIME_MS = 60000; // time for the browser to save a download before its memory is freed

const menu = getElement("export-menu");

/** @param {string} extension */
async function downloadExport(extension) {
  menu.hidePopover();
  const fileName = `takeoff.${extension}`;
  showToast(`Writing ${fileName}…`);
  const response = await sendRequest("GET", `export/${extension}`);
  const href = URL.createObjectURL(await response.blob());
  createElement("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MS);
  showToast(`${fileName} is in your downloads.`);
}

menu.append(...EXPORT_FORMATS.map(({ extension, label, description }, index) =>
  createElement("button",
    { onclick: () => downloadExport(extension).catch(showError), autofocus: index === 0 ? "" : undefined },
    createElement("b", {}, label),
    createElement("small", { class: "muted" }, description))));
