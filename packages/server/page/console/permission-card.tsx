import type { PermissionDecision, PermissionRequest, Question, ToolKind } from "@stitchwork/core";
import type { VNode } from "preact";

import { call } from "../api.ts";
import { formatDuration } from "../common/format.ts";
import { act, canChange, nameOf, now } from "../store.ts";
import { ActionDetail } from "./tool-call.tsx";

type Answer = (decision: PermissionDecision) => void;

const WISHES: Partial<Record<ToolKind, string>> = {
  read: "read a file",
  edit: "edit a file",
  delete: "delete a file",
  move: "move a file",
  execute: "run a command",
  fetch: "use the network",
};

/** An agent's request to act, or its question, with the ways to answer. */
export function PermissionCard({ request }: { request: PermissionRequest }): VNode {
  const { id, agent, kind, title, paths = [], diff, input, questions, expiresAt } = request;
  const answer: Answer = (decision) =>
    void act(() => call("POST", `/api/v1/permissions/${id}`, { decision }));
  // The second click of two would land on the next request, unread.
  const onClick =
    (decision: PermissionDecision) =>
    ({ detail }: MouseEvent): void => {
      if (detail < 2) answer(decision);
    };
  const wish = questions ? "has a question" : `asks to ${WISHES[kind] ?? "use a tool"}`;

  return (
    <div class="permission stack" role="group" aria-label={`${nameOf(agent)} ${wish}`}>
      <header>
        <strong>
          {nameOf(agent)} {wish}
        </strong>
        <span class="muted" role="timer">
          expires in {formatDuration(expiresAt - now.value)}
        </span>
      </header>
      {questions ? (
        <Questions questions={questions} answer={answer} />
      ) : (
        <>
          <pre class="subject">
            {[title, ...paths.filter((path) => !title.includes(path))].join("\n")}
          </pre>
          <ActionDetail diff={diff} input={input} />
          {canChange.value && (
            <div class="actions">
              <button type="button" class="primary" onClick={onClick("allow_once")}>
                Allow
              </button>
              <button type="button" onClick={onClick("allow_always")}>
                Always allow
              </button>
              <button type="button" onClick={onClick("reject_once")}>
                Deny
              </button>
            </div>
          )}
          {canChange.value && request.always && (
            <p class="muted">Always covers {request.always}, in this session.</p>
          )}
        </>
      )}
    </div>
  );
}

function Questions({ questions, answer }: { questions: Question[]; answer: Answer }): VNode {
  function onSubmit(event: SubmitEvent): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const answers = questions.map(({ multiple }, index) => {
      const given = (form.getAll(String(index)) as string[]).filter(Boolean);
      // The user's own words come last, and overrule a single choice.
      return multiple ? given : given.slice(-1);
    });
    answer({ answers });
  }

  return (
    <form class="stack" onSubmit={onSubmit}>
      {questions.map(({ question, options, descriptions, multiple }, index) => (
        <fieldset disabled={!canChange.value}>
          <legend>{question}</legend>
          {options.map((option, at) => (
            <label>
              {multiple ? (
                <input type="checkbox" name={String(index)} value={option} />
              ) : (
                <input type="radio" name={String(index)} value={option} />
              )}
              <span>
                {option} <span class="muted">{descriptions?.[at]}</span>
              </span>
            </label>
          ))}
          <input name={String(index)} aria-label="Your own answer" placeholder="Your own answer" />
        </fieldset>
      ))}
      {canChange.value && (
        <div class="actions">
          <button class="primary">Answer</button>
          <button type="button" onClick={() => answer("reject_once")}>
            Skip
          </button>
        </div>
      )}
    </form>
  );
}
