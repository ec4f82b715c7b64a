BEGIN TRANSACTION;
CREATE TABLE consoles (
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        fields TEXT NOT NULL,
        reset_after INTEGER,
        PRIMARY KEY (user, task)
    );
INSERT INTO "consoles" VALUES('7','1','{"resourceType": "gpu", "cmd": "echo boom; exit 3", "selectedNodes": [{"nodeName": "node1", "gpuNum": 1}]}',NULL);
INSERT INTO "consoles" VALUES('7','2','{"resourceType": "gpu", "cmd": "second", "modelType": 6, "selectedNodes": [{"nodeName": "node1", "gpuNum": 4}, {"nodeName": "node2", "gpuNum": 4}]}',NULL);
INSERT INTO "consoles" VALUES('7','3','{"resourceType": "gpu", "cmd": "echo waiting", "selectedNodes": [{"nodeName": "node1", "gpuNum": 1}]}',NULL);
CREATE TABLE hub (id TEXT NOT NULL, has_issued_tokens INTEGER NOT NULL DEFAULT 0);
INSERT INTO "hub" VALUES('228e2665962d83f8',1);
CREATE TABLE labels (
        name TEXT NOT NULL,
        value TEXT NOT NULL,
        arrival INTEGER NOT NULL REFERENCES runs (arrival),
        PRIMARY KEY (name, arrival)
    ) WITHOUT ROWID;
CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        channel TEXT NOT NULL,
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        message BLOB NOT NULL
    );
