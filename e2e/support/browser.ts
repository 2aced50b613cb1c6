// The browsers on PATH, kept off the network.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { type Browser, chromium, firefox } from "playwright-core";

export function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: find("CHROMIUM", ["chromium"]),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}

/** A stock Firefox, driven over WebDriver BiDi. */
export function launchFirefox(): Promise<Browser> {
  return firefox.launch({
    channel: "moz-firefox",
    executablePath: find("FIREFOX", ["firefox-esr", "firefox"]),
    // Its own services then resolve no name, and the lab is reached by address.
    firefoxUserPrefs: { "network.dns.disabled": true },
  });
}

function find(variable: string, names: readonly string[]): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env[variable] ?? candidates.find((each) => existsSync(each));
  if (!path) throw new Error(`Install ${names[0]}, or set ${variable} to a browser's path.`);
  return path;
}
