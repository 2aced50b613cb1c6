import { expect, test } from "vitest";

import { parseBacklog } from "./backlog.ts";

test.each([
  ["- [ ] a\n- [x] b\n* [ ] c\n\n1. [ ] d\n2. [X] e", ["a", "c", "d"]],
  ["\uFEFF- [ ] a\r\n\r\n- [ ] b\r\n  more\r\n", ["a", "b\nmore"]],
  ["# Tonight\n\nSome words.\n\n- [ ] a\n  - detail\n- a note", ["a\n- detail"]],
  ["- [ ] a\n  - [ ] b\n    - [ ] c\n  - [x] d\n- [x] e\n  - [ ] f", ["a", "b", "c", "f"]],
  ["```\n- [ ] sample\n```\n<!--\n- [ ] later\n-->\n\n- [ ] a", ["a"]],
  ["- a\n  - detail\n- b", ["a\n- detail", "b"]],
  ["- [x] a\n- a note", []],
  ["- [ ] a\n- [ ]b\n- [] c\n-[ ] d\n-\xa0[\xa0]\xa0e", ["a", "b", "c", "d", "e"]],
  ["- [x]a\n- [-] b\n- [✓] c\n- [ x ] d", []],
  ["- [x](url) a\n- [1] b", ["[x](url) a", "[1] b"]],
  ["- [ ] a\n  ```\n  - []\n  ```", ["a\n```\n- []\n```"]],
  ["- [ ]\n- [ ] \n", []],
])("%j holds %j", async (markdown, prompts) => {
  expect(await parseBacklog(markdown)).toEqual(prompts);
});
