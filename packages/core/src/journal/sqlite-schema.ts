// The journal's tables, and how each format becomes the next.

export const IS_LISTED = "info ->> 'isUnlisted' IS NULL";
export const LIVE = "info ->> 'state' != 'destroyed'";

// `abridged` comes before `event`, because SQLite walks through a row to reach a column.
export const SCHEMA = `
  CREATE TABLE sessions (id TEXT PRIMARY KEY, parent TEXT, updated INTEGER, info TEXT);
  CREATE INDEX sessions_by_parent ON sessions (parent);
  CREATE INDEX sessions_standing ON sessions (id) WHERE ${LIVE};
  CREATE TABLE turns (
    id TEXT PRIMARY KEY, session TEXT, ended INTEGER, key TEXT, digest TEXT, info TEXT
  );
  CREATE INDEX turns_by_session ON turns (session);
  CREATE INDEX turns_unfinished ON turns (ended) WHERE ended IS NULL;
  CREATE UNIQUE INDEX turns_by_key ON turns (key) WHERE key IS NOT NULL;
  CREATE TABLE events (
    cursor INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, turn TEXT, abridged TEXT, event TEXT
  );
  CREATE INDEX events_by_session ON events (session);
  CREATE INDEX events_by_turn ON events (turn);
`;

export const CWD = "info ->> '$.settings.cwd'";

/** Format 2 also keeps runs, what they changed, and long texts in files. It has several writers. */
export const MIGRATIONS = [
  `
  ALTER TABLE sessions ADD COLUMN writer TEXT;
  CREATE INDEX sessions_listed ON sessions (id) WHERE ${IS_LISTED};
  CREATE INDEX sessions_by_time ON sessions (updated) WHERE parent IS NULL;
  CREATE INDEX sessions_by_folder ON sessions (${CWD}, updated) WHERE parent IS NULL;
  CREATE TABLE changes (id TEXT PRIMARY KEY, session TEXT, root TEXT, undone INTEGER, info TEXT);
  CREATE INDEX changes_by_session ON changes (session);
  CREATE INDEX changes_by_root ON changes (root)
`,
];

export const TABLES = ["sessions", "turns", "events"];

export const SUBTREE = `
  WITH RECURSIVE subtree (id) AS (
    SELECT ? UNION ALL SELECT sessions.id FROM sessions JOIN subtree ON parent = subtree.id
  ) SELECT id FROM subtree`;
