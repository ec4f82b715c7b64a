BEGIN TRANSACTION;
CREATE TABLE audit (
        id INTEGER PRIMARY KEY,
        at REAL NOT NULL,
        action TEXT NOT NULL,
        actor TEXT NOT NULL,
        token_id TEXT,
        address TEXT,
        user TEXT,
        task TEXT,
        run INTEGER,
        detail TEXT NOT NULL
    );
INSERT INTO "audit" VALUES(1,1.79823755683104348187e+09,'create_token','admin','bb912b5ee1b0469b','127.0.0.1','7',NULL,NULL,'ef59df94da7dbcdf');
INSERT INTO "audit" VALUES(2,1.79823755690371441841e+09,'set_secret','7','ef59df94da7dbcdf','127.0.0.1','7',NULL,NULL,'KEY');
INSERT INTO "audit" VALUES(3,1.7982375569144957066e+09,'start','7','ef59df94da7dbcdf','127.0.0.1','7','42',1,'');
INSERT INTO "audit" VALUES(4,1.7982375574083268642e+09,'share','7','ef59df94da7dbcdf','127.0.0.1','7','42',NULL,'with 8');
INSERT INTO "audit" VALUES(5,1.79823755741360211376e+09,'start','7','ef59df94da7dbcdf','127.0.0.1','7','43',1,'');
INSERT INTO "audit" VALUES(6,1.79823755757329154011e+09,'start','7','ef59df94da7dbcdf','127.0.0.1','7','44',1,'');
CREATE TABLE consoles (
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        fields TEXT NOT NULL,
        reset_after INTEGER,
        PRIMARY KEY (user, task)
    );
CREATE TABLE hub (id TEXT NOT NULL, has_issued_tokens INTEGER NOT NULL DEFAULT 0);
INSERT INTO "hub" VALUES('7e375b49af67f39a',1);
CREATE TABLE imported (
        arrival INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,  -- the cluster, the job's id and its start
        pool TEXT NOT NULL,
        user TEXT NOT NULL,
        running INTEGER NOT NULL,
        record TEXT NOT NULL
    );
CREATE TABLE labels (
        name TEXT NOT NULL,
        value TEXT NOT NULL,
        arrival INTEGER NOT NULL REFERENCES runs (arrival),
        PRIMARY KEY (name, arrival)
    ) WITHOUT ROWID;
INSERT INTO "labels" VALUES('lr','1',1);
INSERT INTO "labels" VALUES('lr','1',2);
CREATE TABLE missed (pool TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL);
CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        channel TEXT NOT NULL,
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        message BLOB NOT NULL
    );
