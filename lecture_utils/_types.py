"""Type names shared by the package, and its one way of compiling a loop."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Seed = int | np.random.SeedSequence | np.random.Generator | None
Theta = Mapping[str, Any]
Observation = float | Floats

Function = TypeVar("Function", bound=Callable[..., Any])


class Distribution(Protocol):
    """What the package needs of a distribution. SciPy's frozen ones qualify."""

    def rvs(self, *, size: int, random_state: np.random.Generator) -> Any: ...

    def logpdf(self, x: Any, /) -> Any: ...


def compiled(function: Function) -> Function:
    """Compile with Numba on first use, and keep the machine code on disk."""
    return numba.njit(cache=True, error_model="numpy")(function)


def compiled_sums(function: Function) -> Function:
    """The same, but free to add terms in any order, which lets it add several at a time."""
    return numba.njit(cache=True, error_model="numpy", fastmath={"reassoc"})(function)


def compiled_roughly(function: Function) -> Function:
    """The same, but free to fuse and reorder arithmetic, so the last digits vary by processor."""
    flags = {"reassoc", "contract", "arcp", "nsz"}
    return numba.njit(cache=True, error_model="numpy", fastmath=flags)(function)


def also_compiled(function: Function) -> Function:
    """Leave a function as plain Python, but let compiled code call it too."""
    return register_jitable(forceinline=True)(function)
