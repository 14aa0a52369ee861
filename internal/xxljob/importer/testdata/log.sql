-- The further tables that a cutover reads, with defaults that keep the tests' rows short.
CREATE TABLE xxl_job_log (
  id bigint PRIMARY KEY AUTO_INCREMENT, job_id int NOT NULL, executor_address varchar(255), executor_param text,
  executor_sharding_param varchar(20), executor_fail_retry_count int NOT NULL DEFAULT 0,
  trigger_time datetime, trigger_code int NOT NULL DEFAULT 200, trigger_msg text,
  handle_time datetime, handle_code int NOT NULL DEFAULT 0, alarm_status tinyint NOT NULL DEFAULT 0,
  KEY (trigger_time)
);
CREATE TABLE xxl_job_registry (
  id int PRIMARY KEY AUTO_INCREMENT, registry_group varchar(50) NOT NULL, registry_key varchar(255) NOT NULL,
  registry_value varchar(255) NOT NULL, update_time datetime
);
