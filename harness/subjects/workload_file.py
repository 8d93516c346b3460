"""Reads the `workloads` of a subject.yaml, and refuses what could not run or prove anything."""

import argparse
import glob
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.models.tolerance import Tolerance, TopK, parse_tolerance
from harness.results.cell import Api
from harness.subjects.frameworks import PRESETS, SPELLINGS
from harness.subjects.frameworks.preset import Program
from harness.subjects.runtimes import RUNTIMES
from harness.subjects.runtimes.interface import Runtime
from harness.subjects.version import Source, Version, beside, is_there
from harness.subjects.workload import BRACES, PLACEHOLDERS, Workload
from harness.yamlfile import Node, if_given, quoted, suggestion

MAX_MODELS = 10_000
MAX_TIMEOUT = 7 * 24 * 3600

_STARTS = ("command", "activity", "instrumentation")
_KEYS = (
    *("name", "framework", *_STARTS, "model", "models", "model_at", "proof", "api"),
    *("args", "env", "files", "timeout", "reference", "tolerance", "capture", "self_check"),
    *("pass_env", "inputs", "cpu_ops", "timings"),
)


def read_workloads(node: Node, versions: Sequence[Version]) -> tuple[Workload, ...]:
    cases: dict[str, Workload] = {}
    for item in node.items():
        for case in _cases(item, versions):
            if case.name in cases:
                raise item.error(
                    f"the workload on line {cases[case.name].line} is named {quoted(case.name)} "
                    "already. Rename one."
                )
            cases[case.name] = case
    return tuple(cases.values())


def _cases(item: Node, versions: Sequence[Version]) -> list[Workload]:
    sources = {version.source for version in versions}
    keys = item.mapping(_KEYS, "a workload", required=("name",))
    case = Workload(
        name=keys["name"].text(),
        file=item.path,
        line=item.line,
        framework=if_given(keys, "framework", _framework, None),
        command=_words(keys.get("command")),
        activity=if_given(keys, "activity", Node.text, None),
        instrumentation=if_given(keys, "instrumentation", Node.text, None),
        model_at=if_given(keys, "model_at", Node.text, None),
        proof=_pattern(keys, "proof"),
        self_check=_pattern(keys, "self_check"),
        timings=if_given(keys, "timings", _timings, {}),
        args=_words(keys.get("args")),
        env=if_given(keys, "env", _environment, {}),
        pass_env=if_given(keys, "pass_env", _variable_names, ()),
        files=if_given(keys, "files", Node.texts, ()),
        timeout=_amount(keys.get("timeout"), 1e-3, MAX_TIMEOUT),
        reference=if_given(keys, "reference", Node.text, None),
        tolerances=if_given(keys, "tolerance", _tolerances, {}),
        inputs=if_given(keys, "inputs", _inputs, ()),
        cpu_ops=if_given(keys, "cpu_ops", Node.texts, ()),
        capture=if_given(keys, "capture", Node.flag, True),
    )
    if not case.name.isprintable() or "::" in case.name:
        raise keys["name"].error(f'{quoted(case.name)} must be printable text without "::".')
    _check_start(case, item, keys, sources)
    runtime = None
    if ("model" in keys or "models" in keys) and not case.own_start:
        runtime = RUNTIMES.get(case.framework or "")
    served = [bool(runtime and runtime.apis(version)) for version in versions]
    _check_packages(case, item, sources, any(served))
    case = replace(case, api=_api(case, item, keys.get("api"), versions, runtime))
    if all(served):
        case = _with_model_options(case, keys.get("args", item))
    else:
        _refuse_model_keys(case, keys)
    if "model" in keys and "models" in keys:
        raise keys["models"].error('"model" and "models" are one key. Keep one of them.')
    models = keys.get("model") or keys.get("models")
    if models:
        return _per_model(case, models)
    if case.uses("model") or case.uses("stem") or case.model_at or _needs_model(case, sources):
        raise item.error(f'workload {quoted(case.name)} needs a "model". Add it.')
    return [case]


def _check_start(case: Workload, item: Node, keys: dict[str, Node], sources: set[Source]) -> None:
    what = f"workload {quoted(case.name)}"
    starts = [key for key in _STARTS if key in keys]
    if len(starts) > 1:
        raise item.error(f'{what} has both "{starts[0]}" and "{starts[1]}". Keep one.')
    if "command" in keys and not (case.command and case.command[0]):
        raise keys["command"].error(f"the command of {what} names no program. Give it one.")
    if not starts and not case.framework:
        raise item.error(f'{what} needs a "framework", a "command" or an app\'s "activity".')
    if starts and not case.proof:
        raise item.error(
            f'{what} needs a "proof": a regular expression for what it prints once it has run '
            "on the GPU. Exit 0 alone is never a pass."
        )
    component = case.component
    if component and not re.fullmatch(r"\w+(\.\w+)+/[\w.$]+", component, re.ASCII):
        raise keys[starts[0]].error(f"{quoted(component)} must read like com.example.app/.Main")
    if component and Source.APK not in sources:
        raise item.error(f"{what} starts an app, but no version is an {{apk: FILE}}.")
    if component:
        foreign, fits = ["env", "pass_env", "files"], "a program, not an app"
    else:
        foreign, fits = ["model_at", "timings"], "an app, not a program"
    for key in foreign:
        if key in keys:
            raise keys[key].error(f'"{key}" is for {fits}. Remove it.')
    if case.model_at and not case.model_at.startswith("/"):
        raise keys["model_at"].error('"model_at" is a whole path on the phone. Start it with "/".')


