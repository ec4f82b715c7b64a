"""Helm, on the chart in deploy/."""

import json
import subprocess

from tests.support.hub import ROOT, clean_environment
from tests.support.needs import HELM, KUBECONFIG

CHART = ROOT / "deploy/trainhub"


def helm(*arguments, values=None, code=0):
    """What it printed: its complaint, if it is meant to fail."""
    given = () if values is None else ("--values", "-")
    done = subprocess.run(
        [HELM, *arguments, *given],
        input=json.dumps(values),
        env={**clean_environment(), "KUBECONFIG": str(KUBECONFIG)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stderr if code else done.stdout


def template(values, namespace="lab", *options, code=0):
    values = {"image": {"repository": "unused"}, **values}
    return helm("template", "trainhub", CHART, "--namespace", namespace, *options, values=values, code=code)
