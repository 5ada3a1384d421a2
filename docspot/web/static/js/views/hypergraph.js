// Draws hyperedges as overlapping ellipses around their centroids (Jouili and Tabbone, figure 6).
// The central group has its members on a ring, and up to four outer groups lie toward the corners.
// The ellipse of an outer group covers a member that it shares with the central group, if it has one.
import { getThumbnailUrl } from "../core/api.js";
import { createSheetName, createSvgElement, formatCount } from "../core/dom.js";
import { buildLink } from "../core/router.js";
import { getSheet } from "../core/store.js";
/** @import { Group, Point } from "../core/types.js" */

/** @typedef {{group: Group, sharedSheetId?: number}} OuterGroup */
/** @typedef {{cx: number, cy: number, rx: number, ry: number, angle: number, cardPositions: Point[]}} Layout */

const CENTRAL_COLOR = "#1f5fd6";
const OUTER_COLORS = ["#b45309", "#0f766e", "#9333ea", "#be123c"];
const CARD_WIDTH = 92;
const CARD_HEIGHT = 64;
const SINGLETON_CARD_SCALE = 2.3; // for the only member of a group
const NAME_WIDTH = 110; // less than the distance between adjacent cards
const NAME_HEIGHT = 18;

// Positions are in viewBox units. Those of an outer group are for the bottom right corner, and are
// multiplied by the corner's signs.
/** @type {Point[]} */
const CORNER_SIGNS = [[1, -1], [-1, 1], [1, 1], [-1, -1]];
/** @type {Point} */
const SHARED_CARD_POSITION = [175, 100];
/** @type {Point[]} */
const RING_POSITIONS = [[-215, 0], [215, 0], [-58, -135], [58, 135], [58, -135], [-58, 135]];
const CENTRAL_RADII = { rx: 300, ry: 205 };
/** @type {Layout} */
const OVERLAPPING_LAYOUT = {
  cx: 340, cy: 215, rx: 262, ry: 132, angle: 25, cardPositions: [[385, 218], [497, 252], [420, 318], [300, 275]],
};
/** @type {Layout} */
const DISJOINT_LAYOUT = {
  cx: 395, cy: 262, rx: 200, ry: 118, angle: 0, cardPositions: [[395, 212], [510, 262], [395, 318], [280, 262]],
};

/**
 * @param {Point} point
 * @param {number} cornerIndex
 * @returns {Point}
 */
function mirrorToCorner([x, y], cornerIndex) {
  const [signX, signY] = CORNER_SIGNS[cornerIndex];
  return [signX * x, signY * y];
}

/**
 * @param {number} sheetId
 * @param {Point} center
 * @param {Group} group
 * @param {number} currentSheetId
 */
function createSheetCard(sheetId, [x, y], group, currentSheetId) {
  const scale = group.members.length === 1 ? SINGLETON_CARD_SCALE : 1;
  const width = CARD_WIDTH * scale;
  const height = CARD_HEIGHT * scale;
  const left = x - width / 2;
  const top = y - height / 2 - 7;
  const sheet = getSheet(sheetId);
  const isCentroid = sheetId === group.centroid;
  const linkAttributes = {
    href: buildLink("similar", { sheet: sheetId, group: group.centroid }),
    "aria-label": sheet.name,
    class: `${isCentroid ? "centroid" : ""} ${sheetId === currentSheetId ? "current" : ""}`,
  };
  return createSvgElement("a", linkAttributes,
    createSvgElement("title", {}, isCentroid ? `${sheet.name}, the centroid of its group` : sheet.name),
    createSvgElement("rect", { x: left, y: top, width, height, rx: 3 }),
    createSvgElement("image",
      { href: getThumbnailUrl(sheet), x: left + 2, y: top + 2, width: width - 4, height: height - 4 }),
    isCentroid && createSvgElement("text", { class: "star", x: left, y: top + 7 }, "★"),
    createSvgElement("foreignObject",
      { x: x - NAME_WIDTH * scale / 2, y: top + height + 1, width: NAME_WIDTH * scale, height: NAME_HEIGHT },
      createSheetName(sheet.name)));
}

/**
 * @param {Group} group
 * @param {string} suffix
 * @param {Point} position
 */
const createGroupTitle = (group, suffix, [x, y]) =>
  createSvgElement("text", { class: "title", x, y }, formatCount(group.members.length, "sheet") + suffix);

/**
 * Select the outer groups, each with a distinct member that shows its overlap with the central group.
 * A group whose overlap cannot be shown is omitted.
 * @param {Group} centralGroup
 * @param {Group[]} candidates
 * @param {number} currentSheetId
 * @returns {{outerGroups: OuterGroup[], unassignedIds: number[]}} `unassignedIds` are the central group's
 *   remaining members, with the current sheet first.
 */
