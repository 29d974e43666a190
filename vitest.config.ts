import { defineConfig } from "vitest/config";

const LAB_TESTS = "test/**/*.{slurm,sge,htcondor,site,stand-in}.test.ts";
const PACKAGE_TESTS = "test/**/*.package.test.ts";
const BROWSER_TESTS = "test/**/*.browser.test.ts";
const shared = {
  // "batchpool" is the built package, loaded by Node as a user's would be.
  server: { deps: { external: [/\/dist\//] } },
  hookTimeout: 60_000,
};

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...shared,
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: [LAB_TESTS, PACKAGE_TESTS, BROWSER_TESTS],
          testTimeout: 60_000,
        },
      },
      { test: { ...shared, name: "package", include: [PACKAGE_TESTS], testTimeout: 400_000 } },
      { test: { ...shared, name: "browser", include: [BROWSER_TESTS], testTimeout: 300_000 } },
      { test: { ...shared, name: "lab", include: [LAB_TESTS], testTimeout: 300_000 } },
    ],
    maxWorkers: 3,
  },
});
