-- The Nacron ledger for PostgreSQL, schema version 2. Safe to run again.
-- It leaves tables of an earlier version as they are: "nacron schema postgres --from 1" prints what upgrades those.
--
-- Run it in the UTF8 database that holds the business tables: a run's outcome commits with the business transaction.
-- The tables go into the first schema of the search_path, and the executor finds them on its own search_path.
-- The executor's role needs USAGE on that schema, and SELECT, INSERT, UPDATE and DELETE on these tables. Give every
-- executor of a service the same role, so that one can end the connection of another that froze.
--
-- Instants are milliseconds since the Unix epoch, by the database's clock. IDs have the collation "C", so that they
-- compare as bytes. TEXT holds neither NUL nor invalid UTF-8: the executor stores each such byte as U+FFFD and two
-- hexadecimal digits, and likewise the three bytes of U+FFFD itself.

-- One row a run, or a stretch of skipped runs. Insert-only. Its primary key is what makes a run commit once.
CREATE TABLE IF NOT EXISTS nacron_batch (
  env          TEXT COLLATE "C" NOT NULL,
  trigger_time BIGINT           NOT NULL,
  task_id      TEXT COLLATE "C" NOT NULL,
  part         TEXT COLLATE "C" NOT NULL, -- empty for a scheduled run
  shard        INT              NOT NULL,
  shard_total  INT              NOT NULL,
  batch_id     TEXT COLLATE "C" NOT NULL,
  through_time BIGINT           NOT NULL, -- the last instant of a stretch; otherwise trigger_time
  outcome      TEXT             NOT NULL, -- succeeded, failed, skipped or cancelled
  reason       TEXT             NOT NULL,
  error        TEXT             NOT NULL,
  result       TEXT             NOT NULL, -- JSON that the handler left for the run's children, or empty
  attempt      INT              NOT NULL, -- the attempt that ended the run, or 0
  finished_at  BIGINT           NOT NULL,
  PRIMARY KEY (env, trigger_time, task_id, part, shard)
);

CREATE INDEX IF NOT EXISTS nacron_batch_by_task ON nacron_batch (env, task_id, part, trigger_time);

-- One row an attempt, committed before its handler starts.
CREATE TABLE IF NOT EXISTS nacron_attempt (
  env          TEXT COLLATE "C" NOT NULL,
  trigger_time BIGINT           NOT NULL,
  task_id      TEXT COLLATE "C" NOT NULL,
  part         TEXT COLLATE "C" NOT NULL,
  shard        INT              NOT NULL,
  attempt      INT              NOT NULL,
  shard_total  INT              NOT NULL,
  batch_id     TEXT COLLATE "C" NOT NULL,
  executor_id  TEXT COLLATE "C" NOT NULL,
  instance     TEXT             NOT NULL,
  caller       TEXT             NOT NULL,
  followed     BOOLEAN          NOT NULL, -- a dispatcher follows the run until it has an outcome
  started_at   BIGINT           NOT NULL,
  failure      TEXT             NOT NULL, -- empty while it runs, and if nacron_batch names it as the one that succeeded
  failed_at    BIGINT           NOT NULL,
  retry_at     BIGINT           NOT NULL,
  error        TEXT             NOT NULL,
  PRIMARY KEY (env, trigger_time, task_id, part, shard, attempt)
);

CREATE INDEX IF NOT EXISTS nacron_attempt_by_task ON nacron_attempt (env, task_id, part, trigger_time);

-- One row an attempt whose handler has logged something. It is rewritten while the handler runs, and so is not part of
-- the attempt's row: a change to that would fail a step whose transaction reads from a snapshot.
CREATE TABLE IF NOT EXISTS nacron_log (
  env          TEXT COLLATE "C" NOT NULL,
  trigger_time BIGINT           NOT NULL,
  task_id      TEXT COLLATE "C" NOT NULL,
  part         TEXT COLLATE "C" NOT NULL,
  shard        INT              NOT NULL,
  attempt      INT              NOT NULL,
  log          TEXT             NOT NULL,
  PRIMARY KEY (env, trigger_time, task_id, part, shard, attempt)
);

