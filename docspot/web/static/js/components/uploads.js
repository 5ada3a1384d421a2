// File input by drop, paste or file picker: drawings to index, and crops to search for.
import { UserFacingError, encodeQuery, requestJson } from "../core/api.js";
import { addSymbolFromImage, sendMutation } from "../core/commands.js";
import { getElement } from "../core/dom.js";
import { getRoute, pushRoute } from "../core/router.js";
import { getServerState, store } from "../core/store.js";
import { hideToast, showError, showToast } from "./toast.js";

const CROP_MEDIA_TYPES = ["image/png", "image/jpeg", "image/webp", "image/bmp", "image/gif", "image/avif"];

const dropOverlay = getElement("drop-overlay");

/**
 * Upload a drawing, and return the name under which the server stored it.
 * @param {File} file
 * @returns {Promise<string>}
 */
async function uploadDrawing(file) {
  if (file.size > getServerState().largest_drawing) {
    throw new UserFacingError(`${file.name} is too large to upload. Add it with docspot index.`);
  }
  const { name } = await requestJson("PUT", `drawings?${encodeQuery({ name: file.name })}`, file);
  return name;
}

/** @param {File[]} files */
async function addDrawings(files) {
  const names = [];
  const errorMessages = [];
  for (const [index, file] of files.entries()) {
    showToast(`Copying ${file.name} (${index + 1} of ${files.length})…`);
    try {
      names.push(await uploadDrawing(file));
    } catch (error) {
      errorMessages.push(/** @type {Error} */ (error).message);
    }
  }
  hideToast();
  if (errorMessages.length) showError(new UserFacingError(errorMessages.join(" ")));
  if (!names.length) return;
  await sendMutation("POST", "drawings", { names }).catch(showError);
  pushRoute({ view: "sheets", filter: undefined });
}

/** @param {File[]} files */
const addCrops = (files) => files.forEach(addSymbolFromImage);

/**
 * An image that is dropped on the Count or Review view is a crop. Any other file is a drawing.
 * @param {{type: string}} file
 */
const isCrop = ({ type }) =>
  store.sheets.length > 0 && ["count", "review"].includes(getRoute().view) && CROP_MEDIA_TYPES.includes(type);

/**
 * Open a file picker from each button whose `data-upload` is `kind`.
 * @param {string} kind
 * @param {(files: File[]) => unknown} onFiles
 */
function bindFileInput(kind, onFiles) {
  const input = getElement(`${kind}-input`, HTMLInputElement);
  for (const button of document.querySelectorAll(`[data-upload="${kind}"]`)) {
    button.addEventListener("click", () => input.click());
  }
  input.onchange = () => {
    onFiles([...(input.files ?? [])]);
    input.value = "";
  };
}

addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  const hasOnlyCrops = [...event.dataTransfer.items].every(isCrop);
  getElement("drop-message").textContent =
    hasOnlyCrops ? "Drop to search for this symbol" : "Drop to add these drawings";
  dropOverlay.hidden = false;
});

addEventListener("dragleave", (event) => {
  if (!event.relatedTarget) dropOverlay.hidden = true;
});

addEventListener("drop", (event) => {
  event.preventDefault();
  dropOverlay.hidden = true;
  if (!event.dataTransfer) return;
  const files = [...event.dataTransfer.files];
  if ([...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
    showError(new UserFacingError("A directory cannot be uploaded. Drop its files, or run docspot index on it."));
  } else if (files.every(isCrop)) {
    addCrops(files);
  } else {
    addDrawings(files);
  }
});

document.addEventListener("paste", (event) => {
  const image = [...(event.clipboardData?.files ?? [])].find(({ type }) => CROP_MEDIA_TYPES.includes(type));
  if (!image) return;
  // Browsers name every pasted image "image.png". With an empty name, the server chooses the symbol's name.
  if (store.sheets.length) addSymbolFromImage(new File([image], ""));
  else showToast("Add drawings first, then paste the symbol to search for.");
});

bindFileInput("drawings", addDrawings);
bindFileInput("crop", addCrops);
getElement("samples").onclick = () => sendMutation("POST", "samples").catch(showError);
