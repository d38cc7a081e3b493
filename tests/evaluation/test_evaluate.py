"""`seqwgan evaluate`, with judges that train for only a moment."""

import html
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import seqwgan
from seqwgan._evaluation.scores.convolutions import ConvolutionScorer
from seqwgan._evaluation.training_score import score_kind
from seqwgan._runs.checkpoint import read
from tests.commands import assert_refused, seqwgan_command, summary, train
from tests.data_files import up_and_down, write
from tests.image_sets import IMAGES, LABELS, write_set

ODD_NAME = "<script>alert(1)</script> {{ 7 * 7 }} 温度"


def evaluate(run, *arguments):
    result = seqwgan_command("evaluate", run, "--json", *arguments)
    assert result.status == 0, result.err
    return json.loads(result.out, parse_constant=pytest.fail)


def waves(count, seed):
    """Class 0 rises and class 1 falls."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    slope = (1 - 2 * labels)[:, None, None] * np.linspace(-1, 1, 8)[:, None]
    return {"x": slope + 0.3 * rng.normal(size=(count, 8, 2)), "labels": labels}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waves")
    np.savez(folder / "real.npz", **waves(300, 0))
    assert (
        train(folder / "run", "data=file", f"data.path={folder}/real.npz", "eval.every=2").status
        == 0
    )
    return folder / "run"


def judged(run, **arrays):
    np.savez("other.npz", **arrays)
    return evaluate(run, "--samples", "other.npz", "--judges", 0, "-o", "plots")


@pytest.mark.broad
@pytest.mark.usefixtures("no_report")
def test_a_perfect_generator_scores_as_real_data_does(run):
    result = judged(run, **waves(300, 1))
    assert result["warnings"] == []
    for name in (
        "label_agreement",
        "train_on_synthetic",
        "coverage",
        "variety",
        "nearest_training",
    ):
        score = result["scores"][name]
        assert score["generated"] == pytest.approx(score["real"], rel=0.12), name
    assert result["scores"]["label_agreement"]["generated"] == 1


@pytest.mark.usefixtures("no_report")
def test_wrong_labels_show(run):
    arrays = waves(300, 1)
    scores = judged(run, x=arrays["x"], labels=1 - arrays["labels"])["scores"]
    assert [scores[name]["generated"] for name in ("label_agreement", "train_on_synthetic")] == [
        0,
        0,
    ]


@pytest.mark.usefixtures("no_report")
def test_real_patients_among_the_samples_are_counted():
    def patients(seed):
        rng = np.random.default_rng(seed)
        ids = np.repeat(np.arange(312), rng.integers(1, 8, 312))
        columns = {"age": rng.uniform(20, 90, 312)[ids], "bili": rng.lognormal(size=len(ids))}
        columns["pulse"] = rng.normal(70, 9, len(ids))
        return pd.DataFrame({"id": ids, **columns}).round(2)

    real, fresh = patients(0), patients(1)
    real.to_csv("real.csv", index=False)
    pd.concat([real[real.id < 60], fresh[fresh.id >= 60]]).to_csv("mixed.csv", index=False)
    train("run", "data=file", "data.path=real.csv", "data.id_column=id", "train.steps=1")
    text = seqwgan_command("evaluate", "run", "--samples", "mixed.csv", "--judges", 0).out
    assert "(60 exact" in text.split("Warning: Copying:")[1].splitlines()[0]
    assert "no sign" not in text
    assert "no guarantee of privacy" in text


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    """A number with blanks and a name that looks like code, a category, and uneven times."""
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    columns = {"id": ids, "day": rng.integers(1, 30, (40, 4)).cumsum(1).ravel()}
    columns[ODD_NAME] = np.where(rng.random(160) < 0.3, np.nan, rng.normal(size=160))
    frame = pd.DataFrame(columns | {"ward": rng.choice(["<b>north", "south"], 40)[ids]})
    folder = tmp_path_factory.mktemp("table")
    frame.to_csv(folder / "real.csv", index=False)
    roles = (f"data.path={folder}/real.csv", "data.id_column=id", "data.time_column=day")
    assert train(folder / "run", "data=file", *roles, "train.steps=1").status == 0
    return folder / "run"


@pytest.mark.broad
@pytest.mark.usefixtures("no_report")
def test_times_are_judged_if_the_samples_have_them(table_run):
    samples = seqwgan.load(table_run).sample(40, seed=0)
    np.savez("x.npz", x=samples.x)
    for given, has_times in ((samples, True), ("x.npz", False)):
        result = seqwgan.evaluate(table_run, samples=given, judges=0)
        assert (
            "day (gap)" in {each["column"] for each in result["validity"]["patterns"]}
        ) == has_times
        assert any("no dates or times" in note for note in result["notes"]) != has_times


def test_the_report_stands_alone_and_keeps_names_as_text(table_run):
    frame = pd.read_csv(table_run.parent / "real.csv")
    frame.assign(**{ODD_NAME: 0.0}).to_csv("zeros.csv", index=False)
    result = evaluate(table_run, "--samples", "zeros.csv", "--judges", 0, "-o", "out")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = lambda text: texts.extend([text.strip()] if text.strip() else [])
    parser.feed(page := Path("out/report.html").read_text("utf-8"))
    assert texts[2] == result["verdict"]  # after the title and the style
    assert {ODD_NAME, "<b>north", "day (gap)", "This report shows real data."} <= set(texts)
    assert not {"script", "link"} & {tag for tag, _ in tags}
    targets = {f"#{found['id']}" for _, found in tags if "id" in found}
    assert {found["href"] for tag, found in tags if tag == "a"} <= targets
    failure = next(text for text in page.split("<li>") if text.startswith("<b>Zeros</b>"))
    assert f'<a href="#column-0">{html.escape(ODD_NAME)}</a>' in failure.partition("</li>")[0]
    section = page.partition('<h3 id="column-0">')[2].partition("<h3")[0]
    assert section.startswith(html.escape(ODD_NAME))
    assert "Zeros: the share of exact zeros is too high" in section
    assert "The data is real.csv, 36 training sequences" in " ".join(page.split())
    assert {"What to try:", "Coverage", "TimeGAN's scores. Set --judges above 0 for them."} <= set(
        texts
    )
    assert [text for text in texts if text.endswith("never changes within a sequence")]
    assert {found["src"][:15] for _, found in tags if "src" in found} == {"data:image/png;"}


@pytest.mark.parametrize("score", ["detection", "features"])
@pytest.mark.usefixtures("no_report")
def test_a_huge_value_in_the_held_out_part_gives_a_message(score):
    x = np.random.default_rng(0).normal(size=(200, 1))
    x[-3] = 1e60
    np.save("x.npy", x)
    settings = ("data.window=4", "train.steps=1", "eval.every=1", f"eval.score={score}")
    assert (
        "1e+60 in the held-out part" in train("run", "data=file", "data.path=x.npy", *settings).err
    )
    assert Path("run/checkpoints/best.pt").exists()
    if score == "detection":
        assert "1e+60" in evaluate("run", "--judges", 0)["warnings"][0]


def test_scores_of_another_kind_are_never_compared(run, monkeypatch):
    shutil.copytree(run, "run")
    monkeypatch.setattr(ConvolutionScorer, "__call__", lambda self, generator, seed: 9.0)
    assert (
        seqwgan_command("train", "resume=run", "train.steps=5", "eval.score=features").status == 0
    )
    assert (summary("run")["score"], summary("run")["best_step"]) == (9, 5)
    old = read(Path(__file__).parents[1] / "checkpoints/v2.pt")
    assert score_kind(old.config, old.spec)[0] == "features"


@pytest.mark.usefixtures("no_report")
def test_copied_windows_of_a_drifting_series_are_caught_and_fresh_ones_are_not():
    def walk(seed):
        return np.random.default_rng(seed).normal(size=(600, 2)).cumsum(0)

    np.save("walk.npy", walk(0))
    np.save("fresh.npy", walk(1))
    train("run", "data=file", "data.path=walk.npy", "data.window=10")
    for name, is_copy in (("walk.npy", True), ("fresh.npy", False)):
        warnings = evaluate("run", "--samples", name, "--judges", 0)["warnings"]
        assert any("Copying" in text for text in warnings) == is_copy


@pytest.mark.slow
def test_the_run_s_own_samples_as_text_and_again_the_same(run):
    shutil.copytree(run, "run")
    state, first = torch.get_rng_state(), evaluate("run", "--judges", 2)
    assert first["checkpoint"] == "run/checkpoints/best.pt"
    assert first["scores"]["predictive"].keys() >= {"generated_spread", "real", "constant"}
    assert len(first["scores"]) == 15
    assert [each.keys() for each in first["baselines"].values()] == [first["scores"].keys()] * 2
    text = seqwgan_command("evaluate", "run", "--judges", 2).out
    assert f"{first['scores']['discriminative_32']['generated']:.4f} ±" in text
    assert json.loads(Path("run/evaluation/scores.json").read_text()) == first
    assert {p.stem for p in Path("run/evaluation").glob("*.png")} == {
        "overview",
        "samples",
        "columns",
    }
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("shape", [(3, 150, 1), (5, 1, 3), (2, 4, 1)])
@pytest.mark.slow
def test_few_sequences_one_channel_or_one_step(shape):
    np.save("x.npy", np.random.default_rng(0).normal(size=shape))
    train("run", "data=file", "data.path=x.npy", "train.steps=1", "eval.every=0")
    assert evaluate("run", "--judges", 1)["scores"]["marginal"]["generated"] > 0


@pytest.mark.slow
def test_unequal_lengths_in_our_table_and_in_the_user_s():
    roles = ("data.id_column=who", "data.label_column=trend")
    train("run", "data=file", f"data.path={up_and_down()}", *roles)
    seqwgan_command("sample", "run", "-o", "fake.csv")
    assert evaluate("run", "--samples", "fake.csv", "--judges", 1)["sequences"] == 100
    result = evaluate("run", "--samples", "trends.csv", "--test", "trends.csv", "--judges", 0)
    assert result["scores"]["copies"]["generated"] == pytest.approx(36 / 40)  # 4 are held out
    assert any("tested on 40" in note for note in result["notes"])


@pytest.mark.slow
def test_images(tmp_path):
    write_set(tmp_path)
    train("run", f"data.root={tmp_path}", "data.image_size=7", "data.pixels_per_step=7")
    small = IMAGES.view(-1, 7, 4, 7, 4).double().mean((2, 4)).numpy() / 255
    np.savez("flat.npz", x=small.reshape(-1, 49), labels=LABELS.numpy())
    result = evaluate("run", "--samples", "flat.npz")
    assert result["scores"]["copies"]["generated"] == 1
    assert "discriminative" not in result["scores"]
    assert evaluate("run", "--samples", "flat.npz") == result
    np.save("bytes.npy", small * 255)
    assert_refused(seqwgan_command("evaluate", "run", "--samples", "bytes.npy"), "from 0 to 1")


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": np.ones((4, 8, 1))}, "its columns are"),
        ({"x": np.ones((2, 8, 2)), "labels": [0, 7]}, "'7'"),
    ],
)
def test_samples_that_do_not_fit(arrays, words, run):
    np.savez("other.npz", **arrays)
    assert_refused(seqwgan_command("evaluate", run, "--samples", "other.npz"), "other.npz", words)


def test_the_data_may_move_but_not_change():
    train("run", "data=file", f"data.path={write('v' + 9 * (chr(10) + '1.5'))}", "data.window=2")
    shutil.move("data.csv", "moved.csv")
    assert_refused(seqwgan_command("evaluate", "run"), "no such file", "--data")
    assert_refused(seqwgan_command("evaluate", "run", "--data", write("v\n1\n2\n3\n")), "not what")
    assert evaluate("run", "--data", "moved.csv", "--judges", 0)["scores"]["marginal"]["real"] == 0
