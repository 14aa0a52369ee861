-- The Nacron ledger for SQLite, schema version 2. Safe to run again.
-- It leaves tables of an earlier version as they are: "nacron schema sqlite --from 1" prints what upgrades those.
-- The tables and columns are those of mysql.sql, which explains them.

CREATE TABLE IF NOT EXISTS nacron_batch (
  env          TEXT    NOT NULL,
  trigger_time INTEGER NOT NULL,
  task_id      TEXT    NOT NULL,
  part         TEXT    NOT NULL,
  shard        INTEGER NOT NULL,
  shard_total  INTEGER NOT NULL,
  batch_id     TEXT    NOT NULL,
  through_time INTEGER NOT NULL,
  outcome      TEXT    NOT NULL,
  reason       TEXT    NOT NULL,
  error        TEXT    NOT NULL,
  result       TEXT    NOT NULL,
  attempt      INTEGER NOT NULL,
  finished_at  INTEGER NOT NULL,
  PRIMARY KEY (env, trigger_time, task_id, part, shard)
);

CREATE INDEX IF NOT EXISTS nacron_batch_by_task ON nacron_batch (env, task_id, part, trigger_time);

CREATE TABLE IF NOT EXISTS nacron_attempt (
  env          TEXT    NOT NULL,
  trigger_time INTEGER NOT NULL,
  task_id      TEXT    NOT NULL,
  part         TEXT    NOT NULL,
  shard        INTEGER NOT NULL,
  attempt      INTEGER NOT NULL,
  shard_total  INTEGER NOT NULL,
  batch_id     TEXT    NOT NULL,
  executor_id  TEXT    NOT NULL,
  instance     TEXT    NOT NULL,
  caller       TEXT    NOT NULL,
  followed     INTEGER NOT NULL,
  started_at   INTEGER NOT NULL,
  failure      TEXT    NOT NULL,
  failed_at    INTEGER NOT NULL,
  retry_at     INTEGER NOT NULL,
  error        TEXT    NOT NULL,
  PRIMARY KEY (env, trigger_time, task_id, part, shard, attempt)
);

CREATE INDEX IF NOT EXISTS nacron_attempt_by_task ON nacron_attempt (env, task_id, part, trigger_time);

CREATE TABLE IF NOT EXISTS nacron_log (
  env          TEXT    NOT NULL,
  trigger_time INTEGER NOT NULL,
  task_id      TEXT    NOT NULL,
  part         TEXT    NOT NULL,
  shard        INTEGER NOT NULL,
  attempt      INTEGER NOT NULL,
  log          TEXT    NOT NULL,
  PRIMARY KEY (env, trigger_time, task_id, part, shard, attempt)
);

CREATE TABLE IF NOT EXISTS nacron_step (
  env          TEXT    NOT NULL,
  trigger_time INTEGER NOT NULL,
  task_id      TEXT    NOT NULL,
  part         TEXT    NOT NULL,
  shard        INTEGER NOT NULL,
  step         TEXT    NOT NULL,
  attempt      INTEGER NOT NULL,
  finished_at  INTEGER NOT NULL,
  PRIMARY KEY (env, trigger_time, task_id, part, shard, step)
);

CREATE TABLE IF NOT EXISTS nacron_task (
  env             TEXT    NOT NULL,
  task_id         TEXT    NOT NULL,
  revision        INTEGER NOT NULL DEFAULT 0,
  source          TEXT    NOT NULL DEFAULT '',
  definition      TEXT    NOT NULL DEFAULT '',
  confirmed_at    INTEGER NOT NULL DEFAULT 0,
  periods         TEXT    NULL,
  settled         INTEGER NOT NULL DEFAULT 0,
  reached         INTEGER NOT NULL DEFAULT 0,
  latest          INTEGER NOT NULL DEFAULT 0,
  skipped_through INTEGER NOT NULL DEFAULT 0,
  holder_time     INTEGER NOT NULL DEFAULT 0,
  holder_part     TEXT    NOT NULL DEFAULT '',
  next_time       INTEGER NOT NULL DEFAULT 0,
  ended_at        INTEGER NOT NULL DEFAULT 0,
  trouble         TEXT    NULL,
  stored_at       INTEGER NOT NULL DEFAULT 0,
  list_key        TEXT    NOT NULL DEFAULT '',
  retention       INTEGER NOT NULL DEFAULT 0,
  pruned_before   INTEGER NOT NULL DEFAULT 0,
  entry_of        TEXT    NOT NULL DEFAULT '',
  entry           TEXT    NULL,
  PRIMARY KEY (env, task_id)
);

