import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

export default defineConfig([
  // Only docspot/ has JavaScript of ours. Python environments contain other projects' scripts.
  globalIgnores(["*/", "!docspot/", "docspot/web/static/vendor/"]),
  js.configs.recommended,
  {
    files: ["docspot/web/static/js/**/*.js"],
    languageOptions: { globals: { ...globals.browser, OpenSeadragon: "readonly" } },
    rules: {
      eqeqeq: "error",
      "no-multi-assign": "error",
      "no-sequences": ["error", { allowInParentheses: false }],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
]);
