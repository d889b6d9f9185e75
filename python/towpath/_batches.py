"""Building a batch from several arrays."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

from towpath import _core
from towpath._arrays import empty
from towpath._core import Array
from towpath._errors import blamed_pair

Shape = tuple[int, ...]


def _shape_of(array: object) -> Shape:
    """An array's own attribute is several times as quick as reading it through its protocol."""
    shape = getattr(array, "shape", None)
    return shape if isinstance(shape, tuple) else _core.describe(array)[0]


def _row_shape(shapes: Sequence[Shape], count: int, out: Array | None, may_pad: bool) -> Shape:
    for place, shape in enumerate(shapes):
        if len(shape) != len(shapes[0]):
            raise ValueError(f"arrays[{place}] has {len(shape)} axes, but arrays[0] has {len(shapes[0])}")
    if out is not None and (out.ndim != len(shapes[0]) + 1 or len(out) != count):
        raise ValueError(f"out has shape {out.shape}, but there are {count} arrays of {len(shapes[0])} axes")
    row = out.shape[1:] if out is not None else tuple(map(max, zip(*shapes, strict=True))) if may_pad else shapes[0]
    if may_pad and out is None:
        return row
    for place, shape in enumerate(shapes):
        if shape != row and not (may_pad and all(map(operator.le, shape, row))):
            advice = "" if may_pad else "; pass `pad` for arrays of different shapes"
            raise ValueError(f"arrays[{place}] has shape {tuple(shape)}, but each row of the batch has {row}{advice}")
    return row


def stack(
    arrays: Iterable[object],
    out: object = None,
    device: object = None,
    dtype: object = None,
    pad: object = None,
    *,
    stream: object = None,
    casting: str | None = None,
    scale: object = None,
    bias: object = None,
    saturate: bool = False,
) -> Any:
    """Join arrays along a new first axis, in `out` or in a new Array on `device`. Each byte is written once.

    With `pad`, the arrays may differ in shape, and the rest of each row gets that value. Naming a `dtype` allows any
    casting by default.
    """
    sources = list(arrays)
    if not sources:
        raise ValueError("stack() needs at least one array")
    if out is not None and (device is not None or dtype is not None):
        raise ValueError("`out` has a device and a dtype already, so pass neither with it")
    given = None if out is None else _core.asarray(out)
    first, own_dtype = _core.describe(sources[0])
    # Equal shapes are checked as the arrays are read, which saves reading each twice.
    shapes = (first,) if pad is None else tuple(map(_shape_of, sources))
    row = _row_shape(shapes, len(sources), given, pad is not None)
    wanted = own_dtype if dtype is None else dtype
    batch = empty((len(sources), *row), wanted, device, stream=stream) if given is None else given
    options: dict[str, Any] = {
        "stream": stream,
        "casting": casting or ("no" if dtype is None else "unsafe"),
        "scale": scale,
        "bias": bias,
        "saturate": saturate,
    }
    item = empty((), batch.dtype, batch.device, stream=stream) if shapes.count(row) < len(shapes) else None
    if item is not None:
        _core.fill(item, pad, stream=stream)
    try:
        _core.copy_rows(batch, pad is not None, sources, **options)
    except (TypeError, ValueError) as error:
        if blamed := blamed_pair(error):
            error.args = (f"arrays[{blamed[0]}]: {blamed[1]}",)
            if isinstance(error, ValueError) and pad is None:
                _row_shape([_core.describe(each)[0] for each in sources[: blamed[0] + 1]], len(sources), given, False)
        raise
    if item is not None:
        _core.fill_margins(batch, shapes, item, stream)
    return batch if out is None else out
