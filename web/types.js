// The API's answers, as far as the console reads them. Only the type checker loads this file.

/** @typedef {(parameters: URLSearchParams, signal: AbortSignal) => import("./dom.js").Child[]} Page */

/** @typedef {{name: string, error: string | null}} DatabaseEntry */

/** @typedef {{name: string, uptime_seconds: number, leaving: boolean, leases: string[]}} Instance */

/**
 * @typedef {object} DatabaseFigures Most are missing if the database failed.
 * @property {number | null} sample_age_seconds
 * @property {number} [intake]
 * @property {number | null} [intake_oldest_age_seconds]
 * @property {number} [unrouted]
 * @property {number} [half_unanswered]
 * @property {number | null} [transaction_oldest_age_seconds]
 * @property {Instance[]} [instances]
 * @property {string[]} [estimated]
 */
/** @typedef {DatabaseEntry & DatabaseFigures} DatabaseActivity */

/**
 * @typedef {object} RouteRow
 * @property {string} database
 * @property {string} route
 * @property {string} state
 * @property {number | null} rate
 * @property {number | null} backlog
 * @property {number | null} oldest_age_seconds
 * @property {number | null} retrying
 * @property {number | null} dead
 * @property {string | null} throttled_by
 * @property {string[]} estimated
 */
/** @typedef {{databases: DatabaseActivity[], routes: RouteRow[]}} Activity */

/**
 * @typedef {object} DeadGroup
 * @property {string} database
 * @property {string | null} route
 * @property {string} cause
 * @property {number} count
 * @property {number} holding_keys
 * @property {number} oldest_age_seconds
 * @property {number} newest_age_seconds
 * @property {string} until
 */
/** @typedef {{databases: DatabaseEntry[], causes: DeadGroup[]}} DeadSummary */

/**
 * @typedef {object} DeadLetter
 * @property {string} message_id
 * @property {string} topic
 * @property {string | null} msg_key
 * @property {number} age_seconds
 * @property {string | null} last_error
 */
/** @typedef {{databases: (DatabaseEntry & {next?: string | null})[], dead: DeadLetter[]}} DeadList */

/**
 * @typedef {object} Leg A message on one route.
 * @property {string | null} route
 * @property {"INIT" | "FAIL" | "SUCCESS" | "DEAD" | "DISCARDED"} status
 * @property {string} reason
 * @property {number} attempts
 * @property {{at: string, error: string}[]} errors
 * @property {string | null} next_attempt_at
 * @property {string | null} ended_at
 * @property {string | null} blocked_by
 */

/**
 * @typedef {object} Story
 * @property {string} database
 * @property {string} message_id
 * @property {string | null} topic
 * @property {string | null} msg_key
 * @property {string | null} idempotency_key
 * @property {string} created_at
 * @property {string | null} deliver_at
 * @property {string | null} kept_in
 * @property {boolean} erased
 * @property {Leg[]} routes
 */
/** @typedef {{databases: (DatabaseEntry & {more?: boolean})[], messages: Story[]}} Found */

/**
 * @typedef {object} HalfMessage
 * @property {string} database
 * @property {string} id
 * @property {string} topic
 * @property {string | null} msg_key
 * @property {string} state
 * @property {number} age_seconds
 * @property {string} check
 * @property {number} checks
 * @property {string | null} decided_by
 * @property {string | null} last_error
 */
/** @typedef {{databases: (DatabaseEntry & {next?: string | null})[], half: HalfMessage[]}} HalfList */

/**
 * @typedef {object} Transaction
 * @property {string} id
 * @property {string | null} reason
 * @property {string} name
 * @property {string} state
 * @property {boolean} finished
 * @property {string[]} participants
 * @property {number} age_seconds
 * @property {string | null} last_error
 */
/** @typedef {{databases: (DatabaseEntry & {unfinished?: number})[], transactions: Transaction[]}} TransactionList */

/** @typedef {"pass" | "warn" | "fail" | "not_checked"} Verdict */
/** @typedef {{line: number | null, group: string, title: string, status: Verdict}} Group */
/**
 * @typedef {object} Evidence
 * @property {string} check
 * @property {string | null} database
 * @property {string | null} route
 * @property {string | null} subject
 * @property {string} evidence
 * @property {string | null} fix
 */
/** @typedef {Group & Evidence} Finding */
/** @typedef {{counts: Record<Verdict, number>, groups: Group[], findings: Finding[]}} Checklist */

export {};
