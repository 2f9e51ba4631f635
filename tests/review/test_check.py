import json
from collections import Counter
from random import Random

import pytest

from surespan import Entity
from surespan.bulk.sampling import sample_texts
from surespan.confidence.drift import compare
from surespan.confidence.profile import Profile, Profiler, profile_of
from surespan.corpus import read_corpus
from surespan.pipelines.calibrate import apply_preset, calibrate
from tests.support import DEV, RELEASED, TRAIN, write_jsonl
from tests.support.verdicts import suggested

TEXTS = read_corpus(DEV).texts
CHAT = [f"omg did u see {text.lower()}!! @bob #wow 😀 i love my cat" for text in TEXTS]
NEWS = Profile(
    words=50_000,
    entities=5_000,
    confidence=0.95,
    capitalised=0.25,
    capitals=0.03,
    numbers=0.1,
    other_script=0,
    rare=0.02,
    personal=0.01,
    chat=0,
)


def like_news(**changes):
    return NEWS.model_copy(update=changes)


def records(path, texts):
    return write_jsonl(path, [{"text": text} for text in texts])


def test_what_a_profile_counts(on_onnx):
    found = [[Entity("", "PER", 0, 1, 0.5), Entity("", "PER", 2, 3, 1)], []]
    profile = profile_of(
        on_onnx.encoder.tokenizer, ["I saw NATO in 1996?!", "Иван 東京 xqzzy @you"], found
    )
    assert (profile.words, profile.entities, profile.confidence) == (10, 2, 0.75)
    assert (profile.capitalised, profile.capitals, profile.numbers) == (0.3, 0.1, 0.1)
    assert (profile.other_script, profile.personal, profile.chat) == (0.3, 0.2, 0.2)
    assert profile.rare >= 0.1


def test_forgetting_keeps_the_shares_and_lets_new_text_count(on_onnx):
    profiler = Profiler(on_onnx.encoder.tokenizer)
    profiler.add("Aa bb " * 500, [Entity("", "PER", 0, 1, 0.8)] * 100)
    profiler.forget(0.9)
    profiler.add("bb " * 100, [Entity("", "PER", 0, 1, 0.4)] * 10)
    profile = profiler.profile()
    assert (profile.words, profile.capitalised, profile.confidence) == (200, 0.25, 0.6)


def test_size_decides_and_not_significance():
    slightly = like_news(words=10**9, entities=10**8, confidence=0.94, personal=0.012)
    assert compare(slightly, [NEWS]).familiar is True
    drift = compare(like_news(confidence=0.8, personal=0.05), [NEWS])
    assert (drift.familiar, drift.distance) == (False, pytest.approx(2.24, abs=0.01))
    assert drift.reasons[0] == (
        "The model's mean confidence is 80.0%, against 95.0% in the calibration data."
    )
    assert "5.0% of the words are I, you" in drift.reasons[1]


def test_a_mix_of_the_calibrations_corpora_is_familiar():
    tweets, mix = like_news(confidence=0.6, chat=0.1), like_news(confidence=0.8, chat=0.04)
    assert compare(mix, [NEWS]).familiar is compare(mix, [tweets]).familiar is False
    assert compare(mix, [NEWS, tweets]).distance == 0


def test_text_without_entities_is_judged_by_its_words():
    assert compare(like_news(entities=0, confidence=0), [NEWS]).familiar is True
    assert compare(like_news(entities=0, confidence=0, other_script=1), [NEWS]).familiar is False


def test_long_and_short_texts_are_drawn_alike():
    texts = [f"{n}" + "x" * (3_000 if n < 20 else 10) for n in range(200)]
    drawn = Counter(
        t for s in range(300) for t in sample_texts(texts, size=20_000, random=Random(s))
    )
    long, short = sum(drawn[t] for t in texts[:20]) / 20, sum(drawn[t] for t in texts[20:]) / 180
    assert 50 < short < 100
    assert long == pytest.approx(short, rel=0.1)


