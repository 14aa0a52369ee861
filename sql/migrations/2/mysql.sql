-- Takes the Nacron ledger from schema version 1 to 2, on MySQL and MariaDB. Executors of version 1 may go on running.
-- No table is copied. If it was interrupted, run it again and pass over "Duplicate column name".

ALTER TABLE nacron_task ADD COLUMN stored_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN list_key VARBINARY(32) NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN retention BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN pruned_before BIGINT NOT NULL DEFAULT 0;

INSERT IGNORE INTO nacron_schema (version, compatible) VALUES (2, 1);
