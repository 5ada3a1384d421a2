// The progress indicator, and the warning banners below the header.
import { enqueueTask, sendMutation } from "../core/commands.js";
import {
  createButton, createElement, createSpacer, formatCount, formatNumber, getElement, updateChildren,
} from "../core/dom.js";
import { buildLink } from "../core/router.js";
import { getSheet, refreshStore, store } from "../core/store.js";
import { isDialogOpen } from "./dialog.js";
import { showPasswordDialog, showRevisionDialog } from "./file_prompts.js";
/** @import { FlaggedSheet, LockedFile, RevisionOffer } from "../core/types.js" */

let isAbsentBannerDismissed = false;
/**
 * The keys of the prompts that have opened by themselves. A banner opens each again.
 * @type {Set<string>}
 */
const shownPrompts = new Set();

/**
 * @param {string} message
 * @param {HTMLElement[]} buttons
 */
const createBanner = (message, ...buttons) =>
  createElement("div", { class: "bar", role: "alert" }, `⚠ ${message}`, createSpacer(), buttons);

/** @param {FlaggedSheet} flaggedSheet */
function createChangedSheetBanner({ sheet, decisions }) {
  /** @param {boolean} keep */
  const resolveDecisions = (keep) => enqueueTask(() => sendMutation("POST", `sheets/${sheet}/flagged`, { keep }));
  return createBanner(
    `${getSheet(sheet).name} has changed. `
      + `The count ignores your earlier decisions on it (${formatNumber(decisions)}) until you choose.`,
    createElement("a", { class: "button", href: buildLink("count", { sheet }) }, "Show"),
    createButton("Keep them", () => resolveDecisions(true)),
    createButton("Discard them", () => resolveDecisions(false)));
}

/** @param {string[]} documents */
const createAbsentDocumentsBanner = (documents) => createBanner(
  `Decisions are kept for ${formatCount(documents.length, "file")} that left the index, such as ${documents[0]}.`,
  createButton("Dismiss", () => {
    isAbsentBannerDismissed = true;
    renderBanners();
  }));

/**
 * @param {string} key
 * @param {() => void} showPrompt
 */
function showPromptOnce(key, showPrompt) {
  if (shownPrompts.has(key) || isDialogOpen()) return;
  shownPrompts.add(key);
  showPrompt();
}

/** @param {LockedFile} file */
function createLockedFileBanner(file) {
  showPromptOnce(`locked/${file.id}`, () => showPasswordDialog(file));
  return createBanner(`${file.name} is not counted, because it is protected by a password.`,
    createButton("Enter password…", () => showPasswordDialog(file)),
    createButton("Leave it out", () => enqueueTask(() => sendMutation("DELETE", `locked/${file.id}`))));
}

/** @param {RevisionOffer} offer */
function createRevisionBanner(offer) {
  showPromptOnce(`revision/${offer.id}`, () => showRevisionDialog(offer));
  const banner = createBanner(`${offer.name} is not counted yet. It may be a revision of ${offer.documents.join(", ")}.`,
    createButton("Decide…", () => showRevisionDialog(offer)));
  banner.dataset.id = String(offer.id); // `updateChildren` compares markup, not listeners
  return banner;
}

const dismissWarnings = () => enqueueTask(() => sendMutation("DELETE", "problems"));

export function renderActivity() {
  const activity = store.server?.activity;
  getElement("activity").hidden = !activity || Boolean(store.connectionError);
  if (!activity) return;
  const { label, done, total } = activity;
  const progress = getElement("activity-progress", HTMLProgressElement);
  if (total) progress.value = done / total;
  else progress.removeAttribute("value");
  getElement("activity-label").textContent =
    total ? `${label}: ${formatNumber(done)} of ${formatCount(total, "sheet")}` : `${label}…`;
}

export function renderBanners() {
  const { flagged = [], absent = [], notices = [], problems = [], symbols = [] } = store.server ?? {};
  const { locked = [], revisions = [] } = store.server ?? {};
  updateChildren(getElement("banners"),
    store.connectionError && createBanner(store.connectionError, createButton("Try again", refreshStore)),
    problems.length > 0 && createBanner(problems.join(" "), createButton("Dismiss", dismissWarnings)),
    locked.map(createLockedFileBanner),
    revisions.map(createRevisionBanner),
    notices.map((notice) => createBanner(notice)),
    symbols.map(({ problem }) => problem && createBanner(problem)),
    flagged.map(createChangedSheetBanner),
    absent.length > 0 && !isAbsentBannerDismissed && createAbsentDocumentsBanner(absent));
}
