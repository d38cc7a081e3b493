"""Text, words and FASTA go in, and come out in the same form."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import seqwgan
from seqwgan._config.presets import load_config
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores import ngrams
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.training_score import NgramScorer
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from tests.commands import assert_refused, seqwgan_command, tiny
from tests.own_code import WALKS, fit

PARTS = ["NA", "0", "01", "é", " ", ",", '"', "<b>", "null"]


def lines(count=60, seed=0):
    rng = np.random.default_rng(seed)
    return ["x" + "".join(rng.choice(PARTS, rng.integers(3, 6))) for _ in range(count)]


def dna(count, seed=0, gap=12, length=40):
    rng, found = np.random.default_rng(seed), []
    for _ in range(count):
        letters, at = rng.choice([*"ACGT"], length), rng.integers(length - 25)
        apart = gap or rng.integers(6, 20)
        letters[at : at + 5], letters[at + apart : at + apart + 5] = [*"TATAA"], [*"GGCCG"]
        found.append("".join(letters))
    return found


def loaded(source, **keys):
    is_file = isinstance(source, str)
    keys = {"holdout": 0, "confidential": False, "path": source if is_file else None} | keys
    return load_data(load_config("file", {"data": keys}), None if is_file else InMemory(source))


def strings_of(data):
    return data.spec.schema.as_strings(data.padded(torch.arange(len(data))), data.lengths)


def as_set(strings):
    x = torch.tensor([["ACGT".index(letter) for letter in each] for each in strings])
    return SequenceSet(x[..., None].double(), None, torch.full((len(x),), x.shape[1]))


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("a.txt", lambda text: text.encode()),
        ("a.txt", lambda text: (text + "\n\n").replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.txt", lambda text: text.replace("\n", "\n\n", 3).encode("utf-16")),
        ("a.txt.gz", lambda text: gzip.compress(text.encode())),
        ("a.csv", lambda text: text.encode()),
        ("words", lambda text: text.encode()),
    ],
)
def test_every_character_of_a_file_is_read_as_it_is(name, saved):
    Path(name).write_bytes(saved("\n".join(lines())))
    assert strings_of(loaded(name, layout="text")) == strings_of(loaded(lines())) == lines()


def test_fasta_may_be_wrapped():
    records = (f">s{k} x\n;a note\n{each[:25]}\n{each[25:]} \n" for k, each in enumerate(dna(20)))
    Path("a.fa").write_text("\n".join(records))
    assert strings_of(loaded("a.fa")) == dna(20)


def test_words_keep_their_spelling_and_rare_ones_are_unknown():
    sentences = [f"689  NA\t007 w{k}" if k < 3 else "689 NA 007 a" for k in range(40)]
    found = strings_of(loaded(sentences, layout="words", confidential=True))
    assert found == ["689 NA 007 <unk>"] * 3 + ["689 NA 007 a"] * 37


@pytest.mark.parametrize(
    ("source", "keys", "cause"),
    [
        ("empty.txt", {"layout": "text"}, "no sequences"),
        ("words.txt", {}, "set data.layout=text"),
        ("headless.fasta", {}, "must begin with"),
        (["a\nb", "c"], {}, "line break"),
        (["ab", "c"], {"layout": "wide"}, "as text or as words"),
        (WALKS, {"layout": "text"}, "for a text file"),
        ([f"w{k}" for k in range(50)], {"layout": "words", "confidential": True}, "too rare"),
    ],
)
def test_bad_input_is_named(source, keys, cause):
    Path("words.txt").write_text("\n".join(dna(30)))
    Path("empty.txt").write_text("\n \n")
    Path("headless.fasta").write_text("ACGT\n>a\nACGT")
    with pytest.raises(ValueError, match=cause):
        loaded(source, **keys)


@pytest.mark.broad
@pytest.mark.parametrize("kind", ["autoregressive", "direct"])
def test_text_comes_out_as_text_everywhere(kind):
    Path("a.txt").write_text("\n".join(lines()), "utf-8")
    keys = "data=file", "data.path=a.txt", "data.layout=text", f"model.generator.kind={kind}"
    assert seqwgan_command(*tiny("run", *keys, "log.samples_every=4", "eval.every=4")).status == 0
    assert seqwgan_command("export", "run", "-o", "model.pt").status == 0
    assert seqwgan_command("export", "run", "-o", "model.onnx").status == 0
    assert seqwgan_command("sample", "model.pt", "-n", 30, "--seed", 1, "-o", "b.txt").status == 0
    strings = seqwgan.load("run").sample(30, seed=1).to_strings()
    assert Path("b.txt").read_text("utf-8").split("\n") == [*strings, ""]
    assert set("".join(strings)) <= set("".join(lines()))
    assert_refused(seqwgan_command("sample", "run", "-o", "b.fasta"), "FASTA cannot hold")

    shown = EventAccumulator("run").Reload().Tensors("samples/text_summary")[-1].tensor_proto
    saved = Path("run/samples/step_0000004.txt").read_text("utf-8")
    assert shown.string_val[0].decode().split() == saved.split() != []
    found = seqwgan.evaluate("run", samples="b.txt")
    assert 0 < found["baselines"]["markov"]["ngrams_2"] < found["scores"]["ngrams_2"]["generated"]
    assert "<b>x" not in Path(found["report"]).read_text("utf-8")


def test_labelled_strings_come_out_as_fasta_with_their_labels():
    sampler = fit(dna(30), labels=["bound", "free"] * 15, run_dir="run")
    assert seqwgan_command("sample", "run", "-n", 2, "--label", "free", "-o", "a.fasta").status == 0
    assert re.fullmatch(r"(>synthetic_\d label=free\n[ACGT]{40}\n){2}", Path("a.fasta").read_text())
    assert sampler.sample(2, length=5, history=["ACGT"], label="free").to_strings()[0].isalpha()


def test_numbers_are_not_written_as_text():
    with pytest.raises(ValueError, match="not trained on text"):
        fit(run_dir="run").sample(1).to_strings()
    assert_refused(seqwgan_command("sample", "run", "-o", "a.txt"), "not trained on text")
    assert not Path("a.txt").exists()


def test_a_divergence_has_the_value_of_its_formula():
    found = ngrams.divergences(as_set(["AAAAA", "CCCCC"]), as_set(["AAAAA"]))
    assert found["ngrams_4"] == pytest.approx(0.75 * np.log2(4 / 3))
    assert ngrams.divergences(as_set(["ACAC"]), as_set(["AACC"]))["ngrams_3"] == 1


def test_a_markov_chain_has_the_data_s_runs_and_no_others():
    real = as_set(["AACCGGTT", "CGGTA" + "CAT"])
    new = ngrams.markov_samples(real, 50)
    assert set(ngrams.ngrams(new, 4)) == set(ngrams.ngrams(real, 4))
    assert len(set(ngrams.lines_of(new))) > 2


def test_the_score_sees_a_partner_at_the_wrong_distance_and_copies():
    data = loaded(dna(1000), holdout=0.1)
    score = NgramScorer(Reference.of(data, load_config("file", {}).data), 1000)
    fresh, loose, copies = (
        score(as_set(x)) for x in (dna(1000, 1), dna(1000, 1, 0), strings_of(data))
    )
    assert 1.5 * fresh < loose < copies


@pytest.mark.slow
def test_copies_count_only_beyond_those_of_held_out_strings():
    rng = np.random.default_rng(0)
    words = ["".join(each) for each in rng.choice([*"ACGT"], (3000, 6))]
    sampler = fit(real := list(dict.fromkeys(words[:1500])))

    def judged(samples):
        found = seqwgan.evaluate(sampler, data=real, samples=samples)
        return found["scores"]["copies"]["generated"], "copying" in found["verdict"]

    share, is_copier = judged(words[1500:])
    assert (share, is_copier) == (pytest.approx(0.9 * len(real) / 4**6, abs=0.04), False)
    assert judged(strings_of(loaded(real, holdout=0.1))) == (1, True)
