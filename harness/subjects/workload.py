"""A workload: a whole program and one of its models, as a case."""

import hashlib
import itertools
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import InputError
from harness.models.tolerance import Tolerances
from harness.results.cell import Api
from harness.subjects.version import beside

PLACEHOLDERS = ("model", "stem", "output", "path", "version", "api")
BRACES = re.compile(r"(?<!\$)\{(\w+)\}")
_SHELL = re.compile(r"(.*/)?(ba|da|mk|z)?sh")
_RUNS_CODE = re.compile(r"-[a-z]*c[a-z]*")


@dataclass(frozen=True, kw_only=True)
class Workload:
    """One case. Its files need not exist: a missing one is an `error` in its cells."""

    name: str
    file: Path
    line: int
    api: Api | None = None
    """None for a command or an app that does not say."""
    framework: str | None = None
    command: tuple[str, ...] = ()
    activity: str | None = None
    instrumentation: str | None = None
    model: Path | None = None
    model_at: str | None = None
    proof: re.Pattern[str] | None = None
    self_check: re.Pattern[str] | None = None
    timings: Mapping[str, re.Pattern[str]] = field(default_factory=dict)
    """For an app: each measurement's name, and a pattern whose group is a time in ms."""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    pass_env: tuple[str, ...] = ()
    """Names, or patterns, of this process's variables that the program gets too."""
    files: tuple[str, ...] = ()
    timeout: float | None = None
    reference: str | None = None
    tolerances: Tolerances = field(default_factory=dict)
    capture: bool = True
    inputs: tuple[tuple[str | None, str], ...] = ()
    """Files as typed, each with the name of the model's input that it is for, if that was given."""
    cpu_ops: tuple[str, ...] = ()
    fp32: bool = False
    """Whether the model runs in full precision only."""
    runs: int | None = None

    @property
    def digest(self) -> str:
        """Covers what is asked of the program, and none of the subject's files."""
        asked = [self.framework, self.command, self.activity, self.instrumentation, self.args]
        asked += [self.proof.pattern if self.proof else None, self.reference]
        if self.self_check:
            asked.append(self.self_check.pattern)
        if self.inputs or self.cpu_ops or self.fp32:
            asked.append(repr((self.inputs, self.cpu_ops, self.fp32)))
        # A lone tolerance is hashed as a bare number, so that stored cells do not look edited.
        tolerance = self.tolerances if set(self.tolerances) - {"*"} else self.tolerances.get("*")
        text = json.dumps([asked, tolerance, dict(self.env)], sort_keys=True, default=repr)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def component(self) -> str | None:
        """What starts an app."""
        return self.activity or self.instrumentation

    @property
    def own_start(self) -> bool:
        """Whether the workload says how it is started, instead of a preset."""
        return bool(self.command or self.component)

    @property
    def reference_file(self) -> Path | None:
        if self.reference is None:
            return None
        return beside(self.file, fill(self.reference, {"stem": self.stem}))

    @property
    def input_files(self) -> list[tuple[str | None, Path]]:
        values = {"stem": self.stem}
        return [(name, beside(self.file, fill(typed, values))) for name, typed in self.inputs]

    @property
    def stem(self) -> str:
        return self.model.stem if self.model else ""

    def uses(self, placeholder: str) -> bool:
        words = (*self.command, *self.args, *self.env.values())
        return any(placeholder in BRACES.findall(word) for word in words)


def fill(word: str, values: Mapping[str, str]) -> str:
    """Other braces stay, and so do braces within the values."""
    return BRACES.sub(lambda found: values.get(found[1], found[0]), word)


def refuse_values_as_code(words: Sequence[str], values: Mapping[str, str]) -> None:
    """Raises InputError where `sh -c 'run {model}'` would make code of a value's characters."""
    after_a_shell = False
    for option, code in itertools.pairwise(words):
        if after_a_shell and _RUNS_CODE.fullmatch(option):
            for name in BRACES.findall(code):
                value = values.get(name)
                if value and shlex.quote(value) != value:
                    raise InputError(
                        f"the shell would read {{{name}}} as code, since it is {value!r}. Pass it "
                        f"""as an argument, as in: sh -c 'run "$1"' sh {{{name}}}"""
                    )
            return
        after_a_shell = after_a_shell or bool(_SHELL.fullmatch(option))
