"""What a device says of its cooperative matrices."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MatrixShape:
    """result = a (m by k) times b (k by n) plus c. The types have numpy's names, as "float16"."""

    m: int
    n: int
    k: int
    a: str
    b: str
    c: str
    result: str
    saturating: bool

    def __str__(self) -> str:
        types = f"{self.a} * {self.b} + {self.c} = {self.result}"
        if self.saturating:
            types += ", saturating"
        return f"{self.m}x{self.n}x{self.k} {types}"