-- One row a committed step of a long run. A key of "witness:" and 26 more characters is no step: it shows that a
-- transaction of the handler has committed, wholly or in part. See docs/internals/ledger.md.
CREATE TABLE IF NOT EXISTS nacron_step (
  env          TEXT COLLATE "C" NOT NULL,
  trigger_time BIGINT           NOT NULL,
  task_id      TEXT COLLATE "C" NOT NULL,
  part         TEXT COLLATE "C" NOT NULL,
  shard        INT              NOT NULL,
  step         TEXT COLLATE "C" NOT NULL,
  attempt      INT              NOT NULL,
  finished_at  BIGINT           NOT NULL,
  PRIMARY KEY (env, trigger_time, task_id, part, shard, step)
);

-- One row a task. Every write about a task, but for a handler's own transaction, is made under this row's lock.
CREATE TABLE IF NOT EXISTS nacron_task (
  env             TEXT COLLATE "C" NOT NULL,
  task_id         TEXT COLLATE "C" NOT NULL,
  revision        BIGINT           NOT NULL DEFAULT 0,
  source          TEXT COLLATE "C" NOT NULL DEFAULT '', -- which list and service schedule it; empty if none does
  definition      TEXT             NOT NULL DEFAULT '',
  confirmed_at    BIGINT           NOT NULL DEFAULT 0,
  periods         TEXT             NULL,                -- JSON: which schedule has been in force since when
  settled         BIGINT           NOT NULL DEFAULT 0,  -- every run up to here has an outcome
  reached         BIGINT           NOT NULL DEFAULT 0,  -- no run up to here is a misfire any more
  latest          BIGINT           NOT NULL DEFAULT 0,  -- no scheduled run after this has a row
  skipped_through BIGINT           NOT NULL DEFAULT 0,  -- no stretch of skipped runs ends after this
  holder_time     BIGINT           NOT NULL DEFAULT 0,  -- the run started last; it holds the task until its outcome
  holder_part     TEXT COLLATE "C" NOT NULL DEFAULT '',
  next_time       BIGINT           NOT NULL DEFAULT 0,  -- the one instant of a fixed-delay schedule
  ended_at        BIGINT           NOT NULL DEFAULT 0,  -- when the run at the instant before it had its outcome
  trouble         TEXT             NULL,                -- JSON: its latest failed run and its latest slow one
  stored_at       BIGINT           NOT NULL DEFAULT 0,  -- when Nacos stored the version of the list that the definition is from
  list_key        TEXT             NOT NULL DEFAULT '', -- names that list; a "-" after it says that the list no longer has the task
  retention       BIGINT           NOT NULL DEFAULT 0,  -- of the executor that wrote the task last, in milliseconds
  pruned_before   BIGINT           NOT NULL DEFAULT 0,  -- as in nacron_env, for a task with a shorter retention than others
  entry_of        TEXT             NOT NULL DEFAULT '', -- the definition that entry is from; timers fire only while the two agree
  entry           TEXT             NULL,                -- JSON: what executors need to fire the task's timers, or who has a limit's places
  PRIMARY KEY (env, task_id)
);

-- One row a task whose trouble is to be reported, so that nobody has to search nacron_task.
CREATE TABLE IF NOT EXISTS nacron_trouble (
  env          TEXT COLLATE "C" NOT NULL,
  task_id      TEXT COLLATE "C" NOT NULL,
  listed_until BIGINT           NOT NULL, -- when it ended; while it lasts, 10^15 plus the time of its latest run
  PRIMARY KEY (env, task_id)
);

CREATE INDEX IF NOT EXISTS nacron_trouble_by_time ON nacron_trouble (env, listed_until);

-- One row a run outside the schedule: a child's, or one that somebody asked for. Insert-only.
CREATE TABLE IF NOT EXISTS nacron_request (
  env          TEXT COLLATE "C" NOT NULL,
  task_id      TEXT COLLATE "C" NOT NULL,
  part         TEXT COLLATE "C" NOT NULL,
  trigger_time BIGINT           NOT NULL,
  since        BIGINT           NOT NULL, -- when it was asked for, or its parent finished
  params       TEXT             NOT NULL, -- JSON; empty for the task's own
  parent       TEXT             NOT NULL, -- JSON: the parent's batch ID and results, or null
  retries      TEXT COLLATE "C" NOT NULL, -- the batch ID of the run whose unfinished work it takes up, or empty
  shard_total  INT              NOT NULL DEFAULT 0, -- that run's, if it had started
  PRIMARY KEY (env, task_id, part)
);

