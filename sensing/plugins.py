"""Loading and calling what users supply, with errors that say which part failed and why.

Only the local user ever names a module or a file. The command line imports this, so NumPy loads
only when an array is handled.
"""

import hashlib
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signloop.base.errors import InputError
from signloop.sensing.settings import NameOrFunction, is_own

if TYPE_CHECKING:
    from signloop.base.arrays import Floats

LARGEST = 1e100
"""Of a number that a user's function returns, so that its square is finite."""


def load_object(choice: object) -> Any:
    """The array in FILE.npy, or the object that module:name names. Anything else is itself."""
    if not isinstance(choice, str | Path):
        return choice
    if isinstance(choice, Path) or choice.endswith(".npy"):
        import numpy as np

        try:
            return np.load(choice)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"cannot read {choice} as a NumPy array; check the path") from error
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(choice)
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"cannot load {choice!r} ({error}); give module:function for a module in this folder"
        ) from error


def load_own(choice: NameOrFunction) -> Callable[..., Any] | None:
    """The function that `choice` is or names as module:name; None for a built-in name."""
    if not is_own(choice):
        return None
    function: Callable[..., Any] = load_object(choice)
    if not callable(function):
        raise InputError(f"{choice!r} is not a function; name one that can be called")
    return function


def call(part: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """A failure names the `part` and its last line. Its own traceback stays as the cause."""
    try:
        return function(*arguments)
    except MemoryError:
        raise
    except Exception as error:
        inside = error.__traceback__ and error.__traceback__.tb_next
        place = ""
        if inside:
            place = f" at {Path(inside.tb_frame.f_code.co_filename).name}:{inside.tb_lineno}"
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{part} raised {type(error).__name__}{place}: {reason}") from error


def as_numbers(given: object, part: str) -> Floats:
    """A copy as float64. `part` begins the error, if they are not real and finite."""
    import numpy as np

    try:
        array = np.asarray(given.toarray() if hasattr(given, "toarray") else given)
    except ValueError as error:
        raise InputError(f"{part}: got a ragged array; give a rectangular one") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{part}: got {array.dtype} values; give real numbers")
    array = array.astype(np.float64)
    if not (np.abs(array) <= LARGEST).all():
        raise InputError(f"{part}: got NaN or a number past {LARGEST:g}; give finite ones")
    return array


def as_matrix(given: object, part: str) -> Floats:
    matrix = as_numbers(given, part)
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"{part}: got shape {matrix.shape}; give a matrix")
    return matrix


def as_vector(given: object, part: str, count: int) -> Floats:
    """What a user's function returned, which must be (`count`,)."""
    wanted = f"{part} must return {count} finite numbers"
    vector = as_numbers(given, wanted)
    if vector.shape != (count,):
        raise InputError(f"{wanted}: got shape {vector.shape}")
    return vector


def as_moments(answer: Any, part: str, count: int) -> tuple[Floats, Floats | None]:
    """An estimate (`count`,), alone or in a pair with its variances, or with one for all."""
    import numpy as np

    if not (isinstance(answer, tuple) and len(answer) == 2 and np.ndim(answer[0])):
        return as_vector(answer, part, count), None
    spread = np.full(count, answer[1]) if np.ndim(answer[1]) == 0 else answer[1]
    variances = as_vector(spread, f"as its variances, {part}", count)
    if variances.min() < 0:
        raise InputError(f"{part} returned a variance of {variances.min():g}; none may be negative")
    return as_vector(answer[0], part, count), variances


def digest(*arrays: Floats) -> str:
    """Sixteen hex digits of the SHA-256 of their doubles, by rows. −0 counts as 0."""
    return hashlib.sha256(b"".join((array + 0.0).tobytes() for array in arrays)).hexdigest()[:16]
