// Hash router. The route is stored in the URL, so that Back and reload preserve it.
import { encodeQuery } from "./api.js";

/** @typedef {Record<string, string | number | undefined>} RouteChanges `undefined` removes a parameter. */

const VIEWS = ["sheets", "count", "review", "similar"];
const PERSISTENT_PARAMETERS = ["sheet", "symbol", "filter"]; // preserved when the view changes

/** @returns {{view: string, [parameter: string]: string | undefined}} */
export function getRoute() {
  const [view, query] = location.hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), view: VIEWS.includes(view) ? view : "sheets" };
}

/** @param {RouteChanges} route */
function formatHash({ view, ...parameters }) {
  const entries = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== "");
  return `#${view}?${encodeQuery(Object.fromEntries(entries))}`;
}

/**
 * Return the `href` of a link to `view`.
 * @param {string | undefined} view
 * @param {RouteChanges} [changes]
 */
export function buildLink(view, changes = {}) {
  const route = getRoute();
  const persistent = Object.fromEntries(PERSISTENT_PARAMETERS.map((name) => [name, route[name]]));
  return formatHash({ ...persistent, ...changes, view });
}

/**
 * Navigate, adding a history entry.
 * @param {RouteChanges} changes
 */
export function pushRoute(changes) {
  const hash = formatHash({ ...getRoute(), ...changes });
  if (hash !== location.hash) history.pushState(null, "", hash);
  dispatchEvent(new Event("hashchange"));
}

/**
 * Update a parameter of the current history entry, such as the zoom, without rendering.
 * @param {RouteChanges} changes
 */
export function replaceRoute(changes) {
  history.replaceState(null, "", formatHash({ ...getRoute(), ...changes }));
}
