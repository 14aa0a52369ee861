-- The tests take the time to be 2027-01-01T08:00:00+08:00, which is 1798761600000.
INSERT INTO xxl_job_group (id, app_name, title, address_type, address_list) VALUES
  (1, 'billing', '结算服务', 0, 'http://10.0.0.1:9999/'),
  (2, 'orders', 'Orders', 0, NULL),
  (3, 'legacy', 'By hand', 1, 'http://10.0.0.7:9999/, http://[fd00::8]:9999/,http://robot:hunter2@10.0.0.9:9999'),
  (4, '报表', 'Reports', 0, NULL);

-- Schedules, mail and parameters.
INSERT INTO xxl_job_info (id, job_desc, author, alarm_email, schedule_type, schedule_conf, misfire_strategy, executor_handler,
    executor_param, trigger_status, trigger_next_time) VALUES
  (1, '日终结算（华东）', '财务', 'finance@example.com', 'CRON', '0 0 2 * * ?', 'FIRE_ONCE_NOW', 'settle', '{"region": "east"}', 1, 1798826400000),
  (2, '日终结算（华北）', '财务', 'finance@example.com, north@example.com', 'CRON', '0 30 2 * * ? *', 'FIRE_ONCE_NOW', 'settle',
    'region=north\n\n  # not a comment\nlimit: 10', 1, 1798828200000),
  (3, 'Weekly: statements 📄', 'ops', 'https://bot.example.com/send?token=hunter2', 'CRON', '0 0 9 ? * 2', 'DO_NOTHING', 'weekly', 'a\r\nb ', 1, 1799024400000),
  (4, 'Poll the bank', NULL, 'bank@example.com', 'FIX_RATE', '420', 'DO_NOTHING', 'pollBank', '007', 1, 1798761733500),
  (5, 'Old poll', '', '', 'FIX_RATE', '90', 'DO_NOTHING', 'pollBank', '', 0, 0),
  (6, 'By hand', 'ops', NULL, 'NONE', NULL, 'DO_NOTHING', 'repair', NULL, 0, 0),
  (7, 'Working days', 'ops', NULL, 'CRON', '0 0/0 9 ? * mon-fri/2', 'DO_NOTHING', 'open', NULL, 1, 1798765200000),
  (8, 'A slip', 'ops', NULL, 'CRON', '* 0/5 * * * ?', 'LATER', 'slip', NULL, 0, 0);

-- Routes, block strategies, timeouts and retries.
INSERT INTO xxl_job_info (id, job_group, executor_handler, executor_route_strategy, executor_block_strategy, executor_timeout, executor_fail_retry_count) VALUES
  (10, 2, 'last', 'LAST', 'DISCARD_LATER', 90, 2),
  (11, 2, 'round', 'ROUND', 'COVER_EARLY', -1, -1),
  (12, 2, 'random', 'RANDOM', NULL, 2000000000, 500),
  (13, 2, 'hash', 'CONSISTENT_HASH', 'SERIAL_EXECUTION', 0, 0),
  (14, 2, 'lfu', 'LEAST_FREQUENTLY_USED', 'SERIAL_EXECUTION', 0, 0),
  (15, 2, 'lru', 'LEAST_RECENTLY_USED', 'SERIAL_EXECUTION', 0, 0),
  (16, 2, 'failover', 'FAILOVER', 'SERIAL_EXECUTION', 0, 0),
  (17, 2, 'busyover', 'BUSYOVER', 'SERIAL_EXECUTION', 0, 0),
  (18, 2, 'noRoute', NULL, 'SERIAL_EXECUTION', 0, 0),
  (19, 3, 'sync', 'FIRST', 'SERIAL_EXECUTION', 0, 0);

-- Children.
INSERT INTO xxl_job_info (id, job_group, executor_handler, executor_route_strategy, schedule_type, schedule_conf, child_jobid, trigger_status, trigger_next_time) VALUES
  (20, 2, 'report', 'FIRST', 'CRON', '0 0 0 1 1 ? 2099', '21', 0, 0),
  (21, 2, 'close', 'SHARDING_BROADCAST', 'CRON', '0 0/5 * * * ?', '20,6,6,30,999,', 1, 1798761900000);

-- Jobs that cannot move, or not as they are written.
INSERT INTO xxl_job_info (id, job_group, job_desc, glue_type, glue_source, executor_handler, schedule_type, schedule_conf, child_jobid, trigger_status) VALUES
  (30, 1, '清理日志', 'GLUE_SHELL', 'echo hunter2', '', 'CRON', '0 0 3 * * ?', '6', 1),
  (31, 9, 'Orphan', 'BEAN', NULL, 'orphan', 'NONE', NULL, NULL, 0),
  (32, 4, '月报', 'BEAN', NULL, 'monthly', 'NONE', NULL, NULL, 0),
  (33, 1, 'Full-width comma', 'BEAN', NULL, 'twice', 'CRON', '0 0 9，18 * * ?', NULL, 1),
  (34, 1, 'Unix', 'BEAN', NULL, 'unix', 'CRON', '0 9 * * 1', NULL, 0),
  (35, 1, 'No rate', 'BEAN', NULL, 'rate', 'FIX_RATE', '0', NULL, 0),
  (36, 1, 'A fork''s own\n- taskId: injected', 'BEAN', NULL, 'delay', 'FIX_DELAY', '10', NULL, 1),
  (37, 1, 'No handler', 'BEAN', NULL, NULL, 'NONE', NULL, NULL, 0),
  (38, 1, 'Huge', 'BEAN', NULL, 'huge', 'NONE', NULL, NULL, 0);
UPDATE xxl_job_info SET executor_param = REPEAT('<', 11000) WHERE id = 38;
