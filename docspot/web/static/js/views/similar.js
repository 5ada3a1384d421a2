// The Similar view: the current sheet's nearest neighbors, and the groups that contain it.
import { VirtualGrid } from "../components/virtual_grid.js";
import { getJson, getThumbnailUrl } from "../core/api.js";
import { createElement, createSheetName, createSpacer, getElement, updateChildren } from "../core/dom.js";
import { buildLink, getRoute, pushRoute } from "../core/router.js";
import { getCurrentSheet, getServerState, getSheet, store } from "../core/store.js";
import { createHypergraph } from "./hypergraph.js";
/** @import { Group, Neighbor, SimilarResponse } from "../core/types.js" */

/** @type {string | null} */
let latestRequestKey = null;
/**
 * All sheet ids of the central group, centroid first. The diagram shows only a few of them.
 * @type {number[]}
 */
let memberIds = [];

/** @param {number} index */
const createMemberRow = (index) =>
  createElement("div", { class: `row ${memberIds[index] === getCurrentSheet().id ? "current" : ""}` },
    createSheetName(store.sheetsById.get(memberIds[index])?.name ?? ""),
    index === 0 && "★");

const memberGrid = new VirtualGrid(getElement("members"), {
  minCellWidth: 200,
  cellHeight: 30,
  createContent: createMemberRow,
  onActivate: (index) => pushRoute({ sheet: memberIds[index], group: memberIds[0], zoom: undefined }),
});

/** @param {Neighbor} neighbor */
function describeNeighbor({ verified, unrelated }) {
  if (verified) return "shares its drawing";
  return unrelated ? "probably unrelated" : "similar layout";
}

/**
 * @param {Neighbor} neighbor
 * @param {number} index
 */
function createNeighborRow(neighbor, index) {
  const sheet = getSheet(neighbor.sheet);
  const title = `${sheet.name}, distance ${neighbor.distance.toFixed(3)}`;
  return createElement("li", {},
    createElement("a", { href: buildLink("similar", { sheet: sheet.id }), title },
      createElement("img", { src: getThumbnailUrl(sheet), alt: "" }),
      createElement("span", {},
        createSheetName(`${index + 1}. ${sheet.name}`),
        createElement("small", { class: "muted" }, describeNeighbor(neighbor)))));
}

/** @param {Neighbor[]} neighbors */
function renderNeighborList(neighbors) {
  const emptyMessage = "There is no other sheet to compare with. Drop more drawings on this page.";
  updateChildren(getElement("neighbor-list"),
    neighbors.length ? neighbors.map(createNeighborRow) : createElement("li", { class: "help-text" }, emptyMessage));
}

/**
 * Render links to the sheet's groups other than the central one.
 * @param {Group[]} groups
 * @param {number} sheetId
 */
function renderGroupLinks(groups, sheetId) {
  const otherGroups = groups.filter(({ members }) => members.includes(sheetId)).slice(1);
  updateChildren(getElement("group-links"),
    createElement("span", { class: "muted" },
      "Click a sheet to select it. ★ is a group's centroid, its most typical sheet."),
    createSpacer(),
    otherGroups.length > 0 && "Also in",
    otherGroups.map(({ centroid }) => createElement("a",
      { class: "button", href: buildLink("similar", { group: centroid }) }, `★ ${getSheet(centroid).name}`)));
}

/** @param {string} message */
const showPlaceholder = (message) =>
  updateChildren(getElement("hypergraph"), createElement("p", { class: "empty" }, message));

/** @param {Error} error */
function showRequestError(error) {
  for (const id of ["neighbor-list", "group-links"]) updateChildren(getElement(id));
  memberGrid.setItemCount(0);
  showPlaceholder(error.message);
}

export async function renderSimilarView() {
  const sheet = getCurrentSheet();
  const { group } = getRoute();
  const requestKey = `${sheet.id}/${group}/${getServerState().sheets_revision}`;
  if (requestKey === latestRequestKey) return;
  if (!latestRequestKey) showPlaceholder("Comparing sheets…");
  latestRequestKey = requestKey;
  getElement("similar-title").textContent = `Sheets similar to ${sheet.name}`;
  getElement("open-sheet", HTMLAnchorElement).href = buildLink("count", { sheet: sheet.id });
  /** @type {SimilarResponse | undefined} */
  const response = await getJson(`sheets/${sheet.id}/similar`, group ? { group } : {}).catch(showRequestError);
  if (requestKey !== latestRequestKey || !response) return;
  renderNeighborList(response.alike);
  renderGroupLinks(response.groups, sheet.id);
  memberIds = response.groups[0]?.members ?? [];
  memberGrid.setItemCount(memberIds.length);
  if (response.groups.length) updateChildren(getElement("hypergraph"), createHypergraph(response.groups, sheet.id));
  else showPlaceholder("This sheet is in no group yet. Run docspot index again.");
}
