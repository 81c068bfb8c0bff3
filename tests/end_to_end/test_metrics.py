"""The /metrics page."""

import re
from pathlib import Path

from programs import QUICK, run, tool, wait_for

HERE = Path(__file__).parent
TRANSFER = "gpuferry_transfer_bytes_per_second"


def test_the_page_is_the_golden_one_and_promtool_accepts_it(daemon):
    server = daemon(
        "v100,generation=2,uplink=hidden,busy-file=job",
        "--host-name=node",
        '--label=Instance type="a"\\b',
        "--probe-interval=100ms",
    )
    server.client("check")
    server.client(QUICK)
    Path("job").touch()
    wait_for(lambda: server.series("gpuferry_link_traffic_bytes_total"))
    page = wait_for(lambda: 'code="OK",method="WatchRun"} 2' in (text := server.scrape()) and text)
    own = [line for line in page.splitlines() if "gpuferry_" in line]
    shape = [line if line.startswith("#") else line.rpartition(" ")[0] for line in own]
    shape = [re.sub(r'(\bversion=)"[^"]*"', r'\1""', line) for line in shape]
    assert sorted(shape) == sorted((HERE / "metrics.golden").read_text().splitlines())
    run(tool("promtool"), "check", "metrics", input=page)


def test_other_runs_neither_touch_the_checks_figures_nor_add_series_without_bound(daemon):
    server = daemon("v100,noise=0.02")
    server.client("check")
    checked = server.series(TRANSFER, source="check")
    server.client("check --min-h2d 100GB/s --precision 2%", status=1)
    server.client("run transfer --sizes 64MiB")
    count = len(server.series(TRANSFER))
    server.client("run transfer --sizes 1000..9000:50 --label any=thing")
    assert len(server.series(TRANSFER)) == count
    assert server.series(TRANSFER, source="check") == checked
    assert server.series("gpuferry_check_verdict") == [0]


def test_the_latest_values_come_back_after_a_restart(daemon):
    server = daemon()
    server.client("check")
    server.client(QUICK)
    before = server.series(TRANSFER), server.series("gpuferry_check_timestamp_seconds")
    server.kill()
    server.start()
    assert (server.series(TRANSFER), server.series("gpuferry_check_timestamp_seconds")) == before
    assert all(before)