CREATE INDEX IF NOT EXISTS nacron_request_by_time ON nacron_request (env, trigger_time);
CREATE INDEX IF NOT EXISTS nacron_request_by_task ON nacron_request (env, task_id, trigger_time, part);

-- What dispatchers have yet to see to, besides the schedule. A row goes when that is done.
CREATE TABLE IF NOT EXISTS nacron_pending (
  env          TEXT COLLATE "C" NOT NULL,
  task_id      TEXT COLLATE "C" NOT NULL,
  child        TEXT COLLATE "C" NOT NULL, -- empty: run this request. Otherwise request this child if the run succeeds
  trigger_time BIGINT           NOT NULL,
  part         TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (env, task_id, child, trigger_time, part)
);

-- One row a timer, until it has succeeded or is cancelled. The caller's transaction writes the columns up to due, and
-- executors those from state on. See docs/internals/timers.md.
CREATE TABLE IF NOT EXISTS nacron_timer (
  env         TEXT COLLATE "C" NOT NULL,
  task_id     TEXT COLLATE "C" NOT NULL,
  timer_key   TEXT COLLATE "C" NOT NULL,
  part        TEXT COLLATE "C" NOT NULL, -- new at each setting; empty if it was cancelled after it had started
  at_time     BIGINT           NOT NULL,
  params      TEXT             NOT NULL, -- JSON; empty for the task's own
  trace       TEXT             NOT NULL, -- the traceparent of the request that set it, or empty
  state       TEXT COLLATE "C" NOT NULL, -- waiting, running, changed or failed
  due         BIGINT           NOT NULL, -- when its next attempt may start, or when it failed
  run_part    TEXT COLLATE "C" NOT NULL DEFAULT '', -- with run_time, the key of the run that has started for this row
  run_time    BIGINT           NOT NULL DEFAULT 0,
  executor_id TEXT COLLATE "C" NOT NULL DEFAULT '', -- of that run's last attempt
  without_tx  BOOLEAN          NOT NULL DEFAULT FALSE,
  error       TEXT             NOT NULL DEFAULT '', -- why it failed, which outlasts the run's records
  PRIMARY KEY (env, task_id, timer_key)
);

-- Every row meets the condition. It keeps the planner from taking this index to look a key up.
CREATE INDEX IF NOT EXISTS nacron_timer_by_due ON nacron_timer (env, state, task_id, due, timer_key) WHERE state <> '';

-- One row for each thing that somebody did to a task. Insert-only.
CREATE TABLE IF NOT EXISTS nacron_note (
  env       TEXT COLLATE "C" NOT NULL,
  task_id   TEXT COLLATE "C" NOT NULL,
  note_key  TEXT COLLATE "C" NOT NULL,
  noted_at  BIGINT           NOT NULL,
  user_name TEXT             NOT NULL,
  action    TEXT             NOT NULL,
  batch_id  TEXT COLLATE "C" NOT NULL,
  detail    TEXT             NOT NULL,
  PRIMARY KEY (env, task_id, note_key)
);

CREATE INDEX IF NOT EXISTS nacron_note_by_task ON nacron_note (env, task_id, noted_at);
CREATE INDEX IF NOT EXISTS nacron_note_by_time ON nacron_note (env, noted_at);

-- One row an executor process. The attempts of one whose lease has run out are taken over.
CREATE TABLE IF NOT EXISTS nacron_executor (
  env         TEXT COLLATE "C" NOT NULL,
  executor_id TEXT COLLATE "C" NOT NULL,
  instance    TEXT             NOT NULL,
  lease_until BIGINT           NOT NULL,
  PRIMARY KEY (env, executor_id)
);

-- One row an environment. Batch IDs from before pruned_before are refused.
CREATE TABLE IF NOT EXISTS nacron_env (
  env           TEXT COLLATE "C" NOT NULL,
  pruned_before BIGINT           NOT NULL DEFAULT 0,
  PRIMARY KEY (env)
);

-- One row a schema version that was applied. A release built for version "compatible" or later may use the ledger.
CREATE TABLE IF NOT EXISTS nacron_schema (
  version    INT NOT NULL,
  compatible INT NOT NULL,
  PRIMARY KEY (version)
);

INSERT INTO nacron_schema (version, compatible) SELECT 2, 1 WHERE NOT EXISTS (SELECT 1 FROM nacron_schema) ON CONFLICT DO NOTHING;
