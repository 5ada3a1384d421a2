// The HTTP client, and the URLs of the server's images.
/** @import { Hit, Sheet } from "./types.js" */

const STOPPED_MESSAGE = "docspot has stopped. Run docspot serve again and open the URL that it prints.";
const READ_ONLY_POST_PATHS = ["legends", "similar-hits"];
const TAB_ID_KEY = "tab-id";

// The server keeps each tab's steps apart for Undo. The id is stored only while the page is unloaded, so that it
// survives a reload, and a duplicated tab, which copies the storage, gets its own.
const tabId = sessionStorage.getItem(TAB_ID_KEY) ?? crypto.randomUUID();
addEventListener("pageshow", () => sessionStorage.removeItem(TAB_ID_KEY));
addEventListener("pagehide", () => sessionStorage.setItem(TAB_ID_KEY, tabId));

/** An expected failure, whose message is shown to the user. */
export class UserFacingError extends Error {}

/**
 * Send a request, and throw `UserFacingError` unless it succeeds.
 * @param {string} method
 * @param {string} path Relative to `api/`.
 * @param {unknown} [body] A `Blob` is sent unchanged, and any other value as JSON.
 */
export async function sendRequest(method, path, body) {
  const options = body === undefined || body instanceof Blob
    ? { body, headers: new Headers() }
    : { body: JSON.stringify(body), headers: new Headers({ "Content-Type": "application/json" }) };
  options.headers.set("Tab-Id", tabId);
  const isChange = method !== "GET" && !READ_ONLY_POST_PATHS.includes(path);
  const response = await fetch(`api/${path}`, { method, ...options }).catch(() => {
    throw new UserFacingError(isChange ? `This change was not saved. ${STOPPED_MESSAGE}` : STOPPED_MESSAGE);
  });
  if (!response.ok) {
    const reason = await response.text();
    throw new UserFacingError(isChange && method !== "PUT" ? `This change was not saved. ${reason}` : reason);
  }
  return response;
}

/**
 * Send a request, and parse the response as JSON.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 */
export async function requestJson(method, path, body) {
  const response = await sendRequest(method, path, body);
  return response.json();
}

/** @param {Record<string, unknown>} parameters */
export const encodeQuery = (parameters) =>
  new URLSearchParams(Object.entries(parameters).map(([name, value]) => [name, String(value)])).toString();

/**
 * @param {string} path
 * @param {Record<string, unknown>} [parameters]
 */
export const getJson = (path, parameters = {}) => requestJson("GET", `${path}?${encodeQuery(parameters)}`);

// The parameter `v` changes with a sheet's content, so the browser may cache these images.

/** @param {Sheet} sheet */
export const getThumbnailUrl = (sheet) => `api/sheets/${sheet.id}/thumbnail?v=${sheet.stamp}`;

/**
 * @param {Sheet} sheet
 * @param {number} level The downsample factor is 2 ** level.
 * @param {number} column
 * @param {number} row
 */
export const getTileUrl = (sheet, level, column, row) =>
  `api/sheets/${sheet.id}/tiles/${level}/${column}/${row}?v=${sheet.stamp}`;

/**
 * @param {Sheet} sheet
 * @param {Hit} hit
 */
export const getCropUrl = (sheet, { box: [x0, y0, x1, y1], angle, mirrored }) =>
  `api/sheets/${sheet.id}/crop?${encodeQuery({ x0, y0, x1, y1, angle, mirrored, v: sheet.stamp })}`;

/** @param {number} exampleId */
export const getExampleUrl = (exampleId) => `api/examples/${exampleId}`;
