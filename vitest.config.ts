import { defineConfig } from "vitest/config";

const LAB_TESTS = "test/**/*.{slurm,sge,htcondor,site,stand-in}.test.ts";
const SLOW_TESTS = "test/**/*.slow.test.ts";
const PACKAGE_TESTS = "test/**/*.package.test.ts";
const BROWSER_TESTS = "test/**/*.browser.test.ts";
const shared = {
  // "batchpool" is the built package, loaded by Node as a user's would be.
  server: { deps: { external: [/\/dist\//] } },
  hookTimeout: 60_000,
};
// Node reads these certificates at each start, which can triple its starting time, and the tests start it thousands of
// times. Only the package's tests download anything.
const offline = { ...shared, env: { NODE_EXTRA_CA_CERTS: "" } };

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...offline,
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: [SLOW_TESTS, LAB_TESTS, PACKAGE_TESTS, BROWSER_TESTS],
          testTimeout: 60_000,
        },
      },
      { test: { ...offline, name: "slow", include: [SLOW_TESTS], testTimeout: 120_000 } },
      { test: { ...shared, name: "package", include: [PACKAGE_TESTS], testTimeout: 400_000 } },
      { test: { ...offline, name: "browser", include: [BROWSER_TESTS], testTimeout: 300_000 } },
      { test: { ...offline, name: "lab", include: [LAB_TESTS], testTimeout: 300_000 } },
    ],
    maxWorkers: 3,
  },
});
