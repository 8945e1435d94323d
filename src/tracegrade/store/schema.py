"""The tables, as each migration leaves them, and the views that users query.

Times that end in _ns or _ms come from the spans. Those of type REAL are this machine's, in Unix seconds.
"""

SPANS = """
CREATE TABLE traces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    trace_id TEXT NOT NULL UNIQUE,
    records INTEGER NOT NULL,
    size INTEGER NOT NULL,      -- of the records, before compression
    has_root INTEGER NOT NULL,
    latest_ns INTEGER NOT NULL,
    last_seen REAL NOT NULL,
    deadline REAL,              -- both are NULL once every record has been graded
    due REAL
);
CREATE INDEX traces_due ON traces (due) WHERE due IS NOT NULL;
CREATE INDEX traces_age ON traces (last_seen);

CREATE TABLE chunks (
    trace INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
    keys BLOB NOT NULL,         -- identifies each record, so that a resent one is known
    data BLOB NOT NULL
);
CREATE INDEX chunks_trace ON chunks (trace);

CREATE TABLE results (
    trace INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
    awaits_judges INTEGER NOT NULL,
    counted INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX results_trace ON results (trace);
CREATE INDEX results_unjudged ON results (trace) WHERE awaits_judges;

CREATE TABLE pieces (           -- traces that are part of a tool loop with no parent span
    trace INTEGER PRIMARY KEY REFERENCES traces ON DELETE CASCADE,
    start_ns INTEGER NOT NULL,
    loop INTEGER NOT NULL,      -- the first trace of the loop that it was last graded in
    waiting_since REAL,         -- NULL once that loop is graded
    data BLOB NOT NULL
);
CREATE INDEX pieces_loop ON pieces (loop);
CREATE INDEX pieces_waiting ON pieces (start_ns) WHERE waiting_since IS NOT NULL;

CREATE TABLE piece_keys (
    trace INTEGER NOT NULL REFERENCES pieces ON DELETE CASCADE,
    key TEXT NOT NULL,
    awaited INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    question TEXT
);
CREATE INDEX piece_keys_trace ON piece_keys (trace);
CREATE INDEX piece_keys_key ON piece_keys (key, awaited, start_ns);
"""

