import * as fc from "fast-check";
import { expect, test } from "vitest";

import { classifyFailure } from "./classify.ts";

const KINDS = {
  quota: [
    "403 Weekly allowance used up for this workspace",
    "Your account has hit its daily rate limit",
    "You have reached your Large limit",
    "402: no premium requests left this month",
    "error code: usageLimitExceeded",
    "Out of credits. They renew in 3 days.",
    "429 GenerateRequestsPerDayPerProject quota hit, retry in 20s",
    "Rate limit exceeded: free-models-per-day",
    "Session limit hit, resets in 30 seconds",
    "\u001B[31mUsage\n  limit reached\u001B[0m",
    "Key limit exceeded. Raise the cap in settings.",
    "Quota exceeded.",
    "You have hit the message limit of this free tier",
    "The team has reached the limits for this plan",
    "You have used up your included credits, which renew monthly",
    "已达到 5 小时的使用上限",
  ],
  rate_limit: [
    "Throttled by the server (this is not your usage limit)",
    "gave up after retries, last status: 429",
    "Quota exceeded for input tokens per minute",
    "You have exceeded your rate limit",
    "Model quota used up. It will reset after 12s.",
    "Resource has been exhausted (e.g. check quota).",
    "Request too large: limit 30000 tokens per min",
    "Too many concurrent requests",
    "status:429",
    "Calls are too frequent",
    "That would exceed your team's rate limit",
  ],
  overloaded: [
    "429 The chosen model is at capacity",
    "unexpected status 503",
    "server_is_overloaded",
    "Free tier capacity exceeded",
    "We see a high volume of requests",
    "We are under heavy load, try again later",
  ],
  billing: [
    "401 insufficient funds on this key",
    "HTTP 402",
    "The key is out of credit",
    "This model requires a paid subscription",
    "Account inactive and over quota: see billing",
    "Your balance is too low",
    "You have run out of credits",
    "Account suspended: an invoice is past due",
  ],
  auth: [
    "400 The API key is not valid",
    "You are not logged in",
    "status 401",
    "invalid x-api-key",
    "invalid_grant",
    "This role is not authorized to invoke the model",
    "You must provide an API key",
    "The token sent with this call has expired",
    "Access is suspended for your account",
    "That key does not have the permission for this model",
    "Session expired, sign in again",
    "IneligibleTierError",
  ],
  context: [
    "context_length_exceeded",
    "The tokens in the prompt are more than the model takes",
    "The request exceeds the model's context window",
    "prompt is too long: 210429 tokens",
    "You have exceeded your context limit",
  ],
  other: [
    "",
    "TypeError at main.js:429:12",
    "request id req-429-401 failed after 503 ms",
    "connect ECONNREFUSED 127.0.0.1:4290",
    "Unknown model. See https://example.com/rate-limits",
    "EDQUOT: disk quota exceeded, write",
    "Unexpected token < in JSON: invalid input",
    "Process memory limit exceeded",
    "EACCES: permission denied, open 'notes.txt'",
    "Reached the maximum number of turns",
    "You have exceeded your output token limit",
  ],
};

test.each(Object.entries(KINDS).flatMap(([kind, all]) => all.map((text) => [text, kind])))(
  "%j is %s",
  (text, kind) => expect(classifyFailure(text).kind).toBe(kind),
);

const resetOf = (text, now) => {
  const options = { now: Date.parse(now), timeZone: "America/New_York" };
  const { resetsAt } = classifyFailure(`Usage limit hit. ${text}`, options);
  return resetsAt && new Date(resetsAt).toISOString().replace(/(:00)?\.000Z/, "");
};

