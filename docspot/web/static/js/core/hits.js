// Status display, identity and geometry of hits.
/** @import { Box, HitLocation, HitStatus, Point } from "./types.js" */

/**
 * Each status has a label and an icon, so that color is never the only cue.
 * @type {Record<HitStatus, {icon: string, label: string, isCounted: boolean}>}
 */
export const HIT_STATUSES = {
  found: { icon: "", label: "Counted", isCounted: true },
  doubtful: { icon: "!", label: "Doubtful", isCounted: true },
  confirmed: { icon: "✓", label: "Accepted", isCounted: true },
  added: { icon: "+", label: "Added", isCounted: true },
  near: { icon: "?", label: "Near miss", isCounted: false },
  rejected: { icon: "✕", label: "Rejected", isCounted: false },
  excluded: { icon: "–", label: "Excluded", isCounted: false },
};

/**
 * Return a key that identifies a hit across responses.
 * @param {HitLocation} hit
 */
export const getHitKey = (hit) => `${hit.symbol}/${hit.sheet}/${hit.box}`;

/**
 * Return the index in `hits` of the same instance as `hit`, or -1. A new search may shift a hit's box.
 * @param {HitLocation[]} hits May be sparse.
 * @param {HitLocation} hit
 */
export function findHitIndex(hits, hit) {
  const key = getHitKey(hit);
  const exactIndex = hits.findIndex((other) => other && getHitKey(other) === key);
  return exactIndex >= 0 ? exactIndex : hits.findIndex((other) =>
    other?.symbol === hit.symbol && other.sheet === hit.sheet
    && containsPoint(other.box, getBoxCenter(hit.box)) && containsPoint(hit.box, getBoxCenter(other.box)));
}

/**
 * Return `hits` without `excludedHit`.
 * @template {HitLocation} T
 * @param {T[]} hits
 * @param {T} excludedHit
 */
export const omitHit = (hits, excludedHit) => hits.filter((hit) => getHitKey(hit) !== getHitKey(excludedHit));

/**
 * @param {Box} box
 * @returns {Point}
 */
export const getBoxCenter = ([x0, y0, x1, y1]) => [(x0 + x1) / 2, (y0 + y1) / 2];

/**
 * @param {Box} box
 * @param {Point} point
 */
export const containsPoint = ([x0, y0, x1, y1], [x, y]) => x0 <= x && x <= x1 && y0 <= y && y <= y1;
