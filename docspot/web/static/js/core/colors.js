// Contrast of text on a symbol's color.

const MAX_DARK_LUMINANCE = 0.2; // up to this, white text has more contrast than dark text

/** @param {string} color "#rrggbb" */
export function isLightColor(color) {
  const [red, green, blue] = [1, 3, 5].map((start) => (parseInt(color.slice(start, start + 2), 16) / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > MAX_DARK_LUMINANCE;
}
