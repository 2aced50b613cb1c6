import type { Host } from "@stitchwork/core/adapter";

import { hasTable, inDatabase } from "../records.ts";

/** No token is selected. `opencode auth list` would start a server to say the same. */
const CREDENTIALS = `
  SELECT id, integration_id AS name, value ->> 'type' AS type, active FROM credential
  WHERE integration_id IS NOT NULL ORDER BY id`;

interface Credential {
  readonly id: string;
  /** Its provider. */
  readonly name: string;
  readonly type: string;
  readonly active: number | null;
}

/** OpenCode 2's logins, which are in its database. */
export function storedCredentials(host: Host): Credential[] {
  try {
    const rows = inDatabase(host, (database) =>
      hasTable(database, "session_v2") ? database.prepare(CREDENTIALS).all() : [],
    );
    return (rows ?? []) as unknown as Credential[];
  } catch {
    // A database that is being made or is broken is for OpenCode to deal with. Billing stays unknown.
    return [];
  }
}
