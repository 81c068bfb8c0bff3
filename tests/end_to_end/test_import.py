"""The exit statuses of import, and the bandwidthTest mode's flags through the real command line."""

from golden import assert_golden, opening
from programs import Client, run

# The layout is bandwidthTest's; the figure is made up.
CSV = "bandwidthTest-H2D-Pinned, Bandwidth = 12.0 GB/s, Time = 0.1 s, Size = 32000000 bytes\n"
ERROR = 'CUDA error at bandwidthTest.cu:1 code=719(cudaErrorLaunchFailure) "f()"\n'


def test_a_warning_fails_a_strict_import_which_still_prints_the_figures():
    Client()("import - --strict", input=CSV)
    assert "cudaErrorLaunchFailure" in Client()("import -", input=CSV + ERROR).stdout
    strict = Client().json("import - --strict", input=CSV + ERROR, status=1)
    assert [m["bytes_per_second"] for m in strict["measurements"]] == [12e9]


def test_compare_cannot_tell_from_a_program_that_failed(home):
    for name, text in (("good.json", CSV), ("bad.json", CSV + ERROR)):
        (home / name).write_text(Client()("import - --format json", input=text).stdout)
    Client()("compare good.json good.json")
    assert Client().json("compare good.json bad.json", status=4)["doubts"]


def test_a_failure_with_no_figures_is_bad_input_and_is_quoted():
    assert "cudaErrorLaunchFailure" in Client()("import -", input=ERROR, status=2).stderr


def test_the_bandwidth_test_mode_takes_values_from_the_next_word():
    client = Client("--simulate", "v100,gpus=2")
    printed = client("compat bandwidthTest --memory pageable --htod --device 1").stdout
    imported = Client().json("import - --strict", input=printed)
    assert [(m["gpu"], m["direction"], m["memory"]) for m in imported["measurements"]] == [
        (1, "DIRECTION_H2D", "MEMORY_PAGEABLE")
    ]


def test_the_answer_gives_the_range_the_slowest_gpu_and_the_kind_of_copy():
    matrix = "memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)\n 0 1 2\n 0 24.00 7.00 23.00\n"
    said = Client()("import -", input="Running host_to_device_memcpy_ce.\n" + matrix).stdout
    assert_golden("answer-import", opening(said))


def test_the_bandwidth_test_mode_has_only_the_originals_exit_statuses():
    command = Client("--simulate=v100").command("compat bandwidthTest")
    assert "cannot print" in run("sh", "-c", '"$@" >/dev/full', "sh", *command, status=1).stderr
    Client("--config=absent.toml")("compat bandwidthTest", status=1)
