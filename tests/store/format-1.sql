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
CREATE TABLE hub (id TEXT NOT NULL);
INSERT INTO "hub" VALUES('648a6b4d22e52f21');
CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        channel TEXT NOT NULL,
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        message BLOB NOT NULL
    );
INSERT INTO "outbox" VALUES(1,'status','7','1',X'7B22756964223A372C22746964223A312C227374617475734964223A342C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(2,'status','7','1',X'7B22756964223A372C22746964223A312C227374617475734964223A352C22706F644E616D65223A22636C3375373469633273666C30796A227D');
INSERT INTO "outbox" VALUES(3,'status','7','1',X'7B22756964223A372C22746964223A312C227374617475734964223A362C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(4,'status','7','1',X'7B22756964223A372C22746964223A312C227374617475734964223A382C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(5,'status','7','2',X'7B22756964223A372C22746964223A322C227374617475734964223A342C22706F644E616D65223A22227D');
INSERT INTO "outbox" VALUES(6,'status','7','2',X'7B22756964223A372C22746964223A322C227374617475734964223A352C22706F644E616D65223A226B3071767235327368643876396F78227D');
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
        record TEXT NOT NULL,
        UNIQUE (session_id, number)
    );
INSERT INTO "runs" VALUES(1,'cl3u74ic2sfl0yj','1mm0mg1as4fdekf',1,'failed',1,0,'{"id":"cl3u74ic2sfl0yj","session_id":"1mm0mg1as4fdekf","key":{"user":"7","task":"1"},"number":1,"job":{"pool":"main","ranks":[{"gpus":1,"node":"node1"}],"command":"echo boom; exit 3","image":null,"name_prefix":"gpu","launch":"all","entry":null,"worker_entry":null,"init":null,"pod":{},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0},"created_at":1798208336.2448347,"stamp":1798208336,"state":"failed","vetted":true,"ranks":[{"node":"node1","resources":{"gpus":1},"uid":"cl3u74ic2sfl0yj/0","address":"127.0.0.1","exit_code":3,"marks":{"scanned":27,"start":0,"done":null,"error":17},"log_closed":true,"gap":null}],"occupies_pool":false,"queued_at":1798208336.2448347,"admitted_at":1798208336.2469325,"up_at":1798208336.3011494,"started_at":1798208336.3114624,"ended_at":1798208336.341148,"ending":{"state":"failed","reason":"exit_code","detail":"rank 0 on node1 exited with code 3","rank":0,"last_lines":"boom","given_up":false},"successor":null}');
INSERT INTO "runs" VALUES(14,'k0qvr52shd8v9ox','zg4c8poo7xluo74',1,'stopping',0,0,'{"id":"k0qvr52shd8v9ox","session_id":"zg4c8poo7xluo74","key":{"user":"7","task":"2"},"number":1,"job":{"pool":"main","ranks":[{"gpus":4,"node":"node1"},{"gpus":4,"node":"node2"}],"command":"first","image":null,"name_prefix":"gpu","launch":"lead","entry":"trap '''' TERM; echo 111Start111; sleep 600","worker_entry":null,"init":{"path":"/dev/null","argument":" --ip={ip} --nodes={nodes} --model_parameters={params} --mp_size={mp_size} --user_id={uid} --task_id={tid} --model_type={modelType} --cmd={cmd} --distributingMethod={distributingMethod} --modelName={modelName} --model_url={originalModelUrl}","fields":{"cmd":"first","params":"","modelType":"6","modelName":"","originalModelUrl":"","distributingMethod":"0","uid":"7","tid":"2","nodes":"2","mp_size":"4"},"check":true},"pod":{"spec":{"nodeSelector":{"disk":"ssd"}}},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0},"created_at":1798208336.3509078,"stamp":1798208336,"state":"stopping","vetted":true,"ranks":[{"node":"node1","resources":{"gpus":4},"uid":"k0qvr52shd8v9ox/0","address":"127.0.0.1","exit_code":null,"marks":{"scanned":0,"start":null,"done":null,"error":null},"log_closed":false,"gap":null},{"node":"node2","resources":{"gpus":4},"uid":"k0qvr52shd8v9ox/1","address":"127.0.0.1","exit_code":null,"marks":{"scanned":12,"start":0,"done":null,"error":null},"log_closed":false,"gap":null}],"occupies_pool":true,"queued_at":1798208336.3509078,"admitted_at":1798208336.3525553,"up_at":1798208336.4102638,"started_at":1798208336.430071,"ended_at":null,"ending":{"state":"stopped","reason":"requested","detail":"the run was given up, to be started again","rank":null,"last_lines":"","given_up":true},"successor":{"job":{"pool":"main","ranks":[{"gpus":4,"node":"node1"},{"gpus":4,"node":"node2"}],"command":"second","image":null,"name_prefix":"gpu","launch":"lead","entry":"trap '''' TERM; echo 111Start111; sleep 600","worker_entry":null,"init":{"path":"/dev/null","argument":" --ip={ip} --nodes={nodes} --model_parameters={params} --mp_size={mp_size} --user_id={uid} --task_id={tid} --model_type={modelType} --cmd={cmd} --distributingMethod={distributingMethod} --modelName={modelName} --model_url={originalModelUrl}","fields":{"cmd":"second","params":"","modelType":"6","modelName":"","originalModelUrl":"","distributingMethod":"0","uid":"7","tid":"2","nodes":"2","mp_size":"4"},"check":true},"pod":{"spec":{"nodeSelector":{"disk":"ssd"}}},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0},"refusal":null,"vetted":true}}');
INSERT INTO "runs" VALUES(21,'xbw891m2b7o621d','fdkv2ydrqisc0uo',1,'queued',0,0,'{"id":"xbw891m2b7o621d","session_id":"fdkv2ydrqisc0uo","key":{"user":"7","task":"3"},"number":1,"job":{"pool":"main","ranks":[{"gpus":1,"node":"node1"}],"command":"echo waiting","image":null,"name_prefix":"gpu","launch":"all","entry":null,"worker_entry":null,"init":null,"pod":{},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0},"created_at":1798208336.4386716,"stamp":1798208336,"state":"queued","vetted":true,"ranks":[],"occupies_pool":false,"queued_at":1798208336.4386716,"admitted_at":null,"up_at":null,"started_at":null,"ended_at":null,"ending":null,"successor":null}');
CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        pool TEXT,  -- where its volume is, once a run has been placed
        UNIQUE (user, task)
    );
INSERT INTO "sessions" VALUES('1mm0mg1as4fdekf','7','1','main');
INSERT INTO "sessions" VALUES('zg4c8poo7xluo74','7','2','main');
INSERT INTO "sessions" VALUES('fdkv2ydrqisc0uo','7','3',NULL);
CREATE TABLE tokens (
        id TEXT PRIMARY KEY,
        digest TEXT NOT NULL UNIQUE,
        user TEXT NOT NULL,
        admin INTEGER NOT NULL,
        created_at REAL NOT NULL
    );
INSERT INTO "tokens" VALUES('917cecb3e38064ca','ebd83d4791739aae2db16272e1fac23bf6f4ebe4d4b822037e4f2f53096edc65','admin',1,1.79820833614973831175e+09);
CREATE INDEX runs_unsettled ON runs (arrival) WHERE NOT settled;
CREATE INDEX runs_unarchived ON runs (arrival) WHERE NOT archived;
CREATE INDEX outbox_by_session ON outbox (channel, user, task, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',23);
INSERT INTO "sqlite_sequence" VALUES('outbox',8);
COMMIT;
PRAGMA user_version = 1;