CREATE TABLE IF NOT EXISTS nacron_trouble (
  env          TEXT    NOT NULL,
  task_id      TEXT    NOT NULL,
  listed_until INTEGER NOT NULL,
  PRIMARY KEY (env, task_id)
);

CREATE INDEX IF NOT EXISTS nacron_trouble_by_time ON nacron_trouble (env, listed_until);

CREATE TABLE IF NOT EXISTS nacron_request (
  env          TEXT    NOT NULL,
  task_id      TEXT    NOT NULL,
  part         TEXT    NOT NULL,
  trigger_time INTEGER NOT NULL,
  since        INTEGER NOT NULL,
  params       TEXT    NOT NULL,
  parent       TEXT    NOT NULL,
  retries      TEXT    NOT NULL,
  shard_total  INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (env, task_id, part)
);

CREATE INDEX IF NOT EXISTS nacron_request_by_time ON nacron_request (env, trigger_time);
CREATE INDEX IF NOT EXISTS nacron_request_by_task ON nacron_request (env, task_id, trigger_time, part);

CREATE TABLE IF NOT EXISTS nacron_pending (
  env          TEXT    NOT NULL,
  task_id      TEXT    NOT NULL,
  child        TEXT    NOT NULL,
  trigger_time INTEGER NOT NULL,
  part         TEXT    NOT NULL,
  PRIMARY KEY (env, task_id, child, trigger_time, part)
);

CREATE TABLE IF NOT EXISTS nacron_timer (
  env         TEXT    NOT NULL,
  task_id     TEXT    NOT NULL,
  timer_key   TEXT    NOT NULL,
  part        TEXT    NOT NULL,
  at_time     INTEGER NOT NULL,
  params      TEXT    NOT NULL,
  trace       TEXT    NOT NULL,
  state       TEXT    NOT NULL,
  due         INTEGER NOT NULL,
  run_part    TEXT    NOT NULL DEFAULT '',
  run_time    INTEGER NOT NULL DEFAULT 0,
  executor_id TEXT    NOT NULL DEFAULT '',
  without_tx  INTEGER NOT NULL DEFAULT FALSE,
  error       TEXT    NOT NULL DEFAULT '',
  PRIMARY KEY (env, task_id, timer_key)
);

CREATE INDEX IF NOT EXISTS nacron_timer_by_due ON nacron_timer (env, state, task_id, due, timer_key);

CREATE TABLE IF NOT EXISTS nacron_note (
  env       TEXT    NOT NULL,
  task_id   TEXT    NOT NULL,
  note_key  TEXT    NOT NULL,
  noted_at  INTEGER NOT NULL,
  user_name TEXT    NOT NULL,
  action    TEXT    NOT NULL,
  batch_id  TEXT    NOT NULL,
  detail    TEXT    NOT NULL,
  PRIMARY KEY (env, task_id, note_key)
);

CREATE INDEX IF NOT EXISTS nacron_note_by_task ON nacron_note (env, task_id, noted_at);
CREATE INDEX IF NOT EXISTS nacron_note_by_time ON nacron_note (env, noted_at);

CREATE TABLE IF NOT EXISTS nacron_executor (
  env         TEXT    NOT NULL,
  executor_id TEXT    NOT NULL,
  instance    TEXT    NOT NULL,
  lease_until INTEGER NOT NULL,
  PRIMARY KEY (env, executor_id)
);

CREATE TABLE IF NOT EXISTS nacron_env (
  env           TEXT    NOT NULL,
  pruned_before INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (env)
);

CREATE TABLE IF NOT EXISTS nacron_schema (
  version    INTEGER NOT NULL,
  compatible INTEGER NOT NULL,
  PRIMARY KEY (version)
);

INSERT OR IGNORE INTO nacron_schema (version, compatible) SELECT 2, 1 WHERE NOT EXISTS (SELECT 1 FROM nacron_schema);
