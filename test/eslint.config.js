import { defineConfig, globalIgnores } from "eslint/config";
import tseslint from "typescript-eslint";

// The benchmark's peers are a package of their own.
export default defineConfig(globalIgnores(["bench"]), tseslint.configs.recommended, {
  files: ["**/*.ts"],
  extends: [tseslint.configs.recommendedTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
});
