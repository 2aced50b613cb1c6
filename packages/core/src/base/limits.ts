/** The longest prompt, in characters. */
export const MAX_PROMPT_LENGTH = 10_000_000;
