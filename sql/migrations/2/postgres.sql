-- Takes the Nacron ledger from schema version 1 to 2, on PostgreSQL. Executors of version 1 may go on running.
-- No table is rewritten. Run it as the tables' owner. Safe to run again.

ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS stored_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS list_key TEXT NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS retention BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS pruned_before BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS entry_of TEXT NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS entry TEXT NULL;

-- The new table goes beside nacron_task, and whoever may use that may use it too.
DO $$
DECLARE
  granted record;
BEGIN
  PERFORM set_config('search_path', relnamespace::regnamespace::text, true) FROM pg_class WHERE oid = 'nacron_task'::regclass;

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
  CREATE INDEX IF NOT EXISTS nacron_timer_by_due ON nacron_timer (env, state, task_id, due, timer_key) WHERE state <> '';

  FOR granted IN
    SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role_name
    FROM pg_class, aclexplode(COALESCE(relacl, acldefault('r', relowner)))
    WHERE oid = 'nacron_task'::regclass AND privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
  LOOP
    EXECUTE format('GRANT %s ON nacron_timer TO %s', granted.privilege_type, granted.role_name);
  END LOOP;
END $$;

INSERT INTO nacron_schema (version, compatible) VALUES (2, 1) ON CONFLICT DO NOTHING;
