-- Takes the Nacron ledger from schema version 1 to 2, on SQLite. Executors of version 1 may go on running.
-- If it was interrupted, run it again and pass over "duplicate column name".

ALTER TABLE nacron_task ADD COLUMN stored_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN list_key TEXT NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN retention INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN pruned_before INTEGER NOT NULL DEFAULT 0;

INSERT OR IGNORE INTO nacron_schema (version, compatible) VALUES (2, 1);