def test_the_command_on_like_unlike_and_too_little_text(cli, bundle, tmp_path):
    def check(texts, *flags):
        result = cli("check", bundle, records(tmp_path / "my text.jsonl", texts), *flags)
        assert result.code == 0
        return result.out

    assert json.loads(check(TEXTS, "--json")) == {"familiar": True, "distance": 0, "reasons": []}
    assert json.loads(check(["\n\n".join(TEXTS)], "--json"))["familiar"] is True
    assert json.loads(check(TEXTS[:3], "--json"))["familiar"] is None
    unlike = json.loads(check(CHAT, "--json"))
    assert unlike["familiar"] is False
    assert unlike["distance"] > 1
    said = check(CHAT, "--format", "jsonl")
    assert all(reason in said for reason in unlike["reasons"])
    assert (
        f"surespan review {bundle} '{tmp_path}/my text.jsonl' --out verdicts.jsonl --format=jsonl"
        in said
    )


def test_it_never_says_that_the_confidence_holds():
    for profile in (NEWS, like_news(chat=0.3)):
        said = compare(profile, [NEWS]).message(["model", "mail.csv"])
        assert "hold" not in said
        assert "Only answers can show" in said


@pytest.mark.parametrize("texts", [TEXTS, ["is it in the"] * 200], ids=["entities", "none"])
def test_its_command_works_in_the_input_folder_and_beside_another_review(
    cli, bundle, tmp_path, monkeypatch, texts
):
    (tmp_path / "verdicts.jsonl").write_text("Of other text.")
    (tmp_path / "mail").mkdir()
    records(tmp_path / "mail" / "in.jsonl", texts)
    monkeypatch.chdir(tmp_path / "mail")
    assert cli(*suggested(cli("check", bundle, ".").out), "--no-page").code == 0
    assert (tmp_path / "verdicts-2.jsonl").exists()


def test_it_counts_the_rows_that_it_passes_over(cli, bundle, tmp_path):
    result = cli("check", bundle, records(tmp_path / "in.jsonl", [*TEXTS, 7, None]), "--json")
    assert json.loads(result.out)["bad_rows"] == 2
    assert "2 bad rows" in result.err


def test_predict_warns_of_unlike_text_alone_whatever_its_filters(cli, bundle, tmp_path):
    for texts, warns in ((CHAT, True), (TEXTS, False), (CHAT[:3], False)):
        source = records(tmp_path / "in.jsonl", texts)
        result = cli("predict", bundle, source, "--out", "-", "--threshold", 1)
        assert ("unlike the calibration data" in result.err) == warns
        assert len([json.loads(line) for line in result.out.splitlines()]) == len(texts)


def test_an_input_with_no_text_is_refused(cli, bundle, tmp_path):
    result = cli("check", bundle, write_jsonl(tmp_path / "in.jsonl", [{"body": "Hello"}]))
    assert result.code == 2
    assert "--text-field" in result.err


def test_an_old_bundle_says_how_to_get_a_summary_and_gets_one(cli, tmp_path):
    old = next(path.parent for path in sorted(RELEASED.glob("*/model.onnx")))
    result = cli("check", old, DEV)
    assert result.code == 2
    assert "no summary" in result.err
    assert "--verdicts" in result.err
    calibrate(old, data=DEV, labels=["PER", "LOC", "ORG"], out=tmp_path / "new")
    assert json.loads(cli("check", tmp_path / "new", DEV, "--json").out)["familiar"] is True


def test_each_corpus_has_a_profile_of_numbers_which_a_preset_carries(bundle, tmp_path):
    preset = tmp_path / "preset.json"
    fit = calibrate(bundle, data=[DEV, TRAIN], out=tmp_path / "fitted", save_preset=preset)
    manifest = fit.extractor.manifest
    assert len(manifest.profiles) == 2
    for profile in json.loads(preset.read_text())["profiles"]:
        assert [value for value in profile.values() if isinstance(value, str)] == ["profile/1"]
    assert apply_preset(bundle, preset=preset, out=tmp_path / "new").profiles == manifest.profiles
    assert manifest.changed(profiles=[]).model_id("fp32") == manifest.model_id("fp32")
