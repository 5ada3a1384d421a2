// Element builders. Strings become text nodes and never markup, so names and tags cannot inject HTML.

/** @typedef {Node | string | false | null | undefined} Child Falsy children are omitted. */
/** @typedef {(Child | Child[])[]} Children */
/**
 * `onNAME` adds an event listener, `color` sets the CSS property `--color`, and `undefined` is omitted.
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes
 */

const FOCUSABLE_SELECTOR = "button, a";

/**
 * Return the element of index.html that has this id.
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type] The element's expected class.
 * @returns {T}
 */
export function getElement(id, type) {
  const element = document.getElementById(id);
  const expectedType = type ?? HTMLElement;
  if (!(element instanceof expectedType)) throw new Error(`No ${expectedType.name} has the id ${id}.`);
  return /** @type {T} */ (element);
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Children} children
 */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name === "color") element.style.setProperty("--color", String(value));
    else if (value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Children} children
 */
export const createElement = (tag, attributes = {}, ...children) =>
  populateElement(document.createElement(tag), attributes, children);

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} [attributes]
 * @param {Children} children
 */
export const createSvgElement = (tag, attributes = {}, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {string} [shortcut] The key that is shown beside the label.
 */
export const createButton = (label, onclick, shortcut) =>
  createElement("button", { type: "button", onclick },
    label, shortcut && createElement("kbd", { "aria-hidden": true }, shortcut));

/**
 * Return a sheet's name as an element that shortens the file name, never the page number.
 * @param {string} name
 */
export function createSheetName(name) {
  const [head, pageSuffix] = name.split(/(?=, page \d+$)/);
  return createElement("span", { class: "sheet-name" },
    createElement("span", { class: "name" }, head), pageSuffix && createElement("span", {}, pageSuffix));
}

export const createSpacer = () => createElement("span", { class: "spacer" });

/**
 * Replace an element's children if they differ, and keep the focus on the control at the same index.
 * @param {HTMLElement} element
 * @param {Children} children
 */
export function updateChildren(element, ...children) {
  const updated = populateElement(/** @type {HTMLElement} */ (element.cloneNode()), {}, children);
  if (updated.isEqualNode(element)) return;
  const focusIndex = [...element.querySelectorAll(FOCUSABLE_SELECTOR)]
    .findIndex((control) => control === document.activeElement);
  element.replaceChildren(...updated.childNodes);
  const control = element.querySelectorAll(FOCUSABLE_SELECTOR)[focusIndex];
  /** @type {HTMLElement | undefined} */ (control)?.focus();
}

/** @param {number} value */
export const formatNumber = (value) => value.toLocaleString("en");

/**
 * Return the count with its noun, such as "1 hit" or "2 hits".
 * @param {number} count
 * @param {string} noun
 */
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
