-- A journal of format 1, with every stored field. Every release must read it, so it never changes.
PRAGMA user_version = 1;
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

INSERT INTO identity VALUES ('FORMATONE');
INSERT INTO drops VALUES ('/srv/etl', 42);
INSERT INTO runs VALUES (1, '/srv/etl', 'done', 'monday', 'succeeded', 'hdfs://nn/out', 0, 1798895100, CAST('{
  "drop": "/srv/etl",
  "cluster": "main",
  "user": "etl",
  "token": "00112233445566778899aabbccddeeff",
  "receipt": {"version": 1, "name": "done", "state": "succeeded", "run": 1, "id": "monday", "job_id": "job_202701021309_0001", "output": "hdfs://nn/out", "fetched": "done.output", "times": {"taken": "2027-01-02T13:05:00Z", "submitted": "2027-01-02T13:05:00Z", "finished": "2027-01-02T13:05:00Z"}, "counters": {"g": {"N": 1}}},
  "output": {"path": "/out", "written": "/_jobdrop-0011", "replaces": {"from": "2027-01-01T13:04:00Z", "to": "2027-01-01T13:05:00Z"}, "swapping": true, "fetch": 1, "result": {"from": "2027-01-02T13:04:00Z", "to": "2027-01-02T13:05:00Z"}},
  "job": {"ref": {"id": "job_202701021309_0001", "token": "00112233445566778899aabbccddeeff", "dir": "/user/etl/.staging/job_202701021309_0001", "output": "/out", "issued": "2027-01-02T13:05:00Z"}, "phase": "accepted", "queue": "default"},
  "outcome": "succeeded",
  "closed": true
}' AS BLOB));
INSERT INTO runs VALUES (2, '/srv/etl', 'open', '', 'queued', '', 1, 1798895100, CAST('{
  "drop": "/srv/etl",
  "cluster": "main",
  "user": "etl",
  "token": "00112233445566778899aabbccddeeff",
  "receipt": {"version": 1, "name": "open", "state": "queued", "run": 2, "times": {"taken": "2027-01-02T13:05:00Z"}},
  "timeline": [{"at": "2027-01-02T13:05:00Z", "what": "taken"}],
  "contents": {"descriptor": {"name": "open.job.toml", "sha256": "aa"}, "jar": {"name": "app.jar", "sha256": "aa"}, "tmpjars": [{"name": "/lib/a.jar"}], "tmpfiles": [{"name": "a.txt", "sha256": "aa", "link": "b"}], "tmparchives": [{"name": "c.zip", "sha256": "aa"}], "data": [{"name": "words", "sha256": "aa"}], "inputs": {"words": ["words"]}},
  "timeout": 60000000000,
  "stop": {"code": "cancelled", "message": "cancelled by open.cancel", "hint": "send it again"},
  "work_dir": "/user/etl/.staging/jobdrop/runs/0011",
  "output": {"path": "/next", "written": "/next", "fetch": 2},
  "splitter": {"ref": {"id": "job_202701021309_0001", "token": "00112233445566778899aabbccddeeff", "dir": "/user/etl/.staging/job_202701021309_0001", "output": "/out", "issued": "2027-01-02T13:05:00Z"}, "phase": "fenced"},
  "job": {"ref": {"id": "job_202701021309_0001", "token": "00112233445566778899aabbccddeeff", "dir": "/user/etl/.staging/job_202701021309_0001", "output": "/out", "issued": "2027-01-02T13:05:00Z"}, "phase": "sending", "driver": true},
  "children": [{"id": "job_202701021309_0002", "token": "00112233445566778899aabbccddeeff", "child": true, "issued": "2027-01-02T13:05:00Z"}],
  "decided": "2027-01-02T13:05:00Z",
  "outcome": "killed",
  "why": {"code": "cancelled", "message": "cancelled by open.cancel", "hint": "send it again"}
}' AS BLOB));
INSERT INTO bundles VALUES ('/srv/etl', 'done', 1, '', 1798895100000, CAST('{
  "drop": "/srv/etl",
  "name": "done",
  "run": 1,
  "seen": {"source": "done.job.toml", "heads": {"done.job.toml": {"inode": 11, "size": 10, "mtime": 1798895100000000000, "ctime": 1798895100000000001, "mode": 33188, "uid": 1000, "gid": 1000, "sha256": "aa"}}, "marker": {"inode": 12, "size": 0, "mtime": 1798895100000000000, "ctime": 1798895100000000001, "mode": 33188, "uid": 1000, "gid": 1000}, "scopes": [{"path": "lib/*.jar", "pattern": true}], "files": {"lib/a.jar": {"inode": 13, "size": 10, "mtime": 1798895100000000000, "ctime": 1798895100000000001, "mode": 33188, "uid": 1000, "gid": 1000, "sha256": "bb"}}, "digest": "cc"},
  "cancel": {"inode": 14, "size": 0, "mtime": 1798895100000000000, "ctime": 1798895100000000001, "mode": 33188, "uid": 1000, "gid": 1000},
  "fetched": "done.output",
  "settled": "2027-01-02T13:05:00Z",
  "flag_taken": true,
  "home": 2,
  "astray": true
}' AS BLOB));
INSERT INTO bundles VALUES ('/srv/etl', 'open', 2, 'waiting', 0, CAST('{
  "drop": "/srv/etl",
  "name": "open",
  "run": 2,
  "notice": {"receipt": {"version": 1, "name": "open", "state": "waiting", "reason": "for app.jar", "times": {}}, "controls": ["open.JOB.TOML"], "scopes": [{"path": "app.jar", "found": true}], "head": {"inode": 15, "size": 0, "mtime": 1798895100000000000, "ctime": 1798895100000000001, "mode": 33188, "uid": 1000, "gid": 1000}, "marker": {"inode": 16, "size": 0, "mtime": 1798895100000000000, "ctime": 1798895100000000001, "mode": 33188, "uid": 1000, "gid": 1000}, "fingerprint": 724803021313376347, "interrupted": {"unfinished": true, "flag_owed": true, "refusal": true}}
}' AS BLOB));
INSERT INTO uses VALUES ('/srv/etl', 'done', 'lib', 0), ('/srv/etl', 'done', 'lib/a.jar', 0), ('/srv/etl', 'open', 'app.jar', 1);
