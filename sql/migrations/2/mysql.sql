-- Takes the Nacron ledger from schema version 1 to 2, on MySQL and MariaDB. Executors of version 1 may go on running.
-- No table is copied. If it was interrupted, run it again and pass over "Duplicate column name".

ALTER TABLE nacron_task ADD COLUMN stored_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN list_key VARBINARY(32) NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN retention BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN pruned_before BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN entry_of VARBINARY(64) NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN entry MEDIUMBLOB NULL;

CREATE TABLE IF NOT EXISTS nacron_timer (
  env         VARBINARY(64)  NOT NULL,
  task_id     VARBINARY(128) NOT NULL,
  timer_key   VARBINARY(200) NOT NULL,
  part        VARBINARY(64)  NOT NULL,
  at_time     BIGINT         NOT NULL,
  params      MEDIUMBLOB     NOT NULL,
  trace       VARBINARY(64)  NOT NULL,
  state       VARBINARY(8)   NOT NULL,
  due         BIGINT         NOT NULL,
  run_part    VARBINARY(64)  NOT NULL DEFAULT '',
  run_time    BIGINT         NOT NULL DEFAULT 0,
  executor_id VARBINARY(32)  NOT NULL DEFAULT '',
  without_tx  BOOLEAN        NOT NULL DEFAULT FALSE,
  error       VARBINARY(600) NOT NULL DEFAULT '',
  PRIMARY KEY (env, task_id, timer_key),
  KEY nacron_timer_by_due (env, state, task_id, due, timer_key)
) ENGINE = InnoDB;

INSERT IGNORE INTO nacron_schema (version, compatible) VALUES (2, 1);
