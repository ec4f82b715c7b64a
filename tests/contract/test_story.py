"""A researcher's whole loop, from the command line."""

import json

from tests.support.notebooks import Browser, debug_settings
from tests.support.terminal import CommandLine
from tests.support.waiting import until

TRAIN = """
import os, pathlib, signal, sys, time
model = pathlib.Path(os.environ["HUB_MODEL_DIR"])
data = pathlib.Path(os.environ["HUB_DATASET_DIR"], "digits/train.txt").read_text().split()
if (model / "checkpoint").exists():
    print("resumed at", (model / "checkpoint").read_text())
    (model / "final").mkdir()
    (model / "final/weights").write_text(str(sum(map(int, data))))
    sys.exit()
signal.signal(signal.SIGTERM, lambda *_: sys.exit((model / "checkpoint").write_text("step 7") and 1))
print("training with", *sorted(os.listdir()))
time.sleep(600)
"""
EVALUATE = """
import json, os, subprocess, sys
answer = int(subprocess.check_output([sys.executable, "predict.py"]))
truth = int(open(os.environ["HUB_DATASET_DIR"] + "/answers/truth.txt").read())
json.dump({"error": abs(answer - truth)}, open(os.environ["HUB_SCORES"], "w"))
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_code_and_data_in_and_a_scored_model_out(site, tmp_path):
    data, work = tmp_path / "data", tmp_path / "work"
    write(data, {"digits/train.txt": "1 2 3", "answers/truth.txt": "15", "judge/evaluate.py": EVALUATE})
    predict = 'import os; print(open(os.environ["HUB_BASE_MODEL_DIR"] + "/weights").read())'
    write(work, {"train.py": TRAIN, "predict.py": predict, ".gitignore": "*.tmp", "big.tmp": "no"})
    sums = {"evaluator": {"path": data / "judge"}, "command": 'python3 "$HUB_EVALUATOR_DIR/evaluate.py"'}
    catalog = {
        "datasets": {"digits": {"path": data / "digits"}, "answers": {"path": data / "answers", "users": []}},
        "sizes": {"small": {"gpus": 2, "memory": "1Gi"}},
        "benchmarks": {"sums": {**sums, "dataset": "answers", "requires": ["predict.py"]}},
    }
    hub = site.serve(site.for_everyone, catalog=catalog, debug=debug_settings(site))
    ada, trainhub = hub.api.as_user("ada"), CommandLine(work)
    trainhub.variables |= {"TRAINHUB_URL": ada.url, "TRAINHUB_TOKEN": ada.token}

    trainhub("run", "-d", "-t", "first", "--upload=.", "--size=small", "--dataset=digits", "python3 train.py")
    ada.stream(session="/sessions/ada/first").until("log", "train.py")
    assert trainhub("logs", "first").stdout == "training with .gitignore predict.py train.py\n"
    trainhub("stop", "first")
    assert ada.until("stopped", session="/sessions/ada/first")["ranks"][0]["gpus"] == 2
    assert trainhub("restart", "first").stdout == "resumed at step 7\n"

    site.await_empty()
    assert [file["name"] for file in json.loads(trainhub("files", "first", "--json").stdout)] == [
        "checkpoint",
        "final",
    ]
    trainhub("get", "first", "final", "-o", tmp_path)
    assert (tmp_path / "final/weights").read_text() == "6"

    double = 'echo $(($(cat "$HUB_BASE_MODEL_DIR/final/weights") * 2)) > "$HUB_MODEL_DIR/weights"'
    trainhub("run", "-t", "second", "--continue-from=first", double)
    scored = trainhub("run", "-t", "score", "--benchmark=sums", "--continue-from=second", "--upload=.")
    assert "score: error=3" in scored.stderr
    assert [
        (each["task"], each["scores"]) for each in json.loads(trainhub("scores", "sums", "--json").stdout)
    ] == [("score", {"error": 3.0})]

    trainhub("run", "-d", "-t", "look", "--kind=debug", "--upload=.", "--continue-from=second")
    until(lambda: ada.ok("GET", "/sessions/ada/look")["state"] == "running")
    browser = Browser(trainhub("notebook", "look").stdout.strip()).enter()
    assert b"jupyter-config-data" in browser.call("GET", "lab").body
    cell = 'import os; print(open(os.environ["HUB_BASE_MODEL_DIR"] + "/weights").read().strip())'
    assert browser.run_cell(cell).strip() == "12"
    assert browser.call("GET", "api/contents/code/train.py").json["content"] == TRAIN
    browser.call("POST", "api/contents", '{"type": "notebook"}')
    trainhub("stop", "look")
    ada.until("stopped", session="/sessions/ada/look")
    site.await_empty()
    assert "Untitled.ipynb" in trainhub("files", "look").stdout
    trainhub("rm", "first", "second", "score", "look")
    until(lambda: not site.volumes(), "the volumes to go")
