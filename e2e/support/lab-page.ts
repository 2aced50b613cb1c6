// A tab that fails its test on any console error.
import axe from "axe-core";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";

export interface TabOptions extends BrowserContextOptions {
  /** The browser itself logs each failed request, which a test may cause on purpose. */
  readonly expectedErrors?: RegExp;
}

export async function openTab(
  browser: Browser,
  link: string,
  options: TabOptions = {},
): Promise<Page> {
  const { expectedErrors, ...context } = options;
  const page = await browser.newPage(context);
  const errors: string[] = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => {
    if (message.type() === "error" && !expectedErrors?.test(message.text())) {
      errors.push(message.text());
    }
  });
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(link);
  await page.getByText("Live", { exact: true }).waitFor();
  return page;
}

export function button(scope: Page | Locator, name: string): Locator {
  return scope.getByRole("button", { name, exact: true });
}

/** Waits until a text is in sight. */
export function see(scope: Page | Locator, text: string | RegExp): Promise<void> {
  return scope.getByText(text).filter({ visible: true }).first().waitFor();
}

/** Checks the page as it stands, in light and in dark. */
export async function expectAccessible(page: Page): Promise<void> {
  await page.evaluate(axe.source);
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate<axe.AxeResults>("axe.run({ preload: false })");
    const serious = violations.filter(
      ({ impact }) => impact === "serious" || impact === "critical",
    );
    expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual(
      [],
    );
  }
}
