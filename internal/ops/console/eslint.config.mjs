// Imports nothing, so that eslint runs from npx with no node_modules here. Names and types are left to tsc.
const errors = [
  "array-callback-return", "eqeqeq", "no-cond-assign", "no-console", "no-constant-binary-expression",
  "no-constant-condition", "no-dupe-else-if", "no-empty", "no-eval", "no-fallthrough", "no-implied-eval",
  "no-loss-of-precision", "no-new-func", "no-script-url", "no-self-compare", "no-shadow", "no-throw-literal",
  "no-unreachable", "no-unsafe-finally", "no-unsafe-optional-chaining", "no-unused-vars", "no-useless-assignment",
  "no-useless-escape", "no-var", "prefer-const", "use-isnan",
];

export default [
  { ignores: ["assets/vendor/"] },
  {
    files: ["**/*.js"],
    languageOptions: { ecmaVersion: 2023, sourceType: "module" },
    rules: {
      ...Object.fromEntries(errors.map((rule) => [rule, "error"])),
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({
          property,
          message: "Users' text must stay text: use make or textContent.",
        })),
      ],
    },
  },
];
