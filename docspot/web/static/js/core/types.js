// Types of the web API's JSON (see docspot/web/schemas.py). Only the type checker reads this file.

/** @typedef {[number, number]} Point x to the right and y down. */
/** @typedef {[number, number, number, number]} Box x0, y0, x1, y1 in page units. */
/** @typedef {[number, number, number, number]} ScreenRect left, top, width, height in CSS pixels. */
/** @typedef {"found" | "doubtful" | "confirmed" | "added" | "near" | "rejected" | "excluded"} HitStatus */
/** @typedef {"all" | "check" | "counted" | "near" | "rejected"} HitFilter */

/**
 * @typedef {object} Sheet
 * @property {number} id
 * @property {string} name
 * @property {string} number As printed in the title block; empty if unknown.
 * @property {[number, number]} size Width and height in page units.
 * @property {[number, number]} pixels Width and height in pixels.
 * @property {string} stamp Prefix of the document's digest; a cache key.
 */

/**
 * @typedef {object} SymbolProperties
 * @property {number} id
 * @property {string} name
 * @property {string} colour
 * @property {boolean} hidden
 * @property {number[]} examples Example ids.
 * @property {number[]} counter_examples Example ids.
 * @property {boolean} searching
 * @property {string | null} problem The error that prevents the search.
 */

/** @typedef {SymbolProperties & Record<HitFilter, number>} SavedSymbol Includes a hit count for each filter. */

/**
 * @typedef {object} HitLocation
 * @property {number} symbol Symbol id.
 * @property {number} sheet Sheet id.
 * @property {Box} box
 */

/**
 * @typedef {object} HitProperties
 * @property {HitStatus} status
 * @property {number | null} score Null for a decision that matches no detection.
 * @property {number} angle Degrees clockwise.
 * @property {boolean} mirrored
 * @property {string} tag
 */

/** @typedef {HitLocation & HitProperties} Hit A hit with the user's decisions applied. */
/** @typedef {{id: number, box: Box, everywhere: boolean}} ExcludedArea */
/** @typedef {{box: Box, verdict: string}} FlaggedDecision A decision made before its sheet changed. */
/** @typedef {{sheet: number, decisions: number}} FlaggedSheet */
/** @typedef {{marks: Hit[], areas: ExcludedArea[], flagged: FlaggedDecision[]}} SheetHitsResponse */
/** @typedef {{marks: Hit[], total: number}} SymbolHitsResponse */
/** @typedef {{sheet: number, distance: number, verified: boolean, unrelated: boolean}} Neighbor */
/** @typedef {{centroid: number, members: number[]}} Group Sheet ids; the centroid is the first member. */
/** @typedef {{alike: Neighbor[], groups: Group[]}} SimilarResponse */
/** @typedef {{name: string, kind: string, image: string}} LegendRow `image` is a data URL. */
/** @typedef {{id: number, rows: LegendRow[]}} LegendResponse */
/** @typedef {{id: number, name: string}} LockedFile */

/**
 * @typedef {object} RevisionOffer A file that is not indexed until the user says what it replaces.
 * @property {number} id
 * @property {string} name
 * @property {string[]} documents The indexed files that it seems to revise.
 * @property {{old: string, new: string}[]} pairs Names of matching sheets.
 * @property {number} other_sheets Sheets of `documents` without a match.
 */

/**
 * @typedef {object} ServerState
 * @property {string} index File name of the index.
 * @property {number} revision Increases when the review state changes.
 * @property {number} sheets_revision Increases when the set of sheets changes.
 * @property {{label: string, done: number, total: number} | null} activity The running background task.
 * @property {SavedSymbol[]} symbols
 * @property {FlaggedSheet[]} flagged
 * @property {string[]} absent Documents that have decisions but are not in the index.
 * @property {string | null} undo Label of the step that Undo reverts.
 * @property {string | null} redo Label of the step that Redo applies.
 * @property {LockedFile[]} locked
 * @property {RevisionOffer[]} revisions
 * @property {string[]} notices Why the counts are incomplete. They last as long as their cause.
 * @property {string[]} problems Messages from background tasks.
 * @property {number} largest_drawing Upload limit in bytes.
 */

export {};