RUNS = """
ALTER TABLE results RENAME TO version_1_results;

-- Set while the trace's stored runs are all that importing it with those settings would give.
ALTER TABLE traces ADD COLUMN imported_with INTEGER;
ALTER TABLE traces ADD COLUMN is_kept INTEGER NOT NULL DEFAULT 0;
DROP INDEX traces_age;
CREATE INDEX traces_age ON traces (last_seen) WHERE NOT is_kept;

ALTER TABLE pieces RENAME TO fragments;         -- hosts too
ALTER TABLE fragments RENAME loop TO head;
ALTER TABLE piece_keys RENAME TO fragment_keys;
ALTER TABLE fragment_keys RENAME awaited TO role;
ALTER TABLE fragment_keys ADD COLUMN until_ns INTEGER;

CREATE TABLE routes (id INTEGER PRIMARY KEY, data BLOB NOT NULL);   -- one row: where requests have led to runs
CREATE TABLE failed_requests (  -- those with no model, tool or agent call, and what the routes said of them
    trace INTEGER PRIMARY KEY REFERENCES traces ON DELETE CASCADE, routes BLOB NOT NULL, reading TEXT NOT NULL
);
CREATE INDEX failed_requests_routes ON failed_requests (routes, reading);

CREATE TABLE stored_runs (      -- narrow, so that a scan is quick
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    position INTEGER NOT NULL UNIQUE,           -- in order of starting, and its row in the search index
    trace INTEGER NOT NULL REFERENCES traces,   -- the first, if it has several
    trace_id TEXT NOT NULL, span_id TEXT NOT NULL, started_at TEXT, standing TEXT NOT NULL,
    service TEXT, agent TEXT, conversation_id TEXT, user_id TEXT, release TEXT, environment TEXT, model TEXT,
    latency_ms REAL, cost_usd REAL, input_tokens INTEGER, output_tokens INTEGER,
    cache_read_tokens INTEGER, cache_write_tokens INTEGER, reasoning_tokens INTEGER,
    case_id TEXT, gaps TEXT NOT NULL, tags TEXT NOT NULL,
    earlier_runs INTEGER NOT NULL, awaits_judges INTEGER NOT NULL
);
CREATE INDEX runs_trace ON stored_runs (trace);
CREATE INDEX runs_trace_id ON stored_runs (trace_id);
CREATE INDEX runs_started_at ON stored_runs (started_at);
CREATE INDEX runs_conversation ON stored_runs (conversation_id, service, started_at, trace_id, span_id)
    WHERE conversation_id IS NOT NULL;
CREATE INDEX runs_cost_usd ON stored_runs (cost_usd, position);
CREATE INDEX runs_latency_ms ON stored_runs (latency_ms, position);
CREATE INDEX runs_tokens ON stored_runs (input_tokens + output_tokens, position);
CREATE INDEX runs_unjudged ON stored_runs (trace) WHERE awaits_judges;

CREATE TABLE run_bodies (
    run INTEGER PRIMARY KEY REFERENCES stored_runs ON DELETE CASCADE,
    system_prompt BLOB, tools_offered BLOB,     -- digests of shared_texts
    shares BLOB NOT NULL,       -- its labels, and what it has added to the rollups under them
    error TEXT, input TEXT, output TEXT,
    record BLOB NOT NULL
);

CREATE TABLE shared_texts (digest BLOB NOT NULL UNIQUE, uses INTEGER NOT NULL, text TEXT NOT NULL);

CREATE TABLE run_llm_calls (
    run INTEGER NOT NULL REFERENCES stored_runs ON DELETE CASCADE, position INTEGER NOT NULL,
    provider TEXT, model TEXT, request_model TEXT, input_tokens INTEGER, output_tokens INTEGER,
    cache_read_tokens INTEGER, cache_write_tokens INTEGER, cache_write_1h_tokens INTEGER, reasoning_tokens INTEGER,
    audio_input_tokens INTEGER, audio_output_tokens INTEGER, web_searches INTEGER, cost_usd REAL,
    service_tier TEXT, speed TEXT, finish_reason TEXT, embedding INTEGER, side INTEGER, error TEXT,
    agent TEXT, span_id TEXT, start_ms REAL, latency_ms REAL,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;

CREATE TABLE run_tool_calls (
    run INTEGER NOT NULL REFERENCES stored_runs ON DELETE CASCADE, position INTEGER NOT NULL,
    name TEXT NOT NULL, succeeded INTEGER, call_id TEXT, step INTEGER, agent TEXT, span_id TEXT,
    start_ms REAL, latency_ms REAL, error TEXT, thought TEXT, arguments TEXT, result TEXT
);
CREATE INDEX tool_calls_run ON run_tool_calls (run);

CREATE TABLE run_results (
    run INTEGER NOT NULL REFERENCES stored_runs ON DELETE CASCADE, position INTEGER NOT NULL,
    evaluator TEXT NOT NULL, outcome TEXT NOT NULL, score REAL, reason TEXT, decides INTEGER NOT NULL,
    cause TEXT, severity TEXT, span_id TEXT, evidence TEXT,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;

CREATE TABLE run_attributes (
    run INTEGER NOT NULL REFERENCES stored_runs ON DELETE CASCADE, key TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (run, key)
) WITHOUT ROWID;

CREATE TABLE feedback (
    trace INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
    run INTEGER REFERENCES stored_runs ON DELETE SET NULL,      -- NULL until its run has been graded with it
    span_id TEXT,
    name TEXT NOT NULL, score REAL, label TEXT, comment TEXT, source TEXT, author TEXT, created_at TEXT
);
CREATE INDEX feedback_trace ON feedback (trace);
CREATE INDEX feedback_run ON feedback (run);

CREATE VIRTUAL TABLE search USING fts5 (
    words, content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2'
);

CREATE TABLE rollups (
    key TEXT NOT NULL, period_ms INTEGER NOT NULL, start_ms INTEGER NOT NULL, value TEXT NOT NULL,
    runs INTEGER NOT NULL, totals BLOB NOT NULL,
    PRIMARY KEY (key, period_ms, start_ms, value)
) WITHOUT ROWID;
CREATE TABLE rollup_keys (key TEXT PRIMARY KEY, has_many_values INTEGER NOT NULL) WITHOUT ROWID;

CREATE VIEW runs AS
SELECT id AS run_id, trace_id, r.span_id, started_at, standing, service, agent, conversation_id, user_id, release,
    environment, model, latency_ms, cost_usd, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
    reasoning_tokens, input, output, error,
    (SELECT text FROM shared_texts WHERE digest = system_prompt) AS system_prompt,
    (SELECT text FROM shared_texts WHERE digest = tools_offered) AS tools_offered,
    case_id, gaps, tags
FROM stored_runs r LEFT JOIN run_bodies ON run = id;

CREATE VIEW llm_calls AS
SELECT run AS run_id, position, provider, model, request_model, input_tokens, output_tokens, cache_read_tokens,
    cache_write_tokens, cache_write_1h_tokens, reasoning_tokens, audio_input_tokens, audio_output_tokens, web_searches,
    cost_usd, service_tier, speed, finish_reason, embedding, side, error, agent, span_id, start_ms, latency_ms
FROM run_llm_calls;

CREATE VIEW tool_calls AS
SELECT run AS run_id, position, name, arguments, result, error, succeeded, call_id, step, thought, agent, span_id,
    start_ms, latency_ms
FROM run_tool_calls;

CREATE VIEW results AS
SELECT run AS run_id, evaluator, evaluator AS name, outcome, score, reason, decides, cause, severity, span_id, evidence
FROM run_results;

CREATE VIEW attributes AS SELECT run AS run_id, key, value FROM run_attributes;

CREATE VIEW annotations AS
SELECT run AS run_id, trace_id, name, score, label, comment, source, author, created_at
FROM feedback JOIN traces ON id = trace;

CREATE VIEW daily_totals AS
SELECT date(nullif(start_ms, 0) / 1000, 'unixepoch') AS day, key, value, runs,
    iif(runs > json_extract(figures, '$[3]'), json_extract(figures, '$[6]') / 1e12, NULL) AS cost_usd,
    json_extract(figures, '$[3]') AS unpriced_runs
FROM (SELECT *, CAST(totals AS TEXT) AS figures FROM rollups WHERE period_ms = 86400000);
"""

HOSTED_TOOLS = """
ALTER TABLE run_llm_calls ADD COLUMN hosted_tools INTEGER;

DROP VIEW llm_calls;
CREATE VIEW llm_calls AS
SELECT run AS run_id, position, provider, model, request_model, input_tokens, output_tokens, cache_read_tokens,
    cache_write_tokens, cache_write_1h_tokens, reasoning_tokens, audio_input_tokens, audio_output_tokens, web_searches,
    hosted_tools, cost_usd, service_tier, speed, finish_reason, embedding, side, error, agent, span_id, start_ms,
    latency_ms
FROM run_llm_calls;
"""

WIDE_SCALES = """
CREATE TABLE wide_scales (name TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO wide_scales SELECT DISTINCT name FROM feedback WHERE score > 1;
"""
