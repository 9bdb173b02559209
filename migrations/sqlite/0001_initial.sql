-- Times are milliseconds since 1970. A position counts the rows that a model has ever logged.

CREATE TABLE models (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    log_end BIGINT NOT NULL DEFAULT 0,
    sample_count BIGINT NOT NULL DEFAULT 0,
    -- Where the log ended for the newest version.
    trained_end BIGINT NOT NULL DEFAULT 0,
    last_version BIGINT NOT NULL DEFAULT 0,
    active_version BIGINT,
    -- 1 from a manual activation until a job is started by hand.
    is_held BIGINT NOT NULL DEFAULT 0,
    -- 1 if the definition has `retrain` or `retention`.
    is_tended BIGINT NOT NULL DEFAULT 0,
    -- Where the log ended, and when, for the latest job.
    scheduled_end BIGINT NOT NULL DEFAULT 0,
    scheduled_at BIGINT NOT NULL DEFAULT 0,
    -- Counts the changes to an online model that are not in its log. Each comes with a checkpoint.
    epoch BIGINT NOT NULL DEFAULT 0,
    checkpoint_end BIGINT NOT NULL DEFAULT 0,
    definition TEXT NOT NULL,
    column_names TEXT NOT NULL DEFAULT '[]',
    pinned_types TEXT NOT NULL DEFAULT '{}'
);

-- Readers see the entries whose upload is 0 and that lie before their model's log_end.
CREATE TABLE log (
    id INTEGER PRIMARY KEY,
    model_id BIGINT NOT NULL REFERENCES models ON DELETE CASCADE,
    upload BIGINT NOT NULL,
    start_position BIGINT NOT NULL,
    end_position BIGINT NOT NULL,
    samples BIGINT NOT NULL,
    updates BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    oldest_at BIGINT NOT NULL
);
CREATE INDEX log_order ON log (model_id, upload, end_position);

-- Apart from the log, so that placing an upload there rewrites no data.
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY REFERENCES log ON DELETE CASCADE,
    data BLOB NOT NULL
);

-- Every logged row of each sample that has an id.
CREATE TABLE sample_keys (
    model_id BIGINT NOT NULL REFERENCES models ON DELETE CASCADE,
    sample_key BLOB NOT NULL,
    log_position BIGINT NOT NULL,
    PRIMARY KEY (model_id, sample_key, log_position)
) WITHOUT ROWID;

-- How far the upload with an Idempotency-Key came.
CREATE TABLE receipts (
    model_id BIGINT NOT NULL REFERENCES models ON DELETE CASCADE,
    request_key TEXT NOT NULL,
    consumed BIGINT NOT NULL,
    hash BIGINT NOT NULL,
    is_finished BIGINT NOT NULL,
    summary TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (model_id, request_key)
);
CREATE INDEX receipts_age ON receipts (created_at);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    model_id BIGINT NOT NULL REFERENCES models ON DELETE CASCADE,
    status TEXT NOT NULL,
    is_automatic BIGINT NOT NULL,
    log_end BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    started_at BIGINT,
    -- When its worker last showed that it lives. Only instances that share a database need it.
    heartbeat_at BIGINT NOT NULL DEFAULT 0,
    finished_at BIGINT,
    version BIGINT,
    activated BIGINT,
    activation_reason TEXT,
    error TEXT,
    progress TEXT,
    plan TEXT NOT NULL
);
CREATE INDEX jobs_status ON jobs (status, id);
CREATE INDEX jobs_model ON jobs (model_id, id);

CREATE TABLE versions (
    model_id BIGINT NOT NULL REFERENCES models ON DELETE CASCADE,
    number BIGINT NOT NULL,
    job_id BIGINT,
    log_end BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    report TEXT NOT NULL,
    evaluation TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (model_id, number)
);

CREATE TABLE checkpoints (
    model_id BIGINT PRIMARY KEY REFERENCES models ON DELETE CASCADE,
    data BLOB NOT NULL
);

-- What each control loop remembers between readings.
CREATE TABLE controls (
    model_id BIGINT PRIMARY KEY REFERENCES models ON DELETE CASCADE,
    revision BIGINT NOT NULL,
    state TEXT NOT NULL
);
