-- From journal format 1 to 2. convertFormat1Runs then rewrites the rows of runs.

-- The private copies of one version of a bundle. Those of open runs are the roots for garbage collection.
CREATE TABLE bundle_versions (
	id     INTEGER PRIMARY KEY,
	dir    TEXT NOT NULL,
	name   TEXT NOT NULL,
	digest TEXT NOT NULL,
	data   TEXT NOT NULL,
	UNIQUE (dir, name, digest));

ALTER TABLE runs ADD COLUMN version      INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN trigger_type TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN trigger_key  TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN logical_time INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN rerun_of     INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_version ON runs (version);
CREATE UNIQUE INDEX runs_by_trigger ON runs (dir, name, trigger_type, trigger_key) WHERE trigger_key != '';

CREATE TABLE steps (
	run      INTEGER NOT NULL,
	position INTEGER NOT NULL,
	data     TEXT NOT NULL,
	PRIMARY KEY (run, position)) WITHOUT ROWID;

-- sent is 1 from the moment at which the attempt's job is first handed to the cluster.
CREATE TABLE attempts (
	run    INTEGER NOT NULL,
	step   INTEGER NOT NULL,
	number INTEGER NOT NULL,
	token  TEXT NOT NULL,
	sent   INTEGER NOT NULL,
	data   TEXT NOT NULL,
	UNIQUE (run, step, number));

-- What each run wrote to its output, and the recursive listing of it.
CREATE TABLE outputs (
	sequence INTEGER PRIMARY KEY,
	run      INTEGER NOT NULL UNIQUE,
	dir      TEXT NOT NULL,
	path     TEXT NOT NULL,
	complete INTEGER NOT NULL,
	has_data INTEGER NOT NULL);
CREATE INDEX outputs_by_path ON outputs (path, dir);
CREATE INDEX incomplete_outputs ON outputs (run) WHERE has_data AND NOT complete;
CREATE TABLE output_entries (
	run      INTEGER NOT NULL,
	name     TEXT NOT NULL,
	is_dir   INTEGER NOT NULL,
	size     INTEGER NOT NULL,
	modified INTEGER NOT NULL,
	PRIMARY KEY (run, name)) WITHOUT ROWID;

-- Reserved: the last scheduled time of a bundle, and an outbox. No release writes them yet.
CREATE TABLE triggers (
	dir            TEXT NOT NULL,
	name           TEXT NOT NULL,
	version        INTEGER NOT NULL,
	last_scheduled INTEGER NOT NULL,
	data           TEXT NOT NULL,
	PRIMARY KEY (dir, name));
CREATE TABLE notifications (
	event_id TEXT PRIMARY KEY,
	dir      TEXT NOT NULL,
	run      INTEGER NOT NULL,
	due      INTEGER NOT NULL,
	data     TEXT NOT NULL);
