-- Journal format 1. It is released, so it never changes.
CREATE TABLE identity (id TEXT NOT NULL);
CREATE TABLE drops (dir TEXT PRIMARY KEY, horizon INTEGER NOT NULL);
CREATE TABLE runs (
	number   INTEGER PRIMARY KEY AUTOINCREMENT,
	dir      TEXT NOT NULL,
	name     TEXT NOT NULL,
	id       TEXT NOT NULL,
	state    TEXT NOT NULL,
	output   TEXT NOT NULL,
	open     INTEGER NOT NULL,
	taken    INTEGER NOT NULL,
	data     TEXT NOT NULL);
CREATE INDEX runs_by_name ON runs (name, dir);
CREATE INDEX runs_by_state ON runs (state, dir);
CREATE INDEX runs_by_id ON runs (dir, id) WHERE id != '';
CREATE INDEX runs_by_output ON runs (dir, output) WHERE output != '';
CREATE INDEX open_runs ON runs (dir) WHERE open;
CREATE TABLE bundles (
	dir      TEXT NOT NULL,
	name     TEXT NOT NULL,
	run      INTEGER NOT NULL,
	notice   TEXT NOT NULL,
	settled  INTEGER NOT NULL,
	data     TEXT NOT NULL,
	UNIQUE (dir, name));
CREATE INDEX bundles_by_run ON bundles (run);
CREATE INDEX bundles_by_age ON bundles (dir, settled);
CREATE INDEX noticed_bundles ON bundles (notice, dir) WHERE notice != '';
CREATE TABLE uses (
	dir      TEXT NOT NULL,
	name     TEXT NOT NULL,
	path     TEXT NOT NULL,
	awaited  INTEGER NOT NULL,
	PRIMARY KEY (dir, path, awaited, name)) WITHOUT ROWID;
CREATE INDEX uses_by_name ON uses (dir, name);