INSERT INTO "outbox" VALUES(1,'status','7','1',X'7B22756964223A372C22746964223A312C227374617475734964223A342C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(2,'status','7','1',X'7B22756964223A372C22746964223A312C227374617475734964223A352C22706F644E616D65223A22316267786864736364643678636370227D');
INSERT INTO "outbox" VALUES(3,'status','7','1',X'7B22756964223A372C22746964223A312C227374617475734964223A362C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(4,'status','7','1',X'7B22756964223A372C22746964223A312C227374617475734964223A382C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(5,'status','7','2',X'7B22756964223A372C22746964223A322C227374617475734964223A342C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(6,'status','7','2',X'7B22756964223A372C22746964223A322C227374617475734964223A352C22706F644E616D65223A2277336375737535306C7A6336716561227D');
INSERT INTO "outbox" VALUES(7,'status','7','2',X'7B22756964223A372C22746964223A322C227374617475734964223A362C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(8,'status','7','3',X'7B22756964223A372C22746964223A332C227374617475734964223A342C22706F644E616D65223A22227D');
CREATE TABLE runs (
        arrival INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session_id TEXT NOT NULL REFERENCES sessions (id),
        number INTEGER NOT NULL,
        state TEXT NOT NULL,
        settled INTEGER NOT NULL,
        archived INTEGER NOT NULL DEFAULT 0,
        request_key TEXT,
        record TEXT NOT NULL,
        UNIQUE (session_id, number)
    );
INSERT INTO "runs" VALUES(1,'1bgxhdscdd6xccp','5p0wj23s0l2sp2t',1,'failed',1,0,NULL,'{"id":"1bgxhdscdd6xccp","session_id":"5p0wj23s0l2sp2t","key":{"user":"7","task":"1"},"number":1,"job":{"pool":"main","ranks":[{"gpus":1,"node":"node1"}],"command":"echo boom; exit 3","image":null,"name_prefix":"gpu","launch":"all","entry":null,"worker_entry":null,"init":null,"pod":{},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0,"markers":true,"apart":false,"gpu_type":null,"cpus":null,"memory":null,"shm":null,"env":{},"secrets":[],"spec":{"command":"echo boom; exit 3","nodes":1,"gpus":1},"classic":true},"created_at":1798210985.202178,"stamp":1798210985,"state":"failed","vetted":true,"ranks":[{"node":"node1","resources":{"gpus":1},"uid":"1bgxhdscdd6xccp/0","address":"127.0.0.1","exit_code":3,"marks":{"scanned":27,"start":0,"done":null,"error":17},"log_closed":true,"gap":null}],"occupies_pool":false,"queued_at":1798210985.202178,"admitted_at":1798210985.2049174,"up_at":1798210985.250329,"started_at":1798210985.2566895,"ended_at":1798210985.2889605,"ending":{"state":"failed","reason":"exit_code","detail":"rank 0 on node1 exited with code 3","rank":0,"last_lines":"boom","given_up":false},"successor":null,"next_run":null,"request_key":null}');
INSERT INTO "runs" VALUES(2,'w3cusu50lzc6qea','q4cyni6iihr7160',1,'stopping',0,0,NULL,'{"id":"w3cusu50lzc6qea","session_id":"q4cyni6iihr7160","key":{"user":"7","task":"2"},"number":1,"job":{"pool":"main","ranks":[{"gpus":4,"node":"node1"},{"gpus":4,"node":"node2"}],"command":"first","image":null,"name_prefix":"gpu","launch":"lead","entry":"trap '''' TERM; echo 111Start111; sleep 600","worker_entry":null,"init":{"path":"/dev/null","argument":" --ip={ip} --nodes={nodes} --model_parameters={params} --mp_size={mp_size} --user_id={uid} --task_id={tid} --model_type={modelType} --cmd={cmd} --distributingMethod={distributingMethod} --modelName={modelName} --model_url={originalModelUrl}","fields":{"cmd":"first","params":"","modelType":"6","modelName":"","originalModelUrl":"","distributingMethod":"0","uid":"7","tid":"2","nodes":"2","mp_size":"4"},"check":true},"pod":{"spec":{"nodeSelector":{"disk":"ssd"}}},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0,"markers":true,"apart":false,"gpu_type":null,"cpus":null,"memory":null,"shm":null,"env":{},"secrets":[],"spec":{"command":"first","nodes":2,"gpus":4,"profile":"p"},"classic":true},"created_at":1798210985.3011935,"stamp":1798210985,"state":"stopping","vetted":true,"ranks":[{"node":"node1","resources":{"gpus":4},"uid":"w3cusu50lzc6qea/0","address":"127.0.0.1","exit_code":null,"marks":{"scanned":0,"start":null,"done":null,"error":null},"log_closed":false,"gap":null},{"node":"node2","resources":{"gpus":4},"uid":"w3cusu50lzc6qea/1","address":"127.0.0.1","exit_code":null,"marks":{"scanned":12,"start":0,"done":null,"error":null},"log_closed":false,"gap":null}],"occupies_pool":true,"queued_at":1798210985.3011935,"admitted_at":1798210985.303172,"up_at":1798210985.3498871,"started_at":1798210985.3689077,"ended_at":null,"ending":{"state":"stopped","reason":"requested","detail":"the run was given up, to be started again","rank":null,"last_lines":"","given_up":true},"successor":{"job":{"pool":"main","ranks":[{"gpus":4,"node":"node1"},{"gpus":4,"node":"node2"}],"command":"second","image":null,"name_prefix":"gpu","launch":"lead","entry":"trap '''' TERM; echo 111Start111; sleep 600","worker_entry":null,"init":{"path":"/dev/null","argument":" --ip={ip} --nodes={nodes} --model_parameters={params} --mp_size={mp_size} --user_id={uid} --task_id={tid} --model_type={modelType} --cmd={cmd} --distributingMethod={distributingMethod} --modelName={modelName} --model_url={originalModelUrl}","fields":{"cmd":"second","params":"","modelType":"6","modelName":"","originalModelUrl":"","distributingMethod":"0","uid":"7","tid":"2","nodes":"2","mp_size":"4"},"check":true},"pod":{"spec":{"nodeSelector":{"disk":"ssd"}}},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0,"markers":true,"apart":false,"gpu_type":null,"cpus":null,"memory":null,"shm":null,"env":{},"secrets":[],"spec":{"command":"second","nodes":2,"gpus":4,"profile":"p"},"classic":true},"refusal":null,"vetted":true,"request_key":null},"next_run":null,"request_key":null}');
INSERT INTO "runs" VALUES(3,'xvxi3zrvc3grpuv','5tn1xsm0yp1qhaf',1,'queued',0,0,NULL,'{"id":"xvxi3zrvc3grpuv","session_id":"5tn1xsm0yp1qhaf","key":{"user":"7","task":"3"},"number":1,"job":{"pool":"main","ranks":[{"gpus":1,"node":"node1"}],"command":"echo waiting","image":null,"name_prefix":"gpu","launch":"all","entry":null,"worker_entry":null,"init":null,"pod":{},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0,"markers":true,"apart":false,"gpu_type":null,"cpus":null,"memory":null,"shm":null,"env":{},"secrets":[],"spec":{"command":"echo waiting","nodes":1,"gpus":1},"classic":true},"created_at":1798210985.3791022,"stamp":1798210985,"state":"queued","vetted":true,"ranks":[],"occupies_pool":false,"queued_at":1798210985.3791022,"admitted_at":null,"up_at":null,"started_at":null,"ended_at":null,"ending":null,"successor":null,"next_run":null,"request_key":null}');
CREATE TABLE secrets (
        user TEXT NOT NULL,
        name TEXT NOT NULL,
        sealed BLOB NOT NULL,
        updated_at REAL NOT NULL,
        PRIMARY KEY (user, name)
    );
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
INSERT INTO "sessions" VALUES('5p0wj23s0l2sp2t','7','1','main',1,'failed',1798210985,0,0);
INSERT INTO "sessions" VALUES('q4cyni6iihr7160','7','2','main',2,'stopping',1798210985,0,0);
INSERT INTO "sessions" VALUES('5tn1xsm0yp1qhaf','7','3',NULL,3,'queued',1798210985,0,0);
CREATE TABLE tokens (
        id TEXT PRIMARY KEY,
        digest TEXT NOT NULL UNIQUE,
        user TEXT NOT NULL,
        admin INTEGER NOT NULL,
        description TEXT NOT NULL,
        created_at REAL NOT NULL,
        expires_at REAL
    );
INSERT INTO "tokens" VALUES('16bc1e09b651d88f','ddaad09fd3b89e5b209e9c0e4830ec2297647c8a7ac403625148b87205bad098','admin',1,'written to admin.token',1.79821098514662170405e+09,NULL);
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
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',3);
INSERT INTO "sqlite_sequence" VALUES('outbox',8);
COMMIT;
PRAGMA user_version = 1;
