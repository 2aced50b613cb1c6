// The page sits at the app's root, wherever that is mounted.
const ROOT = location.pathname.replace(/\/$/, "");
const RETRY_MS = 1500;
/** A browser has six connections to one server, for all its windows. The rest are for calls. */
const STREAM_LOCKS = ["stream-1", "stream-2", "stream-3"];
/** A stream with no lock is closed after this pause in its events, and opened again for the news. */
const LULL_MS = 80;
const REOPEN_MS = 1000;

/** An answer that is not a success. Anything else that `call` throws means that none came. */
export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** Calls the API, with a JSON body if there is one. */
export async function call<Answer = unknown>(
  method: string,
  path: string,
  body?: object,
  { signal, key }: { signal?: AbortSignal; key?: string } = {},
): Promise<Answer> {
  const headers = body && {
    "Content-Type": "application/json",
    ...(key && { "Idempotency-Key": key }),
  };
  const response = await fetch(ROOT + path, {
    method,
    headers,
    body: JSON.stringify(body),
    signal,
  });
  const answer = await response.json();
  if (!response.ok) throw new ApiError(response.status, answer.error);
  return answer;
}

/** Follows server-sent events until the returned function is called. */
export function follow<Data>(
  path: () => string,
  types: readonly string[],
  onData: (data: Data) => void,
  onLoss?: () => void,
): () => void {
  let source: EventSource | undefined;
  let timer: number | undefined;
  let release: (() => void) | undefined;
  let isStopped = false;

  const close = (): void => {
    source?.close();
    release?.();
    clearTimeout(timer);
  };
  const reopenIn = (ms: number): void => {
    close();
    timer = window.setTimeout(() => void open(), ms);
  };
  const open = async (): Promise<void> => {
    release = await takeStreamLock();
    if (isStopped) return close();
    source = new EventSource(ROOT + path());
    for (const type of types) {
      source.addEventListener(type, (event) => {
        clearTimeout(timer);
        if (!release) timer = window.setTimeout(() => reopenIn(REOPEN_MS), LULL_MS);
        onData(JSON.parse(event.data));
      });
    }
    source.onerror = (event) => {
      // The server has an event named "error" too.
      if (event instanceof MessageEvent) return;
      // EventSource gives up for good on some failures, such as a proxy's 502.
      reopenIn(RETRY_MS);
      onLoss?.();
    };
  };
  void open();
  return () => {
    isStopped = true;
    close();
  };
}

/** Gives the function that lets go, or undefined if other streams have them all. */
async function takeStreamLock(): Promise<(() => void) | undefined> {
  // A page that is served without TLS, from another machine, has no locks.
  if (!navigator.locks) return () => {};
  for (const name of STREAM_LOCKS) {
    const release = await new Promise<(() => void) | undefined>((resolve) => {
      void navigator.locks.request(name, { ifAvailable: true }, (lock) =>
        lock ? new Promise<void>((done) => resolve(done)) : resolve(undefined),
      );
    });
    if (release) return release;
  }
  return undefined;
}

/** What to tell the user about a failed call. */
export function explain(error: unknown): string {
  return error instanceof ApiError ? error.message : "The server did not answer. Try again.";
}
