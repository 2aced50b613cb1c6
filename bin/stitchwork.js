#!/usr/bin/env node
// This is CommonJS, since the loader of ES modules would add a tenth to every command.
const [major, minor] = process.versions.node.split(".").map(Number);

if (major < 22 || (major === 22 && minor < 18)) {
  console.error(
    `stitchwork needs Node.js 22.18 or later, but ${process.execPath} is ${process.versions.node}. Install a newer one from https://nodejs.org.`,
  );
  process.exit(1);
}

const folder = require("node:path").join(__dirname, "../dist/cli");
if (!require("node:fs").existsSync(folder)) {
  console.error("This clone is not built yet. Use `npm start -s -- demo`, which builds it first.");
  process.exit(1);
}
require(`${folder}/start.js`).start(folder);
