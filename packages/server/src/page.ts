import { hash } from "node:crypto";

import type { MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";

import { bundlePage } from "./bundle-page.ts";
import { checkHost, checkToken, keepToken, prefixOf, setSafeHeaders } from "./guards.ts";
import type { HttpSettings } from "./options.ts";

interface Page {
  readonly html: string;
  readonly policy: string;
}

let page: Promise<Page> | undefined;

/** Serves the page at the app's root, with or without a slash, and passes on every other path. */
export function servePage(settings: HttpSettings): MiddlewareHandler {
  return async (c, next) => {
    if (c.req.path.replace(/\/$/, "") !== prefixOf(c)) return next();
    setSafeHeaders(c);
    try {
      checkHost(c, settings);
      if (keepToken(c, settings)) return c.redirect(c.req.path, 303);
      checkToken(c, settings);
    } catch (error) {
      // A person reads this one, in a browser.
      if (error instanceof HTTPException) {
        const advice =
          error.status === 401
            ? "This is the Stitchwork lab. Open the link that `stitchwork lab` printed, which holds its token."
            : error.message;
        return c.text(advice, error.status);
      }
      throw error;
    }
    if (c.req.method !== "GET" && c.req.method !== "HEAD") {
      return c.json({ error: "Use GET." }, 405, { Allow: "GET" });
    }
    const { html, policy } = await (page ??= assemble());
    return c.html(html, 200, { "Content-Security-Policy": policy });
  };
}

async function assemble(): Promise<Page> {
  const { script, style } = await bundlePage();
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Stitchwork lab</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<body>
<noscript>The lab needs JavaScript.</noscript>
<script type="module">${script}</script>
`;
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${hash("sha256", script, "base64")}'`,
    `style-src 'sha256-${hash("sha256", style, "base64")}'`,
    "img-src data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ];
  return { html, policy: policy.join("; ") };
}
