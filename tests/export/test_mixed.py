import numpy as np
import onnx_ir as ir
import pytest

from surespan import Example, Extractor
from surespan.artifacts.folder import read_manifest
from surespan.backends.backend import Backend
from surespan.backends.onnx.choice import open_graph
from surespan.backends.onnx.editing import Editor
from surespan.backends.onnx.session import CPU_PROVIDER, open_session
from surespan.corpus import Corpus, read_corpus
from surespan.export.mixed import split_for_choosing
from surespan.export.precisions import int8, write_int8
from surespan.export.precisions.sensitivity import LayerErrors, input_moments
from tests.support import DEV, TRAIN
from tests.support.graphs import operators


def test_the_layer_that_hurts_stays_in_fp32_and_other_text_judges_that(
    cli, traced_run, bundle, tmp_path, monkeypatch
):
    [(_, fragile)] = int8.open_layers(Editor(ir.load(bundle / "model.onnx")))[4]
    quantise = int8.quantise_columns

    def unkind(weights):
        levels, scales = quantise(weights)
        return levels, scales * (-30 if np.array_equal(weights, fragile) else 1)

    monkeypatch.setattr(int8, "quantise_columns", unkind)
    done = cli("export", traced_run, "--data", TRAIN, "--out", tmp_path, "--precision", "int8")
    assert (done.code, "Keeping 1 of the tagger's 8 layers" in done.err) == (0, True), done.err
    manifest, corpus = read_manifest(tmp_path), read_corpus(TRAIN)
    assert manifest.fp32_layers == {"tagger": [4]}
    assert operators(tmp_path / "model.int8.onnx")["MatMulIntegerToFloat"] == 11
    rest = split_for_choosing(Extractor.load(traced_run), corpus)[1]
    assert manifest.parity["int8"].data == rest.fingerprint() != manifest.parity["fp32"].data
    assert Extractor.load(tmp_path, "cpu").backend.precision == "int8"


@pytest.mark.parametrize("before", ["Identity", "Gelu"])
def test_the_mean_takes_away_the_error_of_features_that_are_always_large(tmp_path, before):
    rng = np.random.default_rng(0)
    rows, weights = (rng.normal(size=shape).astype(np.float32) for shape in ((200, 32), (32, 16)))
    rows += 10
    errors = []
    for mean in (0 * rows[0], rows.mean(axis=0)):
        given = ir.val("rows", ir.DataType.FLOAT, rows.shape)
        graph = ir.Graph([given], [], nodes=[], opset_imports={"": 20}, name="product")
        editor = Editor(ir.Model(graph, ir_version=10))
        node = editor.add("MatMul", editor.add(before, given), editor.constant(weights)).producer()
        [product] = int8.integer_products(editor, [(node, weights)], int8.Moments(mean, 0 * mean))
        product.dtype = ir.DataType.FLOAT
        graph.outputs.append(product)
        editor.finish()
        ir.save(editor.model, tmp_path / "model.onnx")
        [found] = open_session(tmp_path / "model.onnx", [CPU_PROVIDER]).run(None, {"rows": rows})
        errors.append(np.abs(found - rows @ weights).mean())
    assert errors[1] < errors[0] / 3


def test_batch_mates_change_nothing_in_a_fitted_graph(bundle, tmp_path):
    fp32, model = bundle / "model.onnx", Extractor.load(bundle)
    moments = input_moments(fp32, model.encode(read_corpus(TRAIN).texts[:20]).rows)
    write_int8(fp32, tmp_path / "model.onnx", int8.Fitting(moments, [0]))
    backend = Backend(open_graph({"int8": tmp_path / "model.onnx"}, device="cpu", window=128))
    rows = model.encode(read_corpus(DEV).texts[:40]).rows
    together = np.concatenate(backend.run(rows).logits)
    alone = np.concatenate([backend.run([row]).logits[0] for row in rows])
    assert np.abs(alone - together).max() < 1e-5
    assert np.abs(np.concatenate(model.backend.run(rows).logits) - together).mean() < 0.02


def test_a_graph_that_passes_whole_keeps_no_layer(full_bundle):
    assert read_manifest(full_bundle).fp32_layers == {}


@pytest.mark.parametrize("size", [1, 5, 40, 400])
def test_no_text_both_chooses_and_judges(run, size):
    model, examples = Extractor.load(run), read_corpus(TRAIN).examples[:size]
    rows, rest = split_for_choosing(model, Corpus("data", examples * 2))
    assert not {tuple(row.pieces) for row in rows} & {*map(tuple, model.encode(rest.texts).rows)}
    assert len(rest.examples) >= 0.8 * 2 * len(examples)
    assert bool(rows) == (size >= 5)


def test_one_long_text_is_cut_into_sentences(run):
    text = " ".join(f"This is sentence {number}." for number in range(50))
    rows, rest = split_for_choosing(Extractor.load(run), Corpus("data", [Example(text, ())]))
    assert (len(rows), len(rest.examples)) == (10, 40)


@pytest.mark.parametrize(
    ("costs", "errors", "kept"),
    [
        ([1] * 6, [1, 95, 1, 1, 1, 1], [1]),
        ([1] * 8, [10, 20, 10, 30, 10, 10, 5, 5], [1, 3]),
        ([4, 1, 1, 2], [40, 20, 20, 20], [1, 2]),
    ],
)
def test_layers_are_kept_by_error_for_cost_up_to_a_quarter(costs, errors, kept):
    assert LayerErrors(np.array(costs) / sum(costs), np.array(errors) / 100).worst() == kept
