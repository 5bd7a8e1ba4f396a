CREATE TABLE tests (
  id INTEGER PRIMARY KEY,
  key TEXT NOT NULL UNIQUE,
  file TEXT NOT NULL,
  name TEXT NOT NULL,
  line INTEGER,
  -- Known from reports alone, so the key is a guess. It was twin `twin` of `twins` there.
  imported INTEGER NOT NULL,
  twin INTEGER NOT NULL,
  twins INTEGER NOT NULL
);
CREATE INDEX tests_by_file ON tests (file);

-- What reports may call a test that deflake has run itself.
CREATE TABLE aliases (
  alias TEXT NOT NULL,
  test INTEGER NOT NULL,
  PRIMARY KEY (alias, test)
) WITHOUT ROWID;

CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  -- Both are empty for "none", as nulls would never be equal.
  commit_sha TEXT NOT NULL,
  tree TEXT NOT NULL,
  at_ms INTEGER NOT NULL,
  UNIQUE (name, commit_sha, tree)
);
CREATE INDEX runs_by_time ON runs (at_ms);

-- One test process, or one report.
CREATE TABLE parts (
  id INTEGER PRIMARY KEY,
  run INTEGER NOT NULL,
  name TEXT NOT NULL,
  seed INTEGER,
  platform TEXT,
  UNIQUE (run, name)
);

CREATE TABLE attempts (
  part INTEGER NOT NULL,
  -- The order within the part, from 1.
  position INTEGER NOT NULL,
  test INTEGER NOT NULL,
  run INTEGER NOT NULL,
  number INTEGER NOT NULL,
  status TEXT NOT NULL,
  failure_class TEXT,
  duration_s REAL,
  worker TEXT,
  message TEXT,
  PRIMARY KEY (part, position, test)
) WITHOUT ROWID;
-- By blocks of 16 runs first, so that a new run changes only the pages of its own block. By test first, it would
-- change a page for every test, all over the file. To find a test's attempts, ask for `run / 16 IN blocks` too.
CREATE INDEX attempts_by_test ON attempts (run / 16, test, run, number);
CREATE INDEX failures_by_test ON attempts (test) WHERE status IN ('fail', 'error');

CREATE VIEW blocks AS
WITH RECURSIVE used (block) AS (
  SELECT min(id) / 16 FROM runs
  UNION ALL
  SELECT (SELECT min(id) / 16 FROM runs WHERE id >= (block + 1) * 16) FROM used WHERE block IS NOT NULL
)
SELECT block FROM used WHERE block IS NOT NULL;
