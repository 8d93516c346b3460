"""The judgement of a model's outputs where the model cannot be taken apart."""

from pathlib import Path

import numpy as np
import pytest

from harness.errors import InputError
from harness.models.graph import Graph, Model, Precision
from harness.models.tolerance import TopK, parse_tolerance
from harness.subjects.model_values import Outputs
from harness.subjects.workload import Workload

RAMP = np.linspace(1, 2, 10_000, dtype="f4")
SCORES = np.float32([[0.1, 0.5, 0.3, 0.06, 0.04]])


def changed(values, place, value):
    values = values.copy()
    values.flat[place] = value
    return values


def outputs(got, wanted, precision="fp16", tolerances=None, graph=None):
    case = Workload(name="m", file=Path("subject.yaml"), line=3, tolerances=tolerances or {})
    got, wanted = (each if isinstance(each, dict) else {"y": each} for each in (got, wanted))
    return Outputs(case, Model(Path("m.xml"), (), graph), Precision(precision), got, wanted)


def judged(*args, **keys):
    return outputs(*args, **keys).judge(None).comparison


@pytest.mark.parametrize(
    ("got", "wanted", "precision", "outcome", "words"),
    [
        (RAMP * 1.0001, RAMP, "fp32", "pass", ""),
        (RAMP * 1.02, RAMP, "fp32", "wrong", "error 0.02"),
        (RAMP * 1.01, RAMP, "fp16", "pass", ""),
        (RAMP * 1.1, RAMP, "fp16", "unverified", "may be rounding"),
        (RAMP * 1.5, RAMP, "fp16", "wrong", "error 0.5"),
        (RAMP * 0, RAMP, "fp16", "wrong", "error 1"),
        (changed(RAMP, 7, 0), RAMP, "fp32", "wrong", "worst at [7]: 0 for 1.0007"),
        (changed(RAMP, 7, np.nan), RAMP, "fp16", "wrong", "nan for 1.0007 at [7]"),
        (changed(RAMP, 7, np.inf), RAMP, "fp16", "wrong", "inf for"),
        (RAMP, changed(RAMP, 7, np.inf), "fp16", "wrong", "for inf"),
        (changed(RAMP, 7, -np.inf), changed(RAMP, 7, -np.inf), "fp32", "pass", ""),
        (changed(RAMP, 7, np.nan), changed(RAMP, 7, np.nan), "fp32", "unverified", "gives NaN"),
        (changed(RAMP, 7, 0), changed(RAMP, 7, 1.6e-20), "fp16", "pass", ""),
        (RAMP * 0, RAMP * 1e-20, "fp16", "unverified", "real input"),
        (RAMP * 1e-7, RAMP * 1e-7, "fp32", "unverified", "near zero"),
        (changed(RAMP * 0, 0, -1e9), changed(RAMP, 0, -1e9), "fp16", "wrong", "error 1"),
        (RAMP[:5], RAMP, "fp16", "wrong", "5 values, not 10000"),
        ({"a": RAMP}, {"a": RAMP, "b": RAMP}, "fp16", "wrong", "1 tensors, not 2"),
        (np.int64([1000, 7]), np.int64([1001, 7]), "fp16", "wrong", "1000 for 1001"),
        (np.int8([-127, 90]), np.int8([-128, 91]), "fp16", "pass", ""),
        (np.int8([-128] * 8), np.int8([-128] * 7 + [20]), "fp16", "wrong", "-128 for 20"),
        (np.int8([-128] * 8), np.int8([-128] * 8), "fp16", "unverified", "near zero"),
        (np.uint8([0, 0]), np.uint8([0, 1]), "fp16", "wrong", "0 for 1"),
    ],
)
def test_outputs_alone(got, wanted, precision, outcome, words):
    found = judged(got, wanted, precision)
    assert (found.outcome, words in found.message) == (outcome, True), found.message


@pytest.mark.parametrize(
    ("got", "tolerance", "outcome"),
    [
        (SCORES * 1.3, 0.4, "pass"),
        (SCORES * 1.002, 0.001, "wrong"),
        (SCORES * 0, 1.0, "wrong"),
        (changed(SCORES, 4, np.nan), 1.0, "wrong"),
        (SCORES**3, TopK(2), "pass"),
        (SCORES[:, [0, 2, 1, 3, 4]], TopK(2), "pass"),
        (SCORES[:, [0, 2, 1, 3, 4]], TopK(1), "wrong"),
        (changed(SCORES, 4, np.nan), TopK(1), "wrong"),
        (np.ones_like(SCORES), TopK(2), "wrong"),
    ],
)
def test_the_users_own_tolerance(got, tolerance, outcome):
    assert judged(got, SCORES, tolerances={"*": tolerance}).outcome == outcome


@pytest.mark.parametrize(
    ("later", "keys", "drifted"),
    [
        (1.015, {}, False),
        (1.03, {}, True),
        (1.015, {"graph": Graph((), (), (), bytes)}, True),
        (1.002, {"graph": Graph((), (), (), bytes)}, False),
        (1.015, {"tolerances": {"*": 0.01}}, True),
        (1.03, {"tolerances": {"*": 0.05}}, False),
    ],
)
def test_a_later_inference_is_held_to_the_limits_of_the_first(later, keys, drifted):
    first = outputs(RAMP * 1.001, RAMP, **keys)
    assert bool(first.drift({"y": RAMP * later}, {"y": RAMP})) == drifted


@pytest.mark.parametrize("key", ["scores", "1"])
def test_a_tolerance_for_one_output_leaves_the_others_as_strict(key):
    wanted, limits = {"boxes": RAMP, "scores": SCORES}, {key: 0.6}
    assert judged(wanted | {"scores": SCORES * 1.5}, wanted, tolerances=limits).outcome == "pass"
    assert judged(wanted | {"boxes": RAMP * 1.5}, wanted, tolerances=limits).outcome == "wrong"


@pytest.mark.parametrize(
    ("tolerances", "words"), [({"yy": 0.1}, 'Did you mean "y"'), ({"y": TopK(5)}, "pass anything")]
)
def test_a_tolerance_that_checks_nothing_is_refused(tolerances, words):
    with pytest.raises(InputError, match=f"subject.yaml:3: .*{words}"):
        judged(SCORES, SCORES, tolerances=tolerances)


@pytest.mark.parametrize("text", ["nan", "2", "-1", "top-0", "top", ""])
def test_text_that_is_no_tolerance(text):
    with pytest.raises(ValueError, match=r".*"):
        parse_tolerance(text)
