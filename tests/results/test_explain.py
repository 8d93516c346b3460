from dataclasses import replace

import pytest

from harness.results.cell import Outcome
from harness.results.explain import explain
from tests.results.made import cell

CRASH = "crash in compile"
GIB = 1 << 30


def cells(names, *rows):
    """Each row is whether the case passes, then the value of each named fact."""
    return [
        cell("pass" if passes else CRASH, f"d{n}", facts=dict(zip(names.split(), row, strict=True)))
        for n, (passes, *row) in enumerate(rows)
    ]


def best(found):
    return found.suspects[0].fact, found.suspects[0].values


@pytest.mark.parametrize("with_gpus", [False, True])
def test_the_executorch_report_points_at_android_16(rack, with_gpus):
    table = [
        ("Samsung Z Fold 6", "14", "Adreno 750", "pass"),
        ("Samsung Z Fold 6", "15", "Adreno 750", "pass"),
        ("Samsung S21", "14", None, "pass"),
        ("Pixel 4", "13", "Adreno 640", "pass"),
        ("Redmi Note 7", "11", "Adreno 512", "pass"),
        ("AVD API 34", "14", None, "pass"),
        ("AVD API 35", "15", None, "pass"),
        ("Pixel 6", "16", "Mali-G78", "fail"),
        ("AVD API 36", "16", None, "fail"),
    ]
    records = [
        {
            "run": "report",
            "case": "deeplab",
            "device": f"{model} on {android}",
            "api": "vulkan",
            "outcome": outcome,
            "facts": {"model": model, "android": android, "gpu": gpu if with_gpus else None},
        }
        for model, android, gpu, outcome in table
    ]
    rack.harness("import", rack.write("cells.json", records))
    first = rack.json("explain", "deeplab")["suspects"][0]
    assert (first["fact"], first["values"]) == ("android", ["16"])
    assert "1. android=16: 2 of 2 failing cells, no passing one" in rack.text("explain", "deep")
    changes = rack.changes("android=15", "android=16", status=1)
    assert [change for change, *_ in changes] == ["regression"] * 2


def test_a_pair_of_facts_beats_a_list_of_models():
    found = explain(
        cells(
            "family android model",
            (False, "Mali", "16", "a"),
            (False, "Mali", "16", "b"),
            (True, "Mali", "15", "c"),
            (True, "Adreno", "16", "d"),
        )
    )
    assert best(found) == ("android+family", [["16", "Mali"]])


def test_a_threshold_is_one_rule():
    rows = [(size > 6, size * GIB, f"m{size}") for size in (3, 4, 6, 8, 12)]
    found = explain(cells("ram_bytes model", *rows))
    assert found.suspects[0].condition == "ram_bytes<=6.0 GiB"
    assert found.least_ram_bytes == 8 * GIB


def test_one_exception_does_not_hide_a_strong_suspect():
    rows = [(n == 0, "16", f"m{n}") for n in range(8)] + [(True, "15", f"n{n}") for n in range(8)]
    found = explain(cells("android model", *rows))
    assert found.suspects[0].text == "android=16: 7 of 7 failing cells, and 1 passing"


def test_it_says_what_the_data_cannot_tell_apart_and_what_would(rack):
    rack.night(*cells("gpu android", (False, "Mali", "16"), (True, "Adreno", "15")))
    text = rack.text("explain", "test_a")
    assert "cannot tell android=16 apart from gpu=Mali" in text
    assert "A device with android=16 but not gpu=Mali" in text
    rack.night(cell(device="spare", case="test_b", facts={"gpu": "Mali", "android": "15"}))
    assert "Running it on spare" in rack.text("explain", "test_a")
    assert rack.json("explain", "test_a")["indistinguishable"] == ["android", "gpu"]


def test_one_of_several_identical_phones_is_a_bad_unit():
    twins = [(n != 1, "S23", "512.5", 8 * GIB - n * 4096) for n in range(3)]
    found = explain(cells("model driver ram_bytes", *twins))
    assert (found.bad_units, best(found)) == (["d1"], ("device", ["d1"]))
    assert any("bad unit" in note for note in found.notes)


