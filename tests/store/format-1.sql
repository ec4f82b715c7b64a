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
INSERT INTO "hub" VALUES('bee8bb4eab77c448');
CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        channel TEXT NOT NULL,
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        notice TEXT NOT NULL
    );
INSERT INTO "outbox" VALUES(1,'status','7','1','{"event":"queued","run_id":"v1fytiyqrt34w4r","state":"queued"}');
INSERT INTO "outbox" VALUES(2,'status','7','1','{"event":"up","run_id":"v1fytiyqrt34w4r","state":"starting"}');
INSERT INTO "outbox" VALUES(3,'status','7','1','{"event":"started","run_id":"v1fytiyqrt34w4r","state":"running"}');
INSERT INTO "outbox" VALUES(4,'status','7','1','{"event":"ended","run_id":"v1fytiyqrt34w4r","state":"failed"}');
INSERT INTO "outbox" VALUES(5,'status','7','2','{"event":"queued","run_id":"ryvklt4f0twv25v","state":"queued"}');
INSERT INTO "outbox" VALUES(6,'status','7','2','{"event":"up","run_id":"ryvklt4f0twv25v","state":"starting"}');
INSERT INTO "outbox" VALUES(7,'status','7','2','{"event":"started","run_id":"ryvklt4f0twv25v","state":"running"}');
INSERT INTO "outbox" VALUES(8,'status','7','3','{"event":"queued","run_id":"h2k536dzpvmgdxu","state":"queued"}');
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
INSERT INTO "runs" VALUES(1,'v1fytiyqrt34w4r','toqcnidvhtglvv5',1,'failed',1,0,'{"id":"v1fytiyqrt34w4r","session_id":"toqcnidvhtglvv5","key":{"user":"7","task":"1"},"number":1,"job":{"pool":"main","ranks":[{"gpus":1,"node":"node1"}],"command":"echo boom; exit 3","image":null,"name_prefix":"gpu","launch":"all","entry":null,"worker_entry":null,"init":null,"pod":{},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0},"created_at":1798207303.5306325,"stamp":1798207303,"state":"failed","vetted":true,"ranks":[{"node":"node1","resources":{"gpus":1},"uid":"v1fytiyqrt34w4r/0","address":"127.0.0.1","exit_code":3,"marks":{"scanned":27,"start":0,"done":null,"error":17},"log_closed":true,"gap":null}],"occupies_pool":false,"queued_at":1798207303.5306325,"admitted_at":1798207303.53337,"up_at":1798207303.586428,"started_at":1798207303.592831,"ended_at":1798207303.6233602,"ending":{"state":"failed","reason":"exit_code","detail":"rank 0 on node1 exited with code 3","rank":0,"last_lines":"boom","given_up":false},"successor":null}');
INSERT INTO "runs" VALUES(14,'ryvklt4f0twv25v','818lu7hwyd5e69p',1,'stopping',0,0,'{"id":"ryvklt4f0twv25v","session_id":"818lu7hwyd5e69p","key":{"user":"7","task":"2"},"number":1,"job":{"pool":"main","ranks":[{"gpus":4,"node":"node1"},{"gpus":4,"node":"node2"}],"command":"first","image":null,"name_prefix":"gpu","launch":"lead","entry":"trap '''' TERM; echo 111Start111; sleep 600","worker_entry":null,"init":{"path":"/dev/null","argument":" --ip={ip} --nodes={nodes} --model_parameters={params} --mp_size={mp_size} --user_id={uid} --task_id={tid} --model_type={modelType} --cmd={cmd} --distributingMethod={distributingMethod} --modelName={modelName} --model_url={originalModelUrl}","fields":{"cmd":"first","params":"","modelType":"6","modelName":"","originalModelUrl":"","distributingMethod":"0","uid":"7","tid":"2","nodes":"2","mp_size":"4"},"check":true},"pod":{"spec":{"nodeSelector":{"disk":"ssd"}}},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0},"created_at":1798207303.6329668,"stamp":1798207303,"state":"stopping","vetted":true,"ranks":[{"node":"node1","resources":{"gpus":4},"uid":"ryvklt4f0twv25v/0","address":"127.0.0.1","exit_code":null,"marks":{"scanned":0,"start":null,"done":null,"error":null},"log_closed":false,"gap":null},{"node":"node2","resources":{"gpus":4},"uid":"ryvklt4f0twv25v/1","address":"127.0.0.1","exit_code":null,"marks":{"scanned":12,"start":0,"done":null,"error":null},"log_closed":false,"gap":null}],"occupies_pool":true,"queued_at":1798207303.6329668,"admitted_at":1798207303.6343727,"up_at":1798207303.6815436,"started_at":1798207303.6993504,"ended_at":null,"ending":{"state":"stopped","reason":"requested","detail":"the run was given up, to be started again","rank":null,"last_lines":"","given_up":true},"successor":{"job":{"pool":"main","ranks":[{"gpus":4,"node":"node1"},{"gpus":4,"node":"node2"}],"command":"second","image":null,"name_prefix":"gpu","launch":"lead","entry":"trap '''' TERM; echo 111Start111; sleep 600","worker_entry":null,"init":{"path":"/dev/null","argument":" --ip={ip} --nodes={nodes} --model_parameters={params} --mp_size={mp_size} --user_id={uid} --task_id={tid} --model_type={modelType} --cmd={cmd} --distributingMethod={distributingMethod} --modelName={modelName} --model_url={originalModelUrl}","fields":{"cmd":"second","params":"","modelType":"6","modelName":"","originalModelUrl":"","distributingMethod":"0","uid":"7","tid":"2","nodes":"2","mp_size":"4"},"check":true},"pod":{"spec":{"nodeSelector":{"disk":"ssd"}}},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0},"refusal":null,"vetted":true}}');
INSERT INTO "runs" VALUES(21,'h2k536dzpvmgdxu','nkn9pi8a9dcpfk8',1,'queued',0,0,'{"id":"h2k536dzpvmgdxu","session_id":"nkn9pi8a9dcpfk8","key":{"user":"7","task":"3"},"number":1,"job":{"pool":"main","ranks":[{"gpus":1,"node":"node1"}],"command":"echo waiting","image":null,"name_prefix":"gpu","launch":"all","entry":null,"worker_entry":null,"init":null,"pod":{},"mount_path":null,"stop_grace":10.0,"start_timeout":1200.0},"created_at":1798207303.707778,"stamp":1798207303,"state":"queued","vetted":true,"ranks":[],"occupies_pool":false,"queued_at":1798207303.707778,"admitted_at":null,"up_at":null,"started_at":null,"ended_at":null,"ending":null,"successor":null}');
CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        pool TEXT,  -- where its volume is, once a run has been placed
        UNIQUE (user, task)
    );
INSERT INTO "sessions" VALUES('toqcnidvhtglvv5','7','1','main');
INSERT INTO "sessions" VALUES('818lu7hwyd5e69p','7','2','main');
INSERT INTO "sessions" VALUES('nkn9pi8a9dcpfk8','7','3',NULL);
CREATE TABLE tokens (
        id TEXT PRIMARY KEY,
        digest TEXT NOT NULL UNIQUE,
        user TEXT NOT NULL,
        admin INTEGER NOT NULL,
        created_at REAL NOT NULL
    );
INSERT INTO "tokens" VALUES('aedfadd5098af75d','ee4736d9d0582f3fadd47d2fc7138f0d430c938bce642a46f05c6aee09d237b8','admin',1,1.79820730345189762119e+09);
CREATE INDEX runs_unsettled ON runs (arrival) WHERE NOT settled;
CREATE INDEX runs_unarchived ON runs (arrival) WHERE NOT archived;
CREATE INDEX outbox_by_session ON outbox (channel, user, task, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',23);
INSERT INTO "sqlite_sequence" VALUES('outbox',8);
COMMIT;
PRAGMA user_version = 1;
