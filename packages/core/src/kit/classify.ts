import { traitsOf, type VendorFailureKind } from "../model/failure.ts";
import { findReset } from "./reset-time.ts";

/** Where and when a message was printed. */
export interface ClassifyOptions {
  /** Epoch milliseconds. The default is the present. */
  readonly now?: number;
  /** The IANA zone of clock times that name none. The default is this machine's. */
  readonly timeZone?: string;
}

/** What a failure message says. */
export interface Classification {
  readonly kind: VendorFailureKind;
  /** When the limit lifts, if the message says. */
  readonly resetsAt?: number;
}

/** Only this much of each end of a message is read, which bounds the time of every pattern. */
const END_LENGTH = 4000;
/** A "quota" that is back within this time is a throttle. */
const THROTTLE_MS = 120_000;

function anyOf(...patterns: RegExp[]): (text: string) => boolean {
  return (text) => patterns.some((pattern) => pattern.test(text));
}

/** Matches a status as a word of its own, not as part of an id, a count or a position in a file. */
function status(codes: string): RegExp {
  return new RegExp(
    `(?<![\\w./-]|\\.\\w{1,4}:|\\d[,:]|line )(?:${codes})(?![\\w/-]|[.,:]\\d| ?(?:ms|tokens))`,
  );
}

const saysContext = anyOf(
  /\b(prompt|input|conversation|messages?|request|payload|history) (is |was )?too (long|large|big)/,
  /context (window|length|limit|size).{0,40}(exceed|full|reached|overflow|too )/,
  /(exceed|ran out of|reached|longer than|larger than|fit).{0,50}context (window|length|limit|size)/,
  /maximum (context|prompt) length|context overflow|ran out of room|too many input tokens/,
  /tokens in (the )?(request|prompt|input).{0,20}(more than|exceed)/,
  /(input|prompt) (token|length).{0,40}exceed|exceeded model token limit|range of input length/,
  /(input|prompt|message) exceeds the maximum (length|size)|input too large/,
  /reduce the length of|(request )?entity too large|tokeni[sz]\w{0,5}:? too many tokens/,
);

