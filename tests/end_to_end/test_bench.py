"""Varying an experiment from the command line, and the published figures beside a recipe."""

import re

import pytest
from golden import assert_golden, opening
from programs import Client, unwrapped

import gpuferry


def spec_of(words):
    return Client().json(f"run {words} --print-spec")


def test_one_value_and_a_list_have_a_field_each():
    single = spec_of("overlap --jobs 4 --streams 2")["overlap"]
    assert {name: value for name, value in single.items() if value} == {"jobs": 4, "streams": 2}
    lists = spec_of("matmul-overlap --jobs 1..4 --streams 2,3")["overlap"]
    assert (lists["job_counts"], lists["stream_counts"]) == ([1, 2, 4], [2, 3])
    assert "jobs" not in lists


@pytest.mark.parametrize("flag", ["--shape", "--sizes", "--elements"])
def test_a_shape_replaces_a_recipes_size_and_heads_its_table(daemon, flag):
    text = daemon("h100").client(f"run heat {flag} 1024x512 --iterations 1,8").stdout
    assert "1024x512 / 8" in text and "2048" not in text


def test_a_refusal_names_the_flag(daemon):
    client = daemon("h100").client
    for words, cause in (
        ("overlap --jobs 1,999", "--jobs: 999"),
        ("overlap --shape 12by12", "--shape: '12by12'"),
        ("transfer --streams 0", "--streams: 0"),
    ):
        assert cause in client(f"run {words}", status=2).stderr


def test_lists_give_a_table_and_a_plot(daemon):
    client = daemon("h100", "--host-name=node").client
    curve = client("run overlap --shape 1024x1024 --streams 1..8 --plot").stdout
    assert_golden("streams-overlap", curve)
    parts = client("run transfer --sizes 64MiB --memory pinned --streams 1,4").stdout
    assert_golden("streams-transfer", parts)


def test_parts_and_batches_add_no_metric_series(daemon):
    server = daemon("h100")
    server.client("run transfer --sizes 1MiB --direction h2d --memory pinned --streams 1,2,4")
    server.client("run batch --sizes 1KiB --copies 1024")
    page = server.scrape()
    assert len(re.findall(r"^gpuferry_transfer_bytes_per_second\{", page, re.MULTILINE)) == 1


def test_a_recipe_is_described_without_a_daemon():
    described = [Client()("recipes", name).stdout for name in ("vector-add", "small-copies")]
    assert_golden("recipes", "\n".join(described))
    (info,) = Client().json("recipes vector-add")["recipes"]
    assert "220 ms" in [figure["value"] for figure in info["published"]]
    assert "Numba Vectorize" in info["write_up"]
    assert not Client().json("recipes small-copies")["recipes"][0]["published"]
    assert "pinned-vs-pageable" in Client()("recipes vector", status=2).stderr


@pytest.mark.parametrize("recipe", ["pinned-vs-pageable", "matmul-overlap", "vector-add", "heat"])
def test_a_run_sets_its_own_figure_beside_each_published_one(daemon, recipe):
    client = daemon("h100").client
    text = client("run", recipe).stdout
    (info,) = client.json("recipes", recipe)["recipes"]
    assert info["write_up"] in unwrapped(text)
    for figure in info["published"]:
        assert re.search(rf"{re.escape(figure['name'])} +{re.escape(figure['value'])} +\d", text)
    assert "published" not in str(client.json("runs show last")["measurements"])


@pytest.mark.parametrize("words", ["matmul-overlap --jobs 5", "heat --shape 64x64"])
def test_another_problem_is_not_set_beside_the_published_one(daemon, words):
    assert "published" not in daemon("h100").client(f"run {words}").stdout.lower()


def test_compare_opens_with_what_the_streams_did(daemon):
    client = daemon("h100").client
    ids = [client.json(f"run overlap --strategy streams --streams {n}")["id"] for n in (1, 4)]
    assert_golden("answer-more-streams", opening(client("compare", *ids).stdout))


def test_a_mistyped_folder_is_named_whatever_the_daemon_says(dead_address):
    said = Client()("--server", dead_address, "export", "resluts", status=3).stderr
    assert "'resluts'" in said


def test_python_takes_lists_and_shapes_and_shows_them(daemon):
    with gpuferry.connect(daemon("h100").address) as host:
        run = host.run("matmul-overlap", shape=(64, 128), jobs=[1, 2, 4], strategy="lanes")
        assert list(run.message.spec.overlap.shapes) == ["64x128"]
        assert re.search(r"jobs +shape", str(run)) and "64x128" in str(run)
        assert run.plot().axes[0].get_xlabel() == "jobs"
        again = host.dry_run(run, jobs=3, sizes="1MiB").overlap
        assert (again.jobs, list(again.job_counts), list(again.shapes)) == (3, [], [])
        parts = host.run("transfer", sizes="4MiB", streams="1..4", direction="h2d", memory="pinned")
        assert list(parts.plot().axes[0].lines[0].get_xdata()) == [1, 2, 4]
