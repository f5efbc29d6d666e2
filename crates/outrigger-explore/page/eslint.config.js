import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["vendor/codemirror.js"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Symbols and sources must stay text.",
        })),
      ],
    },
  },
  { files: ["test/**", "vendor/**"], languageOptions: { globals: globals.node } },
];
