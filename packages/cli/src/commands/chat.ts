import { StitchworkError } from "@stitchwork/core/base";
import { adoptLineage } from "@stitchwork/hub";

import { configFor, withGateway } from "../open-gateway.ts";
import { requestOf, type RunFlags } from "../run/request.ts";
import { attend, hasTerminal } from "../takeover/attend.ts";

/** `stitchwork chat` */
export default function chat(
  flags: RunFlags & { yes?: boolean },
  words: string[],
): Promise<number> {
  if (!hasTerminal()) {
    throw new StitchworkError(
      "INVALID_ARGUMENT",
      "chat needs a terminal. In a script, use `stitchwork run`.",
    );
  }
  adoptLineage();
  const divider = process.argv.indexOf("--");
  const args = divider < 0 ? [] : process.argv.slice(divider + 1);
  const prompt = words.slice(0, words.length - args.length).join(" ") || undefined;
  const { agent, prefer, exclude, cwd, model } = requestOf(flags);
  const later = { prefer, exclude, cwd, model: typeof model === "object" ? model : undefined };
  return withGateway(configFor(flags), (gateway) =>
    attend(gateway, { ...later, agent, model, prompt, args }, later, flags),
  );
}