// Read on Wednesday 10 June 2026, at 08:00 in New York.
test.each([
  ["Resets 5pm", "2026-06-10T21:00"],
  ["Resets 12am", "2026-06-11T04:00"],
  ["Resets at 7:55 a.m.", "2026-06-10T12:00"],
  ["Resets at 7:00 AM", "2026-06-11T11:00"],
  ["Resets 9:15pm (Asia/Kathmandu)", "2026-06-10T15:30"],
  ["Resets 4pm (America/Argentina/Buenos_Aires)", "2026-06-10T19:00"],
  ["Resets 4pm (Etc/GMT+5)", "2026-06-10T21:00"],
  ["Resets 4pm (Nowhere/Land)", "2026-06-10T20:00"],
  ["Resets at 22:00 UTC+8", "2026-06-10T14:00"],
  ["Resets at midnight Pacific time", "2026-06-11T07:00"],
  ["Resets at 3 PM PDT", "2026-06-10T22:00"],
  ["Resets Mon 9am", "2026-06-15T13:00"],
  ["Try again tomorrow at 9:00", "2026-06-11T13:00"],
  ["Try again at Jun 12th, 2026 3:05 PM.", "2026-06-12T19:05"],
  ["Resets Jun 14, 9am (Europe/Oslo)", "2026-06-14T07:00"],
  ["Resets 18:20 on 2 Jul", "2026-07-02T22:20"],
  ["Resets on July 1", "2026-07-01T04:00"],
  ["Try again at 3 août 2026, 10:15", "2026-08-03T14:15"],
  ["Try again at 12.06.2026, 10:15", "2026-06-12T14:15"],
  ["Try again at 2026年6月12日 下午3:00", "2026-06-12T19:00"],
  ["Resets on 7/1/2026", "2026-07-01T04:00"],
  ["It will reset when your monthly cycle ends on 7/1/2026.", "2026-07-01T04:00"],
  ["Resets at 06-11 01:00:00 UTC", "2026-06-11T01:00"],
  ["Resets at 2026-06-11 09:00:00 +0800 CST", "2026-06-11T01:00"],
  ["Resets at 2026-06-11T09:00:00", "2026-06-11T13:00"],
  ["Blocked until Thu, 11 Jun 2026 03:00:00 GMT", "2026-06-11T03:00"],
  ["限额将在 2026-06-11 09:00:00 重置", "2026-06-11T13:00"],
  ['{\\"resetsAt\\":1781100000}', "2026-06-10T14:00"],
  ['"X-RateLimit-Reset":"1781100000000"', "2026-06-10T14:00"],
  ['{"resets_in_seconds":90}', "2026-06-10T12:01:30"],
  ["Retry-After: 7200", "2026-06-10T14:00"],
  ["Back soon, try again in 1 day, 2 hours and 3 minutes", "2026-06-11T14:03"],
  ["Try again in an hour", "2026-06-10T13:00"],
  ["Please wait 90 seconds", "2026-06-10T12:01:30"],
  ["Resets in 2hr 5min", "2026-06-10T14:05"],
  ["Resets in 01:30:00", "2026-06-10T13:30"],
  ["Retrying in 2s. The quota resets after 3h0m0s", "2026-06-10T15:00"],
  ["Limits reset every 5 hours", undefined],
  ["Logged 2026-06-10T11:00:00Z. Try again later", undefined],
  ["Try again later. Logged at 11:00", undefined],
])("%j", (text, expected) => expect(resetOf(text, "2026-06-10T12:00Z")).toBe(expected));

test.each([
  ["over a new year", "Resets Jan 2, 1am", "2026-12-30T12:00Z", "2027-01-02T06:00"],
  ["just after midnight", "Resets 11:58pm", "2026-06-10T04:01Z", "2026-06-10T04:01"],
  ["when clocks go forward", "Resets 9am", "2026-03-07T20:00Z", "2026-03-08T13:00"],
  ["in the skipped hour", "Resets 2:30am", "2026-03-08T05:00Z", "2026-03-08T07:30"],
  ["in the repeated hour", "Resets 1:30am", "2026-11-01T06:00Z", "2026-11-01T06:30"],
])("a reset %s", (_, text, now, expected) => expect(resetOf(text, now)).toBe(expected));

test("any text gets an answer, however long and repetitive", async () => {
  const pieces = fc.constantFrom(
    ..."reset |in |1|:|am |-|/|.|quota |your |hit |no |Jan |UTC|+|\\|(Asia/|a|A| |retry |context ".split(
      "|",
    ),
  );
  const text = fc.array(fc.oneof(pieces, pieces, fc.string({ unit: "binary" })), { maxLength: 12 });
  await fc.assert(
    fc.property(text, fc.constantFrom(1, 20_000), (parts, times) => {
      const { resetsAt = 0 } = classifyFailure(parts.join("").repeat(times));
      expect(Number.isFinite(resetsAt)).toBe(true);
    }),
    { numRuns: 300 },
  );
});

test("a stated wait beats a clock time with no zone, but not one that has a zone", () => {
  const options = { now: Date.parse("2026-09-11T16:00:00Z"), timeZone: "UTC" };
  const waitOf = (text) =>
    classifyFailure(`Usage limit reached. ${text}. Retry-After: 900`, options).resetsAt -
    options.now;
  expect([waitOf("Resets at 18:00"), waitOf("Resets at 18:00 (UTC)")]).toEqual([
    900_000, 7_200_000,
  ]);
});
