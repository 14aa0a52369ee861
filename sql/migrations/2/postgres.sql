-- Takes the Nacron ledger from schema version 1 to 2, on PostgreSQL. Executors of version 1 may go on running.
-- No table is rewritten. Run it as the tables' owner. Safe to run again.

ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS stored_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS list_key TEXT NOT NULL DEFAULT '';
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS retention BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nacron_task ADD COLUMN IF NOT EXISTS pruned_before BIGINT NOT NULL DEFAULT 0;

INSERT INTO nacron_schema (version, compatible) VALUES (2, 1) ON CONFLICT DO NOTHING;