const saysBilling = anyOf(
  /\b(balance|credits?|funds) (is |are |has been |have been )?(too low|depleted|empty|insufficient)/,
  /\b(insufficient|not enough|negative|low) (\w+ )?(balance|credits?|funds)/,
  /(requires?|needs?) more credits|can only afford|does(n't| not) have (any|enough) credits/,
  /(no|missing|invalid|add a|update your) (valid )?payment (method|details)/,
  /payment (has )?(failed|declined|overdue)|card was declined|past due|unpaid|arrear|overdue/,
  /billing (error|issue|problem|hard limit)|billing (account )?(is |has been )?(not |disabled|inactive|closed)/,
  /(credits|extra usage) (is |are )?required|no (active )?subscription/,
  /(\bnot have|n't have|requires?|needs?) an? (\w+ ){0,3}subscription/,
  /account.{0,60}\b(not active|inactive).{0,120}billing|used all (\w+ ){0,2}credits or/,
  /requires billing|enable billing to|(subscription|plan|trial) (has )?(expired|ended|lapsed)/,
  /(requires?|needs?) (\w+ )?(credits|extra usage)|draws? from (your )?(extra usage|usage credits)/,
  /余额不足|欠费/,
);

/** Credits come with some plans, so these mean billing only if nothing speaks of their return. */
const saysNoCredit = anyOf(
  /\b(out of|no|used all( of)?( your)?) (\w+ )?credits?\b|credits? (\w+ ){0,2}(exhausted|used up)/,
);

const saysShortPeriod = anyOf(
  /\bper[ -]?(min|minute|sec|second)\b|\b[io]?[rt]p[ms]\b|\/min\b|concurren/,
);

const saysLongPeriod = anyOf(
  /\b(hourly|daily|weekly|monthly|[rt]pd)\b|per[ -]?(day|week|month)|billing (cycle|period)/,
  /\b(\d{1,2}|five|seven)[ -]?(h|hour|day)s?\)? (\w+ ){0,2}(limit|quota|window|cap)/,
  /(for|this) (today|the day|the week|the month|week|month)\b/,
);

const saysQuota = anyOf(
  /\b(usage|spend|spending|session|plan|message|credit|free|trial|tier) (limit|caps?\b)/,
  /\b(hit|reached|exceeded|exhausted|used up|used all)( of)? (your|its|their) (?!.{0,20}rate)[^.]{0,50}(limit|quota|capacity|allowance|budget|usage|requests|credits)/,
  /\b(hit|reached|exceeded) the (?!.{0,20}rate)[^.]{0,30}limits? (of|for|on) (your|this|the) [^.]{0,20}(plan|tier|subscription|trial)/,
  /\b(quota|allowance|allocation)\b.{0,40}(exceed|exhaust|reached|used up|spent|deplet|reset|refresh)/,
  /\b((exceed|exhaust)\w{0,3}|reached|insufficient|out of|no|over|terminal) (\w+ ){0,3}(quota|allowance)/,
  /\bno (\w+ ){0,2}(usage|messages|requests) (left|remaining)/,
  /out of (\w+ ){0,4}(usage|messages|requests)|budget (has been )?(exceeded|exhausted)/,
  /(?<!rate )limit reached.{0,20}resets|usage (exceeded|exhausted|not included)/,
  /使用上限|利用上限|额度|配额|限额|사용 한도|l[ií]mite de uso|limite d'utilisation|nutzungslimit/,
);

const saysOverloaded = anyOf(
  /overload|\b(at|over|no|out of|insufficient) capacity|capacity (exhausted|exceeded|constraint)/,
  /(high|heavy|peak) (volume of )?(demand|load|traffic|requests)|(server|service|model|system)s? (is |are )?(too )?busy/,
  /(service|temporarily|currently) unavailable|负载|繁忙/,
);

const saysThrottled = anyOf(
  /rate[ -]?limit|too many (requests|tokens)|throttl|slow down|limiting requests/,
  /resource (has been )?exhausted|(requests|calls) (are )?too (quickly|fast|frequent)|频率|限流/,
  status("429"),
);

const saysAuth = anyOf(
  /(un|not )authori[sz]ed|unauthenticated|authenticat|\bauth (error|required|failed|method)|forbidden/,
  /\b(not|no longer) (logged|signed) in|\b(logged|signed) out|\/login\b|\b(log|sign)(ing)?[ -]?in (again|first|required|to)/,
  /(please|must|need to|run|failed to) .{0,30}\b(log|sign)[ -]?in\b/,
  /(invalid|incorrect|missing|expired|revoked|no|bad) ([\w-]+ )?((x-)?api[ -]?key|credential|grant\b)/,
  /(invalid|missing|expired|revoked) (access|auth|oauth|bearer|refresh) token|invalid token/,
  /(\bnot|n't|must|need to) (provide|supply|specify|set)d? (an?|your) ([\w-]+ )?api[ -]?key/,
  /\b(api[ -]?key|token|credentials?|login) ([\w-]+ ){0,6}(expired|revoked|invalid|not valid|missing|not set|leaked|not be refreshed)/,
  /(organi[sz]ation|account|api access|workspace).{0,30}(disabled|suspended|deactivated|paused|banned)/,
  /(disabled|suspended|banned) (in|for|on) (this|your) (account|organi[sz]ation)/,
  // A bare "permission denied" is more often about a file.
  /access denied exception|(caller|key|token) does not have (\w+ ){0,2}permission/,
  /only authori[sz]ed for|(location|country|region|territory) (is )?not supported|accept .{0,40}\bterms\b/,
  /(organi[sz]ation|account) does not have access|permission error|ineligible|not eligible/,
  status("401|403"),
);

const saysNetwork = anyOf(
  /\b(econn(refused|reset|aborted)|enotfound|eai again|etimedout|e(net|host)unreach)\b/,
  /fetch failed|socket hang up|error sending request|(cannot|unable to|could not) connect/,
  /\bconnection (error|failed|refused|reset|dropped|closed|lost)|network (error|is unreachable)/,
  /stream (disconnected|closed)|waiting for network|request timed out|(bad gateway|gateway time-?out)/,
);

const saysOneModel = anyOf(
  /\b(long|1 ?m|extended) context|fast mode|(this|that|selected|another|different) model|switch models/,
);

/** Limits of the task or the machine, and what a message says that it is not about. */
const BESIDE_THE_POINT = [
  /\b(disk|storage|memory|heap|size|time|turns?|step|retry|recursion|file|watch(ers?)?|output token|tool call) (limit|quota)/g,
  /(\bnot|n't|unrelated to) (your|an?|the) (\w+ ){0,2}(limit|quota)|check quota/g,
];

const saysSomeLimit = anyOf(/\blimits? (\w+ ){0,2}(reached|exceeded|exhausted|hit)\b/);
const hasBillingStatus = anyOf(/payment required/, status("402"));
const hasOverloadStatus = anyOf(status("503|529"));

/**
 * Reads a vendor's failure message. The wording counts before any HTTP status in it. Give it only
 * what came on a failure channel, never an answer or a tool's output.
 */
export function classifyFailure(message: string, options: ClassifyOptions = {}): Classification {
  const { now = Date.now(), timeZone } = options;
  const text = readable(message);
  const reset = findReset(text, now, timeZone);
  const kind = kindOf(wordsOf(text), reset === undefined ? undefined : reset - now);
  return traitsOf(kind).passes && reset !== undefined ? { kind, resetsAt: reset } : { kind };
}

/** Whether a failure message says that a model request never got through. */
export function isAboutNetwork(message: string): boolean {
  return saysNetwork(wordsOf(readable(message)));
}

/** Whether a need for credits is one model's, and leaves the plan's other models usable. */
export function isAboutOneModel(message: string): boolean {
  return saysOneModel(wordsOf(readable(message)));
}

function kindOf(words: string, wait: number | undefined): VendorFailureKind {
  const isLong = saysLongPeriod(words);
  if (saysShortPeriod(words) && !isLong && /limit|quota|exceed|too many/.test(words)) {
    return "rate_limit";
  }
  if (saysContext(words)) return "context";
  if (saysBilling(words)) return "billing";
  if (saysNoCredit(words)) return isLong || wait !== undefined ? "quota" : "billing";
  if (isLong && /limit|quota|allowance|\bcap\b/.test(words)) return "quota";
  if (saysQuota(words)) {
    // A plan's window can be seconds from its end, and it is the plan that is spent all the same.
    const isBrief = Math.abs(wait ?? Infinity) <= THROTTLE_MS && /quota|capacity/.test(words);
    return isBrief ? "rate_limit" : "quota";
  }
  if (saysOverloaded(words)) return "overloaded";
  if (saysThrottled(words)) return "rate_limit";
  if (saysSomeLimit(words)) return "quota";
  if (hasBillingStatus(words)) return "billing";
  if (hasOverloadStatus(words)) return "overloaded";
  return saysAuth(words) ? "auth" : "other";
}

/** One line, without colours, links or the escapes of nested JSON. */
function readable(message: string): string {
  const ends =
    message.length > 2 * END_LENGTH
      ? `${message.slice(0, END_LENGTH)} ${message.slice(-END_LENGTH)}`
      : message;
  return ends
    .replaceAll(/\p{Cc}\[[\d;]*m/gu, "")
    .normalize("NFKC")
    .replaceAll(/\\+[nrt]?/g, " ")
    .replaceAll(/https?:\/\/[^\s"')]+/g, " ")
    .replaceAll(/[‘’]/g, "'")
    .replaceAll(/[\s│]+/g, " ");
}

/** Spells codes such as `usageLimitExceeded` as words, and drops what is beside the point. */
function wordsOf(text: string): string {
  const words = text
    .replaceAll(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replaceAll("_", " ");
  return BESIDE_THE_POINT.reduce((rest, pattern) => rest.replaceAll(pattern, ""), words);
}
