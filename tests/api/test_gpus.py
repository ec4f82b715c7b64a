from tests.support.api import S
from tests.support.nvidia_smi import break_driver, serve_with_cards

FIGURES = "use_percent", "memory_bytes", "memory_total_bytes", "celsius", "watts", "watts_limit"
GIB = 2**30


def test_a_rank_shows_its_own_gpus_and_what_they_do_not_report(local):
    api = serve_with_cards(local)
    api.submit(local.gate(), gpus=3)
    api.until("running")
    (rank,) = api.ok("GET", f"{S}/gpus")["items"]
    assert (rank["rank"], rank["node"], rank["problem"]) == (0, "node1", None)
    assert {gpu["name"] for gpu in rank["gpus"]} == {"NVIDIA H100 80GB HBM3"}
    assert [[gpu[name] for name in FIGURES] for gpu in rank["gpus"]] == [
        [97, 60 * GIB, 80 * GIB, 71, 612.34, 700],
        [None, 0, 80 * GIB, None, None, None],
        [0, None, None, 33, 68.5, None],
    ]

    break_driver(local)
    (other,) = api.ok("GET", "/sessions/8/other/gpus")["items"]
    assert other["gpus"] == []
    assert other["problem"].startswith("nvidia-smi failed: Failed to initialize NVML")

    local.open()
    api.until("succeeded")
    assert api.ok("GET", f"{S}/gpus") == {"items": []}