def _check_packages(case: Workload, item: Node, sources: set[Source], served: bool) -> None:
    """An APK or an AAR holds no program, so it needs an app to start or a model to run."""
    if case.component or served or not sources <= {Source.APK, Source.AAR}:
        return
    needs = 'a "model", and the "framework" whose library the version holds'
    if Source.APK in sources:
        needs = f'an "activity" or an "instrumentation" to start the APK; or {needs}'
    raise item.error(f"workload {quoted(case.name)} needs {needs}.")


def _timings(node: Node) -> dict[str, re.Pattern[str]]:
    patterns = {}
    for name, value in node.mapping().items():
        pattern = _pattern({name: value}, name)
        if pattern is None or pattern.groups != 1:
            raise value.error(
                f"{quoted(name)} needs one group in brackets, around the milliseconds, as in "
                "'took ([\\d.]+) ms'."
            )
        patterns[name] = pattern
    return patterns


def _with_model_options(case: Workload, node: Node) -> Workload:
    """Takes from `args` the options that the harness answers, and leaves the program's own."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--input", action="append", default=[])
    parser.add_argument("--runs", type=int)
    parser.add_argument("--fp32", action="store_true")
    try:
        ours, others = parser.parse_known_args(case.args)
    except argparse.ArgumentError as error:
        raise node.error(f"{error}.") from None
    inputs = (*case.inputs, *((None, file) for file in ours.input))
    return replace(case, args=tuple(others), inputs=inputs, runs=ours.runs, fp32=ours.fp32)


def _refuse_model_keys(case: Workload, keys: dict[str, Node]) -> None:
    """Refuses model options that nothing would read, lest they seem to have been checked."""
    unusable: list[str] = [key for key in ("inputs", "cpu_ops") if key in keys]
    if set(case.tolerances) - {"*"} or isinstance(case.tolerances.get("*"), TopK):
        unusable.append("tolerance")
    if unusable:
        raise keys[unusable[0]].error(
            f'this "{unusable[0]}" is for a model that the harness runs through a runtime\'s '
            "library, and here a command or a benchmark program runs it. Remove it."
        )


def _inputs(node: Node) -> tuple[tuple[str | None, str], ...]:
    if node.is_mapping:
        return tuple((name, file.text()) for name, file in node.mapping().items())
    return tuple((None, file) for file in node.texts())


def _tolerances(node: Node) -> dict[str, Tolerance]:
    tolerances = {}
    by_output = node.mapping() if node.is_mapping else {"*": node}
    for name, value in by_output.items():
        try:
            tolerances[name] = parse_tolerance(value.text())
        except ValueError:
            raise value.error(f"{value.name} must be from 0 to 1, or read like top-5.") from None
    return tolerances


def _api(
    case: Workload,
    item: Node,
    node: Node | None,
    versions: Sequence[Version],
    runtime: Runtime | None,
) -> Api | None:
    named = None
    if node:
        named = Api(replace(node, value=node.text().lower()).choice(list(Api)))
    if not case.framework:
        return named
    preset = PRESETS.get(case.framework)
    if case.own_start:
        if preset and not named:
            return preset.native.apis[0]
        return named
    offers = []
    for version in versions:
        if runtime and runtime.apis(version):
            offers.append(runtime.apis(version))
        elif version.source not in (Source.APK, Source.AAR):
            offers.append(_preset_for(case, item, version).apis)
    common = [api for api in offers[0] if all(api in offer for offer in offers)]
    if not common:
        raise item.error(
            f"these versions of {case.framework} have no API in common: they use "
            f"{' and '.join(dict.fromkeys(offer[0] for offer in offers))}. Make them two subjects."
        )
    if named and named not in common:
        raise (node or item).error(
            f"these versions of {case.framework} cannot use {named}. Use: {', '.join(common)}."
        )
    return named or common[0]


def _preset_for(case: Workload, item: Node, version: Version) -> Program:
    preset, runtime = PRESETS.get(case.framework or ""), RUNTIMES.get(case.framework or "")
    if preset and (preset.wheel or version.source is not Source.PIP):
        return preset.program(version.source)
    if runtime and runtime.apis(version):
        raise item.error(f'workload {quoted(case.name)} needs a "model". Add it.')
    if preset is None:
        raise item.error(f"version {version.version} holds no library of {case.framework}.")
    raise item.error(
        f"the wheels of {case.framework} cannot use a GPU. Give each version the "
        '{path: FOLDER} of a build, or write a "command".'
    )


def _needs_model(case: Workload, sources: set[Source]) -> bool:
    if not case.framework or case.own_start:
        return False
    preset = PRESETS[case.framework]
    return any(preset.program(source).needs_model for source in sources - {Source.APK})


def _per_model(case: Workload, node: Node) -> list[Workload]:
    """A glob that matches nothing stays as one case, whose cells say so."""
    typed = node.texts()
    if not typed:
        raise node.error(f"{node.name} has no value. Give it a file, a list or a glob.")
    models: dict[Path, None] = {}
    for word in typed:
        models |= dict.fromkeys(_matches(case.file, word) or [beside(case.file, word)])
        if len(models) > MAX_MODELS:
            raise node.error(f"{node.name} matches more than {MAX_MODELS:,} files. Narrow it.")
    if node.is_text and not _is_glob(case.file, typed[0]):
        return [replace(case, model=next(iter(models)))]
    stems = Counter(model.stem for model in models)
    return [
        replace(case, name=f"{case.name}[{_model_name(case.file, model, stems)}]", model=model)
        for model in models
    ]


def _is_glob(file: Path, word: str) -> bool:
    return glob.escape(word) != word and not is_there(beside(file, word))


def _matches(file: Path, word: str) -> list[Path]:
    if not _is_glob(file, word):
        return []
    pattern = word
    if word.startswith("~/"):
        pattern = glob.escape(str(Path.home())) + word[1:]
    # Path.glob takes no absolute pattern, and matches the hidden files that macOS leaves.
    found = glob.glob(pattern, root_dir=file.parent, recursive=True)  # noqa: PTH207
    return [file.parent / name for name in sorted(found)]


def _model_name(file: Path, model: Path, stems: Counter[str]) -> str:
    if stems[model.stem] == 1:
        return model.stem
    if model.is_relative_to(file.parent):
        model = model.relative_to(file.parent)
    return str(model)


def _framework(node: Node) -> str:
    name = node.text().lower()
    name = SPELLINGS.get(name, name)
    known = sorted({*PRESETS, *RUNTIMES})
    if name not in known:
        raise node.error(
            f"there is no preset for {quoted(node.text())}. {suggestion(name, known)} "
            'Any other program takes a "command" and a "proof".'
        )
    return name


def _words(node: Node | None) -> tuple[str, ...]:
    """A list as it stands, or text split as a shell would, with nothing expanded."""
    if node is None:
        return ()
    if node.is_text:
        try:
            words = shlex.split(node.text(empty=True))
        except ValueError as error:
            raise node.error(f"{node.name} cannot be split: {str(error).lower()}.") from None
    else:
        words = [_word(item) for item in node.items()]
    for name in (name for word in words for name in BRACES.findall(word)):
        fix = suggestion(name, PLACEHOLDERS)
        if name not in PLACEHOLDERS and fix.startswith("Did"):
            raise node.error(f"{node.name} has an unknown placeholder {{{name}}}. {fix}")
    return tuple(words)


def _word(node: Node) -> str:
    """YAML reads a bare {model} as keys with values."""
    if node.is_mapping and len(node.mapping()) == 1:
        [(name, value)] = node.mapping().items()
        if name in PLACEHOLDERS and value.is_empty:
            return f"{{{name}}}"
    return node.text(empty=True)


def _pattern(keys: dict[str, Node], key: str) -> re.Pattern[str] | None:
    if key not in keys:
        return None
    node = keys[key]
    try:
        pattern = re.compile(node.text(), re.MULTILINE)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise node.error(
            f'"{key}" is not a regular expression: {error}. Put a backslash before ( [ * and +.'
        ) from None
    if pattern.search(""):
        raise node.error(f'"{key}" matches empty output, so it proves nothing. Narrow it.')
    return pattern


def _environment(node: Node) -> dict[str, str]:
    variables = node.mapping()
    for name, value in variables.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise value.error(f"{quoted(name)} cannot name a variable. Write NAME: value.")
    return {name: _word(value) for name, value in variables.items()}


def _variable_names(node: Node) -> tuple[str, ...]:
    names = node.texts()
    for name in names:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*\*?", name):
            fix = 'Write pass_env: [HF_TOKEN, GGML_*]; a value goes under "env".'
            raise node.error(f"{quoted(name)} cannot name a variable. {fix}")
    return names


def _amount(node: Node | None, least: float, most: float) -> float | None:
    if node is None:
        return None
    if not least <= node.number() <= most:
        raise node.error(f"{node.name} must be from {least:g} to {most:g}.")
    return node.number()