INSERT INTO "outbox" VALUES(1,'status','7','42',X'7B22756964223A372C22746964223A34322C227374617475734964223A342C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(2,'status','7','42',X'7B22756964223A372C22746964223A34322C227374617475734964223A352C22706F644E616D65223A223239317778393164376463616A3766227D');
INSERT INTO "outbox" VALUES(3,'status','7','42',X'7B22756964223A372C22746964223A34322C227374617475734964223A362C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(4,'status','7','42',X'7B22756964223A372C22746964223A34322C227374617475734964223A342C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(5,'status','7','42',X'7B22756964223A372C22746964223A34322C227374617475734964223A352C22706F644E616D65223A22703462636B616E6A33367130373231227D');
INSERT INTO "outbox" VALUES(6,'status','7','42',X'7B22756964223A372C22746964223A34322C227374617475734964223A362C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(7,'status','7','42',X'7B22756964223A372C22746964223A34322C227374617475734964223A382C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(8,'status','7','43',X'7B22756964223A372C22746964223A34332C227374617475734964223A342C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(9,'status','7','43',X'7B22756964223A372C22746964223A34332C227374617475734964223A352C22706F644E616D65223A226B313830747873667065716F386F75227D');
INSERT INTO "outbox" VALUES(10,'status','7','43',X'7B22756964223A372C22746964223A34332C227374617475734964223A362C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(11,'status','7','44',X'7B22756964223A372C22746964223A34342C227374617475734964223A342C22706F644E616D65223A22227D');
CREATE TABLE pauses (pool TEXT PRIMARY KEY, reason TEXT NOT NULL);
CREATE TABLE runs (
        arrival INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session_id TEXT NOT NULL REFERENCES sessions (id),
        number INTEGER NOT NULL,
        state TEXT NOT NULL,
        settled INTEGER NOT NULL,
        archived INTEGER NOT NULL DEFAULT 0,
        request_key TEXT,
        record TEXT NOT NULL, ended_at REAL, has_logs INTEGER NOT NULL DEFAULT 1, scored TEXT,
        UNIQUE (session_id, number)
    );
INSERT INTO "runs" VALUES(1,'291wx91d7dcaj7f','iirjrozymy1jxdn',1,'failed',1,0,NULL,'{"id":"291wx91d7dcaj7f","session_id":"iirjrozymy1jxdn","key":{"user":"7","task":"42"},"number":1,"job":{"pool":"main","ranks":[{"gpus":1,"node":null,"group":null}],"command":"echo boom; exit 3","image":null,"name_prefix":"rank","launch":"all","entry":null,"worker_entry":null,"init":null,"pod":{},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0,"time_limit":null,"stall_after":null,"retries":1,"kind":"train","priority":0,"team":null,"deadline":null,"preemptible":false,"groups":{},"code":null,"datasets":[],"base_session":null,"volume_size":null,"benchmark":null,"idle_after":null,"closed_gpu_types":[],"markers":false,"apart":true,"gpu_type":null,"cpus":null,"memory":null,"shm":null,"env":{"A":"b"},"secrets":[],"spec":{"command":"echo boom; exit 3","nodes":1,"gpus":1,"labels":{"lr":"1"},"retries":1},"classic":false},"created_at":1798237556.913272,"stamp":1798237556,"state":"failed","vetted":true,"ranks":[{"node":"node1","resources":{"gpus":1},"uid":"291wx91d7dcaj7f/0","address":"127.0.0.1","exit_code":3,"marks":{"scanned":27,"start":0,"done":null,"error":17},"log_closed":true,"gap":null,"cut_at":null,"gpu_type":"local"}],"occupies_pool":false,"queued_at":1798237556.913272,"admitted_at":1798237556.9182336,"up_at":1798237557.0560057,"started_at":1798237557.0717127,"ended_at":1798237557.1574283,"ending":{"state":"failed","reason":"exit_code","detail":"rank 0 on node1 exited with code 3","rank":0,"last_lines":"boom","given_up":false,"hint":null,"node_at_fault":false},"successor":null,"next_run":2,"request_key":null,"history":null,"stop_requested":false,"continued":true,"extension":0.0,"warnings":{},"prepared":false,"scores":null,"logs_removed":false,"volume_removed":false,"handed_over":false,"freed_at":1798237557.1024747}',1.79823755715742826456e+09,1,NULL);
INSERT INTO "runs" VALUES(2,'p4bckanj36q0721','iirjrozymy1jxdn',2,'failed',1,0,NULL,'{"id":"p4bckanj36q0721","session_id":"iirjrozymy1jxdn","key":{"user":"7","task":"42"},"number":2,"job":{"pool":"main","ranks":[{"gpus":1,"node":null,"group":null}],"command":"echo boom; exit 3","image":null,"name_prefix":"rank","launch":"all","entry":null,"worker_entry":null,"init":null,"pod":{},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0,"time_limit":null,"stall_after":null,"retries":1,"kind":"train","priority":0,"team":null,"deadline":null,"preemptible":false,"groups":{},"code":null,"datasets":[],"base_session":null,"volume_size":null,"benchmark":null,"idle_after":null,"closed_gpu_types":[],"markers":false,"apart":true,"gpu_type":null,"cpus":null,"memory":null,"shm":null,"env":{"A":"b"},"secrets":[],"spec":{"command":"echo boom; exit 3","nodes":1,"gpus":1,"labels":{"lr":"1"},"retries":1},"classic":false},"created_at":1798237557.1578453,"stamp":1798237557,"state":"failed","vetted":true,"ranks":[{"node":"node2","resources":{"gpus":1},"uid":"p4bckanj36q0721/0","address":"127.0.0.1","exit_code":3,"marks":{"scanned":27,"start":0,"done":null,"error":17},"log_closed":true,"gap":null,"cut_at":null,"gpu_type":"local"}],"occupies_pool":false,"queued_at":1798237557.1578453,"admitted_at":1798237557.1728535,"up_at":1798237557.2628105,"started_at":1798237557.2852678,"ended_at":1798237557.3925076,"ending":{"state":"failed","reason":"exit_code","detail":"rank 0 on node2 exited with code 3","rank":0,"last_lines":"boom","given_up":false,"hint":null,"node_at_fault":false},"successor":null,"next_run":null,"request_key":null,"history":{"since":1798237556.913272,"retries":1,"delay":0.0,"failed_on":["node1"]},"stop_requested":false,"continued":false,"extension":0.0,"warnings":{},"prepared":false,"scores":null,"logs_removed":false,"volume_removed":false,"handed_over":false,"freed_at":1798237557.3205876}',1.79823755739250755306e+09,1,NULL);
INSERT INTO "runs" VALUES(3,'k180txsfpeqo8ou','yio1kat6iaay8zd',1,'running',0,0,NULL,'{"id":"k180txsfpeqo8ou","session_id":"yio1kat6iaay8zd","key":{"user":"7","task":"43"},"number":1,"job":{"pool":"main","ranks":[{"gpus":4,"node":null,"group":null},{"gpus":4,"node":null,"group":null}],"command":"sleep 600","image":null,"name_prefix":"rank","launch":"all","entry":null,"worker_entry":null,"init":null,"pod":{},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0,"time_limit":null,"stall_after":null,"retries":0,"kind":"train","priority":0,"team":null,"deadline":null,"preemptible":false,"groups":{},"code":null,"datasets":[],"base_session":null,"volume_size":null,"benchmark":null,"idle_after":null,"closed_gpu_types":[],"markers":false,"apart":true,"gpu_type":null,"cpus":null,"memory":null,"shm":null,"env":{},"secrets":[],"spec":{"command":"sleep 600","nodes":2,"gpus":4},"classic":false},"created_at":1798237557.413036,"stamp":1798237557,"state":"running","vetted":true,"ranks":[{"node":"node1","resources":{"gpus":4},"uid":"k180txsfpeqo8ou/0","address":"127.0.0.1","exit_code":null,"marks":{"scanned":12,"start":0,"done":null,"error":null},"log_closed":false,"gap":null,"cut_at":null,"gpu_type":"local"},{"node":"node2","resources":{"gpus":4},"uid":"k180txsfpeqo8ou/1","address":"127.0.0.1","exit_code":null,"marks":{"scanned":12,"start":0,"done":null,"error":null},"log_closed":false,"gap":null,"cut_at":null,"gpu_type":"local"}],"occupies_pool":true,"queued_at":1798237557.413036,"admitted_at":1798237557.4167793,"up_at":1798237557.5059545,"started_at":1798237557.524193,"ended_at":null,"ending":null,"successor":null,"next_run":null,"request_key":null,"history":null,"stop_requested":false,"continued":false,"extension":0.0,"warnings":{},"prepared":false,"scores":null,"logs_removed":false,"volume_removed":false,"handed_over":false,"freed_at":null}',NULL,1,NULL);
INSERT INTO "runs" VALUES(4,'udqds5gqausvz8h','c0fh8vlrnbr5pte',1,'queued',0,0,NULL,'{"id":"udqds5gqausvz8h","session_id":"c0fh8vlrnbr5pte","key":{"user":"7","task":"44"},"number":1,"job":{"pool":"main","ranks":[{"gpus":1,"node":null,"group":null}],"command":"true","image":null,"name_prefix":"rank","launch":"all","entry":null,"worker_entry":null,"init":null,"pod":{},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0,"time_limit":3600.0,"stall_after":null,"retries":0,"kind":"train","priority":0,"team":null,"deadline":null,"preemptible":false,"groups":{},"code":null,"datasets":[],"base_session":null,"volume_size":null,"benchmark":null,"idle_after":null,"closed_gpu_types":[],"markers":false,"apart":true,"gpu_type":null,"cpus":null,"memory":null,"shm":null,"env":{},"secrets":[],"spec":{"command":"true","nodes":1,"gpus":1,"time_limit":3600.0},"classic":false},"created_at":1798237557.5722306,"stamp":1798237557,"state":"queued","vetted":true,"ranks":[],"occupies_pool":false,"queued_at":1798237557.5722306,"admitted_at":null,"up_at":null,"started_at":null,"ended_at":null,"ending":null,"successor":null,"next_run":null,"request_key":null,"history":null,"stop_requested":false,"continued":false,"extension":0.0,"warnings":{},"prepared":false,"scores":null,"logs_removed":false,"volume_removed":false,"handed_over":false,"freed_at":null}',NULL,1,NULL);
CREATE TABLE secrets (
        user TEXT NOT NULL,
        name TEXT NOT NULL,
        sealed BLOB NOT NULL,
        updated_at REAL NOT NULL,
        PRIMARY KEY (user, name)
    );
INSERT INTO "secrets" VALUES('7','KEY',X'54DD621A7A2632462A8C8E4F815E3DB0C71C2675AE7AA3BCBD34A712BE',1.79823755690065717697e+09);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        pool TEXT,  -- where its volume is, once a run has been placed
        latest INTEGER NOT NULL DEFAULT 0,  -- its latest run's arrival, state and stamp
        state TEXT NOT NULL DEFAULT '',
        stamp INTEGER NOT NULL DEFAULT 0,
        deleted INTEGER NOT NULL DEFAULT 0,  -- the row stays, as the record of what its runs used
        purged INTEGER NOT NULL DEFAULT 0  -- its logs and volume are gone too
    );
INSERT INTO "sessions" VALUES('iirjrozymy1jxdn','7','42','main',2,'failed',1798237557,0,0);
INSERT INTO "sessions" VALUES('yio1kat6iaay8zd','7','43','main',3,'running',1798237557,0,0);
INSERT INTO "sessions" VALUES('c0fh8vlrnbr5pte','7','44',NULL,4,'queued',1798237557,0,0);
CREATE TABLE shares (
        session_id TEXT NOT NULL REFERENCES sessions (id),
        reader TEXT NOT NULL,  -- user:NAME or team:NAME
        PRIMARY KEY (session_id, reader)
    ) WITHOUT ROWID;
INSERT INTO "shares" VALUES('iirjrozymy1jxdn','user:8');
CREATE TABLE syncs (pool TEXT PRIMARY KEY, listed_at REAL, history_until REAL);
CREATE TABLE tokens (
        id TEXT PRIMARY KEY,
        digest TEXT NOT NULL UNIQUE,
        user TEXT NOT NULL,
        admin INTEGER NOT NULL,
        description TEXT NOT NULL,
        created_at REAL NOT NULL,
        expires_at REAL
    );
INSERT INTO "tokens" VALUES('bb912b5ee1b0469b','edb6d6fab6bd7eee7267476af41d08e65b402ccfcc9a5767a38463d7cc8cf769','admin',1,'written to admin.token',1.79823755632689452166e+09,NULL);
INSERT INTO "tokens" VALUES('ef59df94da7dbcdf','d6dc70b39cc98f1d3b861400859fd38dd0694036f5654cbcc6162b16c83518a7','7',0,'',1.79823755682667636877e+09,NULL);
CREATE TABLE usage (
        id TEXT NOT NULL,  -- a run's, or an imported job's
        part INTEGER NOT NULL,  -- from 0, one for each type of its GPUs
        gpu_type TEXT,
        gpus INTEGER NOT NULL,
        user TEXT NOT NULL,
        team TEXT,
        pool TEXT NOT NULL,
        queued_at REAL NOT NULL,
        began_at REAL NOT NULL,
        until REAL NOT NULL,  -- infinite for up to now
        outcome TEXT,
        PRIMARY KEY (id, part)
    );
INSERT INTO "usage" VALUES('291wx91d7dcaj7f',0,'local',1,'7',NULL,'main',1.79823755691327190394e+09,1.79823755691823363301e+09,1.79823755710247468945e+09,'failed');
INSERT INTO "usage" VALUES('p4bckanj36q0721',0,'local',1,'7',NULL,'main',1.79823755715784525869e+09,1.79823755717285346982e+09,1.798237557320587635e+09,'failed');
INSERT INTO "usage" VALUES('k180txsfpeqo8ou',0,'local',8,'7',NULL,'main',1.79823755741303610805e+09,1.79823755741677927975e+09,9e999,NULL);
CREATE TABLE webhooks (
        user TEXT PRIMARY KEY,
        sealed BLOB NOT NULL  -- its URL and its secret
    );
CREATE UNIQUE INDEX sessions_by_name ON sessions (user, task) WHERE NOT deleted;
CREATE INDEX sessions_deleted ON sessions (user, task, stamp) WHERE deleted;
CREATE INDEX sessions_to_purge ON sessions (id) WHERE deleted AND NOT purged;
CREATE INDEX sessions_newest ON sessions (latest) WHERE NOT deleted;
CREATE INDEX sessions_by_user ON sessions (user, latest) WHERE NOT deleted;
CREATE INDEX sessions_by_state ON sessions (state, latest) WHERE NOT deleted;
CREATE INDEX sessions_by_both ON sessions (user, state, latest) WHERE NOT deleted;
CREATE INDEX runs_unsettled ON runs (arrival) WHERE NOT settled;
CREATE INDEX runs_unarchived ON runs (arrival) WHERE NOT archived;
CREATE INDEX labels_by_value ON labels (name, value, arrival);
CREATE INDEX outbox_by_session ON outbox (channel, user, task, id);
CREATE INDEX runs_by_end ON runs (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX runs_with_logs ON runs (ended_at) WHERE has_logs AND settled;
CREATE INDEX runs_scored ON runs (scored, arrival) WHERE scored IS NOT NULL;
CREATE INDEX shares_by_reader ON shares (reader);
CREATE INDEX usage_by_end ON usage (until);
CREATE INDEX imported_running ON imported (pool) WHERE running;
CREATE INDEX imported_by_user ON imported (user, arrival);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',4);
INSERT INTO "sqlite_sequence" VALUES('outbox',11);
COMMIT;
PRAGMA user_version = 5;
