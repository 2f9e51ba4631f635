import json

import numpy as np
import pytest
import torch

from surespan import Extractor, InputError
from surespan.eval.dropout import score_with_dropout
from tests.support import DEV, tiny

TEXT = "Maria Keller joined Siemens."


def test_it_averages_the_probabilities_of_passes_with_dropout_on(run):
    extractor = Extractor.load(run, device="cpu")
    before = extractor.extract([TEXT])
    [scored] = score_with_dropout(extractor, [TEXT], passes=4, seed=3)
    model = extractor.backend.stage(0).model
    assert (model.training, extractor.extract([TEXT])) == (False, before)

    [window] = scored.sentences[0].windows
    torch.manual_seed(3)
    passes = [model.train()(torch.tensor([window.pieces])).logits[0].softmax(-1) for _ in range(4)]
    expected = torch.stack(passes).mean(dim=0)[window.positions].detach()
    np.testing.assert_allclose(np.exp(scored.logits[0]), expected, atol=1e-6)
    assert not torch.equal(passes[0], passes[1])


def test_the_command_is_seeded_and_leaves_the_calibration_out(cli, run):
    def figures(*options):
        return json.loads(cli("evaluate", run, "--data", DEV, "--json", *options).out)

    plain, first = figures(), figures("--mc-dropout", "--passes", 3)
    assert (plain["mc_dropout"], first["mc_dropout"]) == (None, 3)
    assert first == figures("--mc-dropout", "--passes", 3)
    assert first["ece"] != figures("--mc-dropout", "--passes", 3, "--seed", 1)["ece"]
    assert first["uncalibrated"] == plain["uncalibrated"]


def test_what_has_no_dropout_is_refused(on_onnx, on_pytorch, tmp_path):
    rates = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    steady = Extractor.load(tiny.save_checkpoint(tmp_path, **rates))
    for extractor, passes, message in [
        (on_onnx, 20, "a bundle has no dropout"),
        (steady, 20, "every pass is the same"),
        (on_pytorch, 1, "1 is too few"),
    ]:
        with pytest.raises(InputError, match=message):
            score_with_dropout(extractor, [TEXT], passes=passes, seed=0)
