// A virtualized list box: it creates only the visible cells, so its cost does not depend on the item count.
import { createElement, updateChildren } from "../core/dom.js";

/**
 * @typedef {object} GridOptions
 * @property {number} minCellWidth In CSS pixels. Cells stretch to fill a row.
 * @property {number} cellHeight In CSS pixels.
 * @property {number} [gap] In CSS pixels.
 * @property {(index: number) => HTMLElement} createContent
 * @property {(index: number, event: MouseEvent | KeyboardEvent) => unknown} onActivate Handles a click or Enter.
 * @property {(step: number, event: KeyboardEvent) => unknown} [onNavigate] Replaces the default cursor movement.
 * @property {(index: number) => boolean} [isSelected] By default, the cell at the cursor is selected.
 */

export class VirtualGrid {
  itemCount = 0;
  cursor = 0;
  /** @type {Map<number, HTMLElement>} */
  #cellsByIndex = new Map();
  #scrollSizer = createElement("div");
  #placeholder = createElement("p", { class: "empty" });
  #options;

  /**
   * @param {HTMLElement} element
   * @param {GridOptions} options
   */
  constructor(element, options) {
    this.element = element;
    this.#options = { gap: 0, ...options };
    element.append(this.#scrollSizer, this.#placeholder);
    element.classList.add("grid");
    element.setAttribute("role", "listbox");
    element.tabIndex = 0;
    element.addEventListener("scroll", () => this.#render());
    element.addEventListener("keydown", (event) => this.#handleKeyDown(event));
    new ResizeObserver(() => this.#render()).observe(element);
  }

  get emptyMessage() {
    return this.#placeholder.textContent;
  }

  get #columnCount() {
    const { minCellWidth, gap } = this.#options;
    return Math.max(1, Math.floor((this.element.clientWidth - gap) / (minCellWidth + gap)));
  }

  get #rowStride() {
    return this.#options.cellHeight + this.#options.gap;
  }

  /**
   * @param {number} itemCount
   * @param {string} [emptyMessage] Shown if `itemCount` is 0.
   */
  setItemCount(itemCount, emptyMessage = "") {
    this.itemCount = itemCount;
    this.cursor = Math.max(0, Math.min(this.cursor, itemCount - 1));
    this.#placeholder.textContent = emptyMessage;
    this.#placeholder.hidden = itemCount > 0;
    this.#render();
  }

  /**
   * Move the cursor to `index`, clamped to the items, and scroll it into view.
   * @param {number} index
   */
  moveCursor(index) {
    this.cursor = Math.max(0, Math.min(index, this.itemCount - 1));
    const maxScrollTop = Math.floor(this.cursor / this.#columnCount) * this.#rowStride;
    const minScrollTop = maxScrollTop + this.#rowStride + this.#options.gap - this.element.clientHeight;
    this.element.scrollTop = Math.min(maxScrollTop, Math.max(minScrollTop, this.element.scrollTop));
    this.#render();
  }

  /** Return the indices `[start, end)` of the visible cells and of one more row on each side. */
  #getRenderRange() {
    const { scrollTop, clientHeight } = this.element;
    const startRow = Math.max(0, Math.floor(scrollTop / this.#rowStride) - 1);
    const endRow = Math.ceil((scrollTop + clientHeight) / this.#rowStride + 1);
    return [startRow * this.#columnCount, Math.min(endRow * this.#columnCount, this.itemCount)];
  }

  #render() {
    if (!this.element.clientWidth) return;
    const { cellHeight, gap, createContent, isSelected } = this.#options;
    const columnCount = this.#columnCount;
    this.#scrollSizer.style.height = `${Math.ceil(this.itemCount / columnCount) * this.#rowStride + gap}px`;
    const columnStride = (this.element.clientWidth - gap) / columnCount;
    const [start, end] = this.#getRenderRange();
    for (const [index, cell] of this.#cellsByIndex) {
      if (index >= start && index < end) continue;
      cell.remove();
      this.#cellsByIndex.delete(index);
    }
    for (let index = start; index < end; index++) {
      const cell = this.#cellsByIndex.get(index) ?? this.#createCell(index);
      Object.assign(cell.style, {
        left: `${gap + (index % columnCount) * columnStride}px`,
        top: `${gap + Math.floor(index / columnCount) * this.#rowStride}px`,
        width: `${columnStride - gap}px`,
        height: `${cellHeight}px`,
      });
      cell.classList.toggle("cursor", index === this.cursor);
      cell.setAttribute("aria-selected", String(isSelected?.(index) ?? index === this.cursor));
      updateChildren(cell, createContent(index));
    }
    this.element.setAttribute("aria-activedescendant", `${this.element.id}-${this.cursor}`);
  }

  /** @param {number} index */
  #createCell(index) {
    const cell = createElement("div", { id: `${this.element.id}-${index}`, class: "cell", role: "option" });
    cell.addEventListener("click", (event) => {
      this.cursor = index;
      this.#options.onActivate(index, event);
    });
    this.#cellsByIndex.set(index, cell);
    this.element.append(cell);
    return cell;
  }

  /** @param {KeyboardEvent} event */
  #handleKeyDown(event) {
    const { onActivate, onNavigate } = this.#options;
    const cellsPerScreen = this.#columnCount * Math.floor(this.element.clientHeight / this.#rowStride);
    /** @type {Record<string, number>} */
    const stepsByKey = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -this.#columnCount,
      ArrowDown: this.#columnCount,
      PageUp: -cellsPerScreen,
      PageDown: cellsPerScreen,
      Home: -this.itemCount,
      End: this.itemCount,
    };
    if (!this.itemCount || event.altKey || !(event.key in stepsByKey || event.key === "Enter")) return;
    event.preventDefault();
    if (event.key === "Enter") onActivate(this.cursor, event);
    else if (onNavigate) onNavigate(stepsByKey[event.key], event);
    else this.moveCursor(this.cursor + stepsByKey[event.key]);
  }
}
