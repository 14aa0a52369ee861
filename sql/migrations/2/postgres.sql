-- Takes the Nacron ledger from schema version 1 to 2, on PostgreSQL. Executors of version 1 may go on running.
-- No table is rewritten. Run it as the tables' owner. Safe to run again.

ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS stored_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS list_key TEXT NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS retention BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS pruned_before BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS entry_of TEXT NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS entry TEXT NULL;

CREATE TABLE IF NOT EXISTS nacron_timer (
  env         TEXT COLLATE "C" NOT NULL,
  task_id     TEXT COLLATE "C" NOT NULL,
  timer_key   TEXT COLLATE "C" NOT NULL,
  part        TEXT COLLATE "C" NOT NULL,
  at_time     BIGINT           NOT NULL,
  params      TEXT             NOT NULL,
  trace       TEXT             NOT NULL,
  state       TEXT COLLATE "C" NOT NULL,
  due         BIGINT           NOT NULL,
  run_part    TEXT COLLATE "C" NOT NULL DEFAULT '',
  run_time    BIGINT           NOT NULL DEFAULT 0,
  executor_id TEXT COLLATE "C" NOT NULL DEFAULT '',
  without_tx  BOOLEAN          NOT NULL DEFAULT FALSE,
  error       TEXT             NOT NULL DEFAULT '',
  PRIMARY KEY (env, task_id, timer_key)
);

-- Every row meets the condition. It keeps the planner from taking this index to look a key up.
CREATE INDEX IF NOT EXISTS nacron_timer_by_due ON nacron_timer (env, state, task_id, due) WHERE state <> '';

INSERT INTO nacron_schema (version, compatible) VALUES (2, 1) ON CONFLICT DO NOTHING;