def test_a_twin_with_another_driver_is_no_bad_unit():
    rows = [(True, "S23", "512.9"), (True, "S23", "512.10"), (False, "S23", "512.11")]
    found = explain(cells("model driver", *rows))
    assert (found.bad_units, best(found)) == ([], ("driver", ["512.11"]))
    assert [driver for _, driver in found.oldest_drivers] == ["512.9"]


def test_a_failure_on_the_software_driver_points_at_the_kernel():
    found = explain(cells("software", (False, True), (False, False)))
    assert any("likely the kernel's fault" in note for note in found.notes)
    assert (found.suspects, found.software_fails) == ([], ["d0"])
    found = explain(cells("software driver", (True, True, "6.0"), (False, True, "7.1")))
    assert not any("kernel's fault" in note for note in found.notes)
    assert best(found) == ("driver", ["7.1"])


def test_a_phones_own_past_is_evidence_unless_the_case_was_edited_since():
    old, new = cell(facts={"android": "15"}), cell(CRASH, facts={"android": "16"})
    assert best(explain([old, new, cell("error")])) == ("android", ["16"])
    assert explain([cell(facts={"android": "15"}, case_hash="h0"), new]).passing == 0
    assert explain([new, cell(facts={"android": "16"})]).failing == 0


def test_a_passing_entry_does_not_hide_a_failing_one_on_the_same_gpu():
    facts = {"device_id": "1", "gpu": "PoCL"}
    found = explain([cell(CRASH, "native", facts=facts), cell("pass", "python", facts=facts)])
    assert (found.failing, found.passing) == (1, 1)


def test_a_reboot_that_moves_the_ram_a_little_is_no_new_state():
    old, new = cell(CRASH, facts={"ram_bytes": 8 * GIB - 4096}), cell(facts={"ram_bytes": 8 * GIB})
    assert (explain([old, new]).failing, explain([old, new]).passing) == (0, 1)


def test_cells_from_before_the_hash_scheme_changed_count_until_the_case_is_edited():
    stale, old = cell(device="a", case_hash="h0"), cell(device="b", case_hash="h1")
    new, edited = cell(CRASH, "c", case_hash="2-h"), cell(CRASH, "c", case_hash="2-i")
    assert explain([stale, old, new]).passing == 1
    assert explain([stale, old, new, edited]).passing == 0


def test_failing_nowhere_names_the_devices_that_it_does_not_cover():
    found = explain([cell(CRASH, "s23", case_hash="h0"), cell("error", "pi"), cell(device="cpu")])
    assert found.notes[1:] == [
        "Left out, as they ran only before the case was edited: s23.",
        "Left out, as they gave no answer: pi.",
    ]


def test_a_failure_on_the_software_driver_alone_is_not_blamed_on_the_kernel_outright():
    [note] = explain(cells("software", (False, True), (True, False))).notes
    assert note.startswith("It fails only on the reference software driver (d0)")


def test_errors_skips_and_flakes_are_no_evidence():
    rest = ["error", "skipped", "unsupported", f"{CRASH}, pass"]
    found = explain([cell(text, text) for text in rest])
    assert (found.failing, found.passing) == (0, 0)


def test_a_case_is_found_by_a_part_that_only_it_has(rack):
    names = ["a.py::test_conv", "a.py::test_conv3d[int4]", "a.py::test_conv3d[fp16]"]
    rack.night(*(cell(case=name) for name in names))
    for typed, meant in {"conv": 0, "test_conv": 0, "3d[INT4]": 1, "conv*16": 2}.items():
        assert rack.json("explain", typed)["case"] == names[meant]
    assert "could be 2 cases" in rack.text("explain", "conv3d", status=2)
    assert "nearest are: a.py::test_conv" in rack.text("explain", "test_cnov", status=2)
    assert "api are: opencl" in rack.text("explain", "conv", "--where", "api=gles", status=2)


