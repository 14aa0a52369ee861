-- Takes the Nacron ledger from schema version 1 to 2, on SQLite. Executors of version 1 may go on running.
-- If it was interrupted, run it again and pass over "duplicate column name".

ALTER TABLE nacron_task ADD COLUMN stored_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN list_key TEXT NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN retention INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN pruned_before INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN entry_of TEXT NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN entry TEXT NULL;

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

INSERT OR IGNORE INTO nacron_schema (version, compatible) VALUES (2, 1);
