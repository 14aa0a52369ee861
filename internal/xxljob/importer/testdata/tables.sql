-- The columns that the admins of 2.4 to 3.4 have, with defaults that keep the tests' rows short.
CREATE TABLE xxl_job_group (
  id int PRIMARY KEY, app_name varchar(64) NOT NULL, title varchar(64) NOT NULL DEFAULT '',
  address_type tinyint NOT NULL DEFAULT 0, address_list text, update_time datetime
);
CREATE TABLE xxl_job_info (
  id int PRIMARY KEY, job_group int NOT NULL DEFAULT 1, job_desc varchar(255) NOT NULL DEFAULT '',
  add_time datetime, update_time datetime, author varchar(64), alarm_email varchar(255),
  schedule_type varchar(50) NOT NULL DEFAULT 'NONE', schedule_conf varchar(128),
  misfire_strategy varchar(50) NOT NULL DEFAULT 'DO_NOTHING', executor_route_strategy varchar(50) DEFAULT 'FIRST',
  executor_handler varchar(255), executor_param text, executor_block_strategy varchar(50) DEFAULT 'SERIAL_EXECUTION',
  executor_timeout int NOT NULL DEFAULT 0, executor_fail_retry_count int NOT NULL DEFAULT 0,
  glue_type varchar(50) NOT NULL DEFAULT 'BEAN', glue_source mediumtext, glue_remark varchar(128), glue_updatetime datetime,
  child_jobid varchar(255), trigger_status tinyint NOT NULL DEFAULT 0,
  trigger_last_time bigint NOT NULL DEFAULT 0, trigger_next_time bigint NOT NULL DEFAULT 0
);