def night(number, outcome, device, **facts):
    return cell(outcome, device, run=f"night-{number}", facts=facts)


def said(found):
    return " ".join([*(suspect.text for suspect in found.suspects), *found.notes])


def test_passes_from_before_an_unrecorded_change_clear_nobody():
    first = [night(1, "pass", "a", family="Adreno"), night(1, "pass", "m", family="Mali")]
    second = [night(2, CRASH, "a", family="Adreno"), night(2, "error", "m", family="Mali")]
    found = explain([*first, *second])
    assert (found.suspects, found.passing) == ([], 0)
    assert "older than that first failure: m." in said(found)
    found = explain([*first, *second, night(3, "pass", "m", family="Mali")])
    assert "family=Adreno: 1 of 1 failing cells, though 1 passed before" in said(found)
    assert "older than" not in said(found)


def test_a_pass_that_nothing_has_confirmed_since_the_first_failure_is_pointed_out():
    found = explain([night(1, "pass", "m", family="Mali"), night(2, CRASH, "a", family="Adreno")])
    assert best(found) == ("family", ["Adreno"])
    assert "The passes of m are older than the first failure" in said(found)


def test_a_change_of_settings_is_not_laid_to_the_android_release():
    other = [night(n, "pass", "s23", android="15", settings="default") for n in (1, 2)]
    before = night(1, "pass", "pixel", android="16", settings="default")
    after = night(2, CRASH, "pixel", android="16", settings="1f2e3d4c")
    found = explain([other[0], before, other[1], after])
    assert best(found) == ("settings", ["1f2e3d4c"])
    assert "android=16" not in said(found)
    assert "pixel passed with other settings" in said(found)


def test_a_run_that_recorded_no_settings_is_not_a_state_of_its_own():
    found = explain([night(1, CRASH, "a"), night(2, CRASH, "a", settings="default")])
    assert found.failing == 1


def test_an_unverified_cell_is_neither_a_pass_nor_a_failure():
    found = explain(
        [night(1, CRASH, "a", family="Adreno"), night(1, "unverified", "m", family="Mali")]
    )
    assert (found.failing, found.passing, found.suspects, found.oldest_drivers) == (1, 0, [], [])
    assert "results are unverified: m." in said(found)


def mesa(attempts, family, **more):
    return cell(attempts, f"mesa-{family}", facts={"family": family, "compile_only": True}, **more)


@pytest.mark.parametrize("failure", ["wrong in execution", CRASH])
def test_a_compile_only_device_is_not_asked_to_settle_a_phones_failure(failure):
    seen = [
        cell(failure, "s23", facts={"family": "Adreno", "android": "16"}),
        cell("pass", "pixel", facts={"family": "Mali", "android": "15"}),
    ]
    facts = {"family": "Adreno", "android": "15"}
    assert "Running it on spare" in " ".join(explain(seen, [("spare", facts)]).notes)
    compiler = ("spare", facts | {"compile_only": True})
    assert "spare" not in " ".join(explain(seen, [compiler]).notes)


def test_a_compile_does_not_clear_a_gpu_of_wrong_values():
    found = explain(
        [
            cell("wrong in execution", "s23", facts={"family": "Adreno"}),
            cell("pass", "pixel", facts={"family": "Mali"}),
            mesa("pass", "Adreno"),
        ]
    )
    assert (found.passing, best(found)) == (1, ("family", ["Adreno"]))
    assert "they only compile, and the failure comes later: mesa-Adreno" in " ".join(found.notes)


def test_among_compilers_a_case_that_compiles_passes():
    compiled = replace(mesa("pass", "Mali"), outcome=Outcome.UNVERIFIED)
    found = explain([mesa(CRASH, "Adreno"), compiled])
    assert (found.passing, best(found)) == (1, ("family", ["Adreno"]))
    assert explain([cell(CRASH, facts={"family": "Adreno"}), compiled]).passing == 0