function selectOuterGroups(centralGroup, candidates, currentSheetId) {
  const unassignedIds = centralGroup.members
    .filter((id) => id !== centralGroup.centroid)
    .sort((a, b) => Number(b === currentSheetId) - Number(a === currentSheetId));
  const outerGroups = [];
  for (const group of candidates) {
    if (outerGroups.length === CORNER_SIGNS.length) break;
    const sharedIndex = unassignedIds.findIndex((id) => group.members.includes(id));
    if (sharedIndex >= 0) outerGroups.push({ group, sharedSheetId: unassignedIds.splice(sharedIndex, 1)[0] });
    else if (!group.members.some((id) => centralGroup.members.includes(id))) outerGroups.push({ group });
  }
  return { outerGroups, unassignedIds };
}

/**
 * @param {OuterGroup} outerGroup
 * @param {number} cornerIndex
 * @param {Group} centralGroup
 * @param {number} currentSheetId
 */
function createOuterGroup({ group, sharedSheetId }, cornerIndex, centralGroup, currentSheetId) {
  const [signX, signY] = CORNER_SIGNS[cornerIndex];
  const color = OUTER_COLORS[cornerIndex];
  const layout = sharedSheetId ? OVERLAPPING_LAYOUT : DISJOINT_LAYOUT;
  const [cx, cy] = mirrorToCorner([layout.cx, layout.cy], cornerIndex);
  const transform = `rotate(${layout.angle * signX * signY} ${cx} ${cy})`;
  const sharedCount = group.members.filter((id) => centralGroup.members.includes(id)).length;
  const title = createGroupTitle(
    group, sharedSheetId ? `, ${sharedCount} shared` : "", mirrorToCorner([420, 400 + 5 * signY], cornerIndex));
  const cards = group.members
    .filter((id) => id === group.centroid || !centralGroup.members.includes(id))
    .slice(0, layout.cardPositions.length)
    .map((id, index) => {
      const position = mirrorToCorner(layout.cardPositions[index], cornerIndex);
      return createSheetCard(id, group.members.length === 1 ? [cx, cy] : position, group, currentSheetId);
    });
  return {
    ellipse: createSvgElement("ellipse", { color, cx, cy, rx: layout.rx, ry: layout.ry, transform }),
    content: createSvgElement("g", { color }, title, cards),
  };
}

/**
 * @param {Group} group
 * @param {OuterGroup[]} outerGroups
 * @param {number[]} unassignedIds
 * @param {number} currentSheetId
 */
function createCentralGroup(group, outerGroups, unassignedIds, currentSheetId) {
  const remainingIds = [...unassignedIds];
  const cards = [createSheetCard(group.centroid, [0, 0], group, currentSheetId)];
  for (const position of RING_POSITIONS) {
    const id = remainingIds.shift();
    if (id) cards.push(createSheetCard(id, position, group, currentSheetId));
  }
  for (const cornerIndex of CORNER_SIGNS.keys()) {
    const id = outerGroups[cornerIndex]?.sharedSheetId ?? remainingIds.shift();
    if (id) cards.push(createSheetCard(id, mirrorToCorner(SHARED_CARD_POSITION, cornerIndex), group, currentSheetId));
  }
  const suffix = cards.length < group.members.length ? `, ${cards.length} drawn` : "";
  return createSvgElement("g", { color: CENTRAL_COLOR },
    createSvgElement("ellipse", CENTRAL_RADII), createGroupTitle(group, suffix, [0, -CENTRAL_RADII.ry - 10]), cards);
}

/**
 * @param {Group[]} groups The first is the central group.
 * @param {number} currentSheetId
 */
export function createHypergraph([centralGroup, ...candidates], currentSheetId) {
  const { outerGroups, unassignedIds } = selectOuterGroups(centralGroup, candidates, currentSheetId);
  const outerElements = outerGroups.map((outerGroup, cornerIndex) =>
    createOuterGroup(outerGroup, cornerIndex, centralGroup, currentSheetId));
  const viewBox = outerGroups.length ? "-610 -420 1220 840" : "-380 -260 760 500";
  return createSvgElement("svg", { viewBox, role: "group", "aria-label": "Groups of similar sheets" },
    outerElements.map(({ ellipse }) => ellipse),
    createCentralGroup(centralGroup, outerGroups, unassignedIds, currentSheetId),
    outerElements.map(({ content }) => content));
}
